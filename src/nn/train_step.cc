#include "nn/train_step.h"

#include "base/error.h"
#include "ir/autodiff.h"
#include "ir/ops/training.h"

namespace wootz::nn {
namespace {

// A loss as it is in training, copied to a builder: with each kByPhase decided, and each kAdjust noted.
class LossInTraining {
 public:
  LossInTraining(ir::Builder& builder, const Extract& loss)
      : builder_(builder), graph_(*loss.function.graph), weights_(loss.weights), mapped_(graph_) {
    for (const ir::Value input : graph_.inputs()) mapped_[input] = builder.input(graph_.type(input));
    for (size_t i = 0; i < weights_.size(); ++i) {
      const ir::Value input = graph_.inputs()[loss.function.inputs.size() + i];
      numbers_[input] = i;
      weights.push_back(term(input));
    }
    const std::vector<bool> is_needed = find_needed();
    for (int id = 0; id < graph_.size(); ++id) {
      if (is_needed[id] && !graph_.node(id).is(ir::kInput)) mapped_.set(id, copy(graph_.node(id)));
    }
  }

  Term value() const { return term(graph_.outputs()[0]); }

  Terms weights;
  std::vector<std::pair<size_t, Term>> changes;  // Each with its weight's number.

 private:
  Term term(ir::Value value) const { return {&builder_, mapped_[value]}; }

  size_t number_of(ir::Value weight, const ir::Node& user) const {
    const auto found = numbers_.find(weight);
    require(found != numbers_.end(), user.label(), " needs a weight as its operand");
    return found->second;
  }

  ir::Value branch_of(const ir::Node& node) const {
    const bool is_frozen = node.operands.size() > 2 && weights_[number_of(node.operands[2], node)].is_frozen;
    return node.operands[is_frozen ? 1 : 0];
  }

  std::vector<bool> find_needed() const {
    std::vector<bool> is_needed(graph_.size());
    is_needed[graph_.outputs()[0].node] = true;
    for (int id = graph_.size() - 1; id >= 0; --id) {
      const ir::Node& node = graph_.node(id);
      if (!is_needed[id]) continue;
      for (const ir::Value operand : node.is(ir::kByPhase) ? ir::Values{branch_of(node)} : node.operands)
        is_needed[operand.node] = true;
    }
    return is_needed;
  }

  ir::Values copy(const ir::Node& node) {
    if (node.is(ir::kByPhase)) return {mapped_[branch_of(node)]};
    if (node.is(ir::kAdjust)) {
      const size_t number = number_of(node.operands[1], node);
      if (!weights_[number].is_frozen) changes.emplace_back(number, term(node.operands[2]));
      return {mapped_[node.operands[0]]};
    }
    builder_.set_source(node.source);
    return builder_.add_all(*node.op, mapped_.at(node.operands), node.attributes);
  }

  ir::Builder& builder_;
  const ir::Graph& graph_;
  const std::vector<Weight>& weights_;
  ir::ValueMap<ir::Value> mapped_;
  std::map<ir::Value, size_t> numbers_;  // Of the weights.
};

// By the numbers of the weights, for those that are to be trained and that the loss varies with.
std::map<size_t, Term> find_gradients(const LossInTraining& loss, const std::vector<Weight>& weights) {
  std::vector<size_t> numbers;
  ir::Values values;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].is_trainable || weights[i].is_frozen) continue;
    numbers.push_back(i);
    values.push_back(loss.weights[i].value);
  }
  const Term value = loss.value();
  const auto found = ir::differentiate(*value.builder, {value.value}, {value.like(1).value}, values);
  std::map<size_t, Term> gradients;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (const std::optional<ir::Value> gradient = found[i])
      gradients.emplace(numbers[i], Term{value.builder, *gradient});
  }
  require(!gradients.empty(), "there is nothing to train: the loss varies with no weight that is not frozen");
  return gradients;
}

Terms float_inputs(ir::Builder& builder, size_t count) {
  Terms inputs;
  for (size_t i = 0; i < count; ++i) inputs.push_back({&builder, builder.input({DType::kFloat32, {}})});
  return inputs;
}

}  // namespace

TrainStep::TrainStep(const Extract& loss, const Optimizer& optimizer, Device device)
    : variables_(variables_of(loss.weights)), slot_count_(optimizer.slot_count()) {
  ir::Graph graph = spell(loss, optimizer);
  std::vector<bool> is_state(graph.inputs().size());
  std::fill_n(is_state.begin() + std::ssize(loss.function.inputs), variables_.size(), true);
  std::fill_n(is_state.rbegin(), trained_.size() * slot_count_, true);
  std::vector<bool> may_stay(graph.outputs().size(), true);
  may_stay[0] = false;
  computation_ = std::make_unique<runtime::Computation>(
      "train", std::move(graph), std::move(is_state), runtime::Placement{device, std::move(may_stay), true});
}

ir::Graph TrainStep::spell(const Extract& loss, const Optimizer& optimizer) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  const LossInTraining spelled(builder, loss);
  const std::map<size_t, Term> by_number = find_gradients(spelled, loss.weights);

  builder.set_source("optimizer");
  const Terms rates = float_inputs(builder, optimizer.rates_at(0).size());
  std::vector<Optimizer::State> states;
  Terms gradients;
  for (const auto& [number, gradient] : by_number) {
    trained_.push_back(number);
    states.push_back({spelled.weights[number], float_inputs(builder, slot_count_)});
    gradients.push_back(gradient);
  }
  states = optimizer.apply(std::move(states), std::move(gradients), rates);

  Terms weights = spelled.weights;
  for (size_t i = 0; i < states.size(); ++i) weights[trained_[i]] = states[i].weight;
  for (const auto& [number, change] : spelled.changes)
    weights[number] = weights[number] + with_shape_of(weights[number], change);
  ir::Values outputs = {with_rank(spelled.value(), 0).value};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].value == spelled.weights[i].value) continue;
    changed_.push_back(i);
    outputs.push_back(weights[i].value);
  }
  for (const Optimizer::State& state : states)
    std::ranges::copy(state.slots.values(), std::back_inserter(outputs));
  return std::move(builder).finish(std::move(outputs));
}

float TrainStep::operator()(std::vector<Tensor> batch, const Tensor& seed, const std::vector<Tensor>& rates,
                            Slots& slots) {
  std::vector<Tensor> inputs = std::move(batch);
  const size_t first_weight = inputs.size();
  std::ranges::move(Variable::read_all(variables_), std::back_inserter(inputs));
  inputs.push_back(seed);
  inputs.insert(inputs.end(), rates.begin(), rates.end());
  for (const size_t number : trained_) {
    std::vector<Tensor>& its = slots[variables_[number]];
    while (std::ssize(its) < slot_count_)
      its.push_back(Tensor::filled(DType::kFloat32, variables_[number]->shape(), 0));
    inputs.insert(inputs.end(), its.begin(), its.end());
  }

  std::vector<Tensor> outputs = (*computation_)(inputs);

  std::vector<Variable*> changed;
  std::vector<Tensor> before;
  for (const size_t number : changed_) {
    changed.push_back(variables_[number]);
    before.push_back(std::move(inputs[first_weight + number]));
  }
  Variable::advance_all(changed, before, std::span(outputs).subspan(1));
  auto next = outputs.begin() + 1 + std::ssize(changed_);
  for (const size_t number : trained_) {
    for (Tensor& slot : slots[variables_[number]]) slot = std::move(*next++);
  }
  return *outputs[0].data<float>();
}

}  // namespace wootz::nn
