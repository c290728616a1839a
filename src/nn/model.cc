#include "nn/model.h"

#include "base/error.h"
#include "ir/splice.h"
#include "runtime/gpu.h"

namespace wootz::nn {
namespace {

using Weights = std::vector<Weight>;

std::map<const Variable*, int64_t> numbers_of(const Weights& weights) {
  std::map<const Variable*, int64_t> numbers;
  for (const Weight& weight : weights) numbers.emplace(weight.variable.get(), std::ssize(numbers));
  return numbers;
}

// With the weights named and frozen as they are among `known`, where they are there.
Extract as_known(Extract extract, const Weights& known) {
  const auto numbers = numbers_of(known);
  for (Weight& weight : extract.weights) {
    if (const auto found = numbers.find(weight.variable.get()); found != numbers.end())
      weight = known[found->second];
  }
  return extract;
}

// A function of a snapshot as an extract, and the reverse.
Extract unpack(Function function, const Weights& all, uint64_t seed) {
  Weights weights;
  for (int64_t& number : function.weights) {
    weights.push_back(all[number]);
    number = std::ssize(weights) - 1;
  }
  return {std::move(function), std::move(weights), seed};
}

Function pack(const Extract& extract, const Weights& all) {
  const auto numbers = numbers_of(all);
  Function function = extract.function;
  for (int64_t& number : function.weights) number = numbers.at(extract.weights[number].variable.get());
  return function;
}

Weights weights_of(const Snapshot& snapshot) {
  Weights weights;
  for (const Snapshot::Weight& weight : snapshot.weights) {
    weights.push_back(
        {weight.name, std::make_shared<Variable>(weight.value), weight.is_trainable, weight.is_frozen});
  }
  return weights;
}

[[noreturn]] void reject_name(const std::string& name, const Weights& weights) {
  constexpr size_t kMostNamed = 12;
  std::string names = weights.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(weights.size(), kMostNamed); ++i)
    names += text(i > 0 ? ", '" : "'", weights[i].name, "'");
  if (weights.size() > kMostNamed) names += text(" and ", weights.size() - kMostNamed, " more");
  fail(ErrorCode::kInvalidArgument, "there is no weight '", name, "'; the model has ", names);
}

}  // namespace

Model::Model(Extract forward, Device device, const Precision& precision)
    : device_(device),
      forward_("predict", std::move(forward), device, precision),
      weights_(forward_.extract().weights) {}

Model::Model(const Snapshot& snapshot, Device device) : Model(snapshot, weights_of(snapshot), device) {}

Model::Model(const Snapshot& snapshot, const Weights& weights, Device device)
    : Model(unpack(snapshot.forward, weights, snapshot.seed), device, snapshot.precision) {
  weights_ = weights;
  metadata_ = snapshot.metadata;
  if (!snapshot.training) return;
  const Snapshot::Training& training = *snapshot.training;
  loss_ = std::make_shared<Predictor>("evaluate", unpack(training.loss, weights, snapshot.seed), device);
  optimizer_ = training.optimizer;
  steps_ = training.steps;
  for (size_t i = 0; i < weights.size(); ++i) slots_[weights[i].variable.get()] = training.slots[i];
}

Snapshot Model::snapshot(bool with_training) const {
  const std::scoped_lock lock(training_mutex_, mutex_);
  require(!with_training || loss_, "the model has no optimizer to save: it has not been compiled");
  const Weights weights = with_training ? weights_ : as_known(forward_.extract(), weights_).weights;
  const std::vector<Tensor> values = Variable::read_all(variables_of(weights));
  Snapshot snapshot{.forward = pack(forward_.extract(), weights),
                    .seed = forward_.extract().seed,
                    .metadata = metadata_,
                    .precision = precision()};
  for (size_t i = 0; i < weights.size(); ++i)
    snapshot.weights.push_back({weights[i].name, values[i], weights[i].is_trainable, weights[i].is_frozen});
  std::vector<Tensor> state = values;
  if (with_training) {
    Snapshot::Training training = {pack(loss_->extract(), weights), optimizer_, steps_};
    for (const Weight& weight : weights) {
      const auto found = slots_.find(weight.variable.get());
      training.slots.push_back(found != slots_.end() ? found->second : std::vector<Tensor>());
      std::ranges::copy(training.slots.back(), std::back_inserter(state));
    }
    snapshot.training = std::move(training);
  }
  runtime::gpu::fetch(state);
  return snapshot;
}

Extract Model::forward() const {
  const std::lock_guard lock(mutex_);
  return as_known(forward_.extract(), weights_);
}

std::vector<Tensor> Model::predict(std::vector<Tensor> inputs) {
  std::vector<Tensor> outputs = forward_(std::move(inputs));
  note_device(forward_.was_on_gpu());
  return outputs;
}

