#include "nn/network.h"

#include "base/error.h"
#include "base/philox.h"
#include "ir/splice.h"

namespace wootz::nn {
namespace {

uint64_t mixed(uint64_t first, uint64_t second) { return Philox::from_seed(first, second).key; }

}  // namespace

Network::Network(uint64_t seed) : seed_(seed), run_seed_(add_input({"seed", DType::kInt64, {2}}).value) {}

Terms Network::attempt(FunctionRef<Terms()> work) {
  const size_t name_count = names_.size();
  const size_t weight_count = weights_.size();
  const uint64_t seed_count = seed_count_;
  try {
    Terms terms = work();
    for (const Term term : terms) {
      require(shape(term).rank() <= kMaxRank, "the result ", shape_text(shape(term)), " has more than ",
              kMaxRank, " axes");
    }
    builder_.set_source("");
    return terms;
  } catch (...) {
    builder_.set_source("");
    std::erase_if(names_, [&](const auto& entry) { return entry.second >= name_count; });
    last_numbers_.clear();
    for (; weights_.size() > weight_count; weights_.pop_back())
      weight_values_.erase(weights_.back().weight.variable.get());
    seed_count_ = seed_count;
    throw;
  }
}

std::string Network::open_layer(const std::string& name, const std::string& kind) {
  std::string chosen = name.empty() ? kind : name;
  int& number = last_numbers_.try_emplace(kind, 1).first->second;
  while (name.empty() && is_taken(chosen)) chosen = text(kind, '_', ++number);
  claim(chosen);
  builder_.set_source(chosen);
  return chosen;
}

Term Network::input(const Port& port) {
  for (const int64_t size : port.shape) {
    require(size >= kAny, "the shape ", port.shape, " of the input '", port.name,
            "' may have only sizes, and -1 for any size");
  }
  claim(port.name);
  builder_.set_source(port.name);
  const Term term = add_input(port);
  inputs_.emplace(term.value, port);
  return term;
}

Term Network::weight(const std::string& name, Tensor initial, bool is_trainable) {
  require(initial.dtype() == DType::kFloat32, "the weight '", name, "' is ", initial.dtype(),
          ", but must be float32");
  return share({name, std::make_shared<Variable>(std::move(initial)), is_trainable});
}

Term Network::share(const Weight& weight) {
  if (const auto found = weight_values_.find(weight.variable.get()); found != weight_values_.end())
    return {&builder_, found->second};
  claim(weight.name);
  const Term term = add_input({weight.name, DType::kFloat32, weight.variable->shape()});
  weights_.push_back({weight, term.value});
  weight_values_.emplace(weight.variable.get(), term.value);
  return term;
}

// A model inside another derives its seeds from one of these. With a plain sum, seed i of its call j would
// equal seed j of its call i.
Term Network::fresh_seed() {
  constexpr int64_t kOddFactor = 0x2545f4914f6cdd1d;
  const Term seed = {&builder_, run_seed_};
  const auto offset = static_cast<int64_t>(mixed(0, seed_count_++));
  return seed * seed.indices({kOddFactor, 1}) + seed.indices({offset, 0});
}

Extract Network::extract(const Terms& inputs, const Terms& outputs, const std::vector<std::string>& names) {
  Extract cut;
  Function& function = cut.function;
  ir::Values taken = inputs.values();
  for (size_t i = 0; i < taken.size(); ++i) {
    const auto found = inputs_.find(taken[i]);
    require(found != inputs_.end(), "'inputs[", i, "]' is computed from others, but must be an input");
    require(std::ranges::count(taken, taken[i]) == 1, "'inputs' has '", found->second.name, "' twice");
    function.inputs.push_back(found->second);
  }
  const std::vector<bool> is_needed = ir::ancestors_of(builder_.graph(), outputs.values());
  for (const auto& [value, port] : inputs_) {
    require(!is_needed[value.node] || std::ranges::count(taken, value) > 0, "the input '", port.name,
            "' is needed, but is not among 'inputs'");
  }
  for (const Entry& entry : weights_) {
    if (!is_needed[entry.value.node]) continue;
    function.weights.push_back(std::ssize(cut.weights));
    cut.weights.push_back(entry.weight);
    taken.push_back(entry.value);
  }
  taken.push_back(run_seed_);
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_name(names[i]);
    require(std::ranges::count(names, names[i]) == 1, "two outputs are named '", names[i], "'");
    function.outputs.push_back({names[i], outputs[i].dtype(), shape(outputs[i])});
  }
  function.graph = std::make_shared<const ir::Graph>(ir::extract(builder_.graph(), taken, outputs.values()));
  cut.seed = mixed(seed_, extract_count_++);
  return cut;
}

// Also by the weights of a model that has been called, whose layers are not known.
bool Network::is_taken(const std::string& name) const {
  const auto inside = names_.lower_bound(name + '/');
  return names_.contains(name) || (inside != names_.end() && inside->first.starts_with(name + '/'));
}

void Network::claim(const std::string& name) {
  check_name(name);
  require(names_.emplace(name, names_.size()).second, "the name '", name,
          "' is taken in this graph; to use a layer twice, make a model of it and call that");
}

Term Network::add_input(const Port& port) {
  const ir::Value value = builder_.input({port.dtype, std::nullopt});
  probes_.declare(value, port.shape);
  return {&builder_, value};
}

}  // namespace wootz::nn