void Model::compile(Extract loss, const Optimizer& optimizer) {
  optimizer.check();
  const std::scoped_lock lock(training_mutex_, mutex_);
  Weights weights = as_known(forward_.extract(), weights_).weights;
  const auto own = numbers_of(weights);
  loss = as_known(std::move(loss), weights_);
  const auto is_own = [&](const Weight& weight) { return own.contains(weight.variable.get()); };
  require(std::ranges::any_of(loss.weights, is_own), "'loss' depends on none of the model's weights");
  for (const Weight& weight : loss.weights) {
    if (is_own(weight)) continue;
    require(std::ranges::count(weights, weight.name, &Weight::name) == 0, "'loss' has a weight '",
            weight.name, "', and the model has another of that name");
    weights.push_back(weight);
  }
  loss.seed = forward_.extract().seed;
  loss_ = std::make_shared<Predictor>("evaluate", std::move(loss), device_);
  weights_ = std::move(weights);
  optimizer_ = optimizer;
  slots_.clear();
  step_ = nullptr;
  steps_ = 0;
}

std::vector<Port> Model::loss_inputs() const {
  const std::lock_guard lock(mutex_);
  return loss_ ? loss_->extract().function.inputs : std::vector<Port>();
}

float Model::train(std::vector<Tensor> batch) {
  const std::lock_guard turn(training_mutex_);
  const Extract& extract = loss()->extract();
  check_arguments(extract.function.inputs, batch);
  if (!batch.empty() && batch[0].count() == 0) {  // Its means would be NaN.
    fail(ErrorCode::kInvalidArgument, "the input '", extract.function.inputs[0].name, "' has the shape ",
         batch[0].shape(), ", but a batch must not be empty");
  }
  // Whoever changes `weights_` holds both locks.
  if (!step_) step_ = std::make_unique<TrainStep>(as_known(extract, weights_), optimizer_, device_);
  const float value =
      (*step_)(std::move(batch), seed_of_run(extract.seed, steps_), optimizer_.rates_at(steps_), slots_);
  ++steps_;
  note_device(step_->was_on_gpu());
  return value;
}

float Model::evaluate(std::vector<Tensor> batch) {
  const std::shared_ptr<Predictor> function = loss();
  const Tensor value = (*function)(std::move(batch))[0];
  note_device(function->was_on_gpu());
  require(value.count() == 1, "the loss has the shape ", value.shape(), ", but must be one number");
  return *value.data<float>();
}

void Model::set_learning_rate(double rate) {
  const std::lock_guard turn(training_mutex_);
  loss();
  Optimizer changed = optimizer_;
  changed.learning_rate = rate;
  changed.check();
  optimizer_ = changed;
}

size_t Model::weight_count() const {
  const std::lock_guard lock(mutex_);
  return weights_.size();
}

Weight Model::weight(size_t number) const {
  const std::lock_guard lock(mutex_);
  return weights_.at(number);
}

Tensor Model::get_weight(const std::string& name) const {
  const Tensor value = variable(name)->read();
  runtime::gpu::fetch({&value, 1});
  return value.clone();
}

void Model::set_weight(const std::string& name, const Tensor& value) {
  const std::shared_ptr<Variable> target = variable(name);
  require(value.dtype() == DType::kFloat32 && value.shape() == target->shape(), "the weight '", name,
          "' is float32 ", target->shape(), ", but 'value' is ", value.dtype(), ' ', value.shape());
  target->write(value.clone());
}

void Model::freeze(const std::string& name, bool frozen) {
  const std::scoped_lock lock(training_mutex_, mutex_);
  const auto is_named = [&](const Weight& weight) {
    return name.empty() || weight.name == name || weight.name.starts_with(name + '/');
  };
  if (!name.empty() && std::ranges::none_of(weights_, is_named)) reject_name(name, weights_);
  for (Weight& weight : weights_) {
    if (is_named(weight) && std::exchange(weight.is_frozen, frozen) != frozen) step_ = nullptr;
  }
}

std::optional<std::string> Model::metadata(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = metadata_.find(key);
  return found != metadata_.end() ? std::optional(found->second) : std::nullopt;
}

void Model::set_metadata(const std::string& key, std::optional<std::string> content) {
  check_name(key);
  const std::lock_guard lock(mutex_);
  if (content) {
    metadata_[key] = std::move(*content);
  } else {
    metadata_.erase(key);
  }
}

std::shared_ptr<Predictor> Model::loss() const {
  const std::lock_guard lock(mutex_);
  require(loss_ != nullptr,
          "the model has no loss: compile it, or load a file that was saved with its optimizer");
  return loss_;
}

std::shared_ptr<Variable> Model::variable(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(weights_, name, &Weight::name);
  if (found == weights_.end()) reject_name(name, weights_);
  return found->variable;
}

Terms call(Network& network, const Model& model, const Terms& inputs, const std::string& scope) {
  Extract forward = model.forward();
  const Function& function = forward.function;
  check_argument_count(function.inputs, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    check_argument(function.inputs[i], inputs[i].dtype(), network.shape(inputs[i]));
  ir::Values arguments = inputs.values();
  for (Weight& weight : forward.weights) {
    if (!scope.empty()) weight.name = scope + '/' + weight.name;
    arguments.push_back(network.share(weight).value);
  }
  arguments.push_back(network.fresh_seed().value);
  Terms outputs;
  for (const ir::Value output : ir::splice(network.builder(), *function.graph, arguments, scope))
    outputs.push_back({&network.builder(), output});
  return outputs;
}

}  // namespace wootz::nn
