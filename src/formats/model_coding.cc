#include "formats/model_coding.h"

#include "formats/graph_coding.h"
#include "formats/schema.h"
#include "ir/ops/custom.h"
#include "nn/half_tensors.h"

namespace wootz::formats {
namespace {

using nn::Optimizer;
using nn::Snapshot;

// Only a way to store floats: no value of a graph has this type.
constexpr std::string_view kHalfType = "float16";

constexpr std::pair<int, double Optimizer::*> kOptimizerReals[] = {
    {field::optimizer::kLearningRate, &Optimizer::learning_rate},
    {field::optimizer::kMomentum, &Optimizer::momentum},
    {field::optimizer::kRho, &Optimizer::rho},
    {field::optimizer::kEpsilon, &Optimizer::epsilon},
    {field::optimizer::kWeightDecay, &Optimizer::weight_decay},
    {field::optimizer::kClipValue, &Optimizer::clip_value},
    {field::optimizer::kClipNorm, &Optimizer::clip_norm},
    {field::optimizer::kDecayFactor, &Optimizer::decay_factor},
};

std::string_view name_of(DType dtype) {
  return Vocabulary::get().element_types.name_of(static_cast<int64_t>(dtype));
}

DType dtype_named(std::string_view name) {
  return static_cast<DType>(Vocabulary::get().element_types.value_of(name));
}

class Encoder {
 public:
  EncodedModel encode(const Snapshot& snapshot) && {
    using namespace field::model;
    MessageWriter model;
    for (const Snapshot::Weight& weight : snapshot.weights) model.message(kWeights, encode(weight));
    model.message(kForward, encode(snapshot.forward));
    if (snapshot.training) model.message(kTraining, encode(*snapshot.training));
    model.integer(kSeed, static_cast<int64_t>(snapshot.seed));
    for (const auto& [key, content] : snapshot.metadata)
      model.message(kMetadata,
                    MessageWriter().bytes(field::entry::kKey, key).bytes(field::entry::kText, content));
    for (const std::string& name : graphs_.custom_ops()) model.bytes(kCustomOps, name);
    if (snapshot.precision.has_halves) model.message(kHalves, encode(snapshot.precision));
    std::vector<bool> is_half;
    for (const Tensor& tensor : tensors_) {
      is_half.push_back(snapshot.precision.has_halves && nn::is_exact_in_half(tensor));
      model.message(kTensors,
                    MessageWriter()
                        .bytes(field::tensor::kType, is_half.back() ? kHalfType : name_of(tensor.dtype()))
                        .integers(field::tensor::kShape, tensor.shape()));
    }
    return {model.bytes(), std::move(tensors_), std::move(is_half)};
  }

 private:
  int64_t add(const Tensor& tensor) {
    tensors_.push_back(tensor);
    return std::ssize(tensors_) - 1;
  }

  MessageWriter encode(const Snapshot::Weight& weight) {
    using namespace field::weight;
    return MessageWriter()
        .bytes(kName, weight.name)
        .integer(kValue, add(weight.value))
        .integer(kTrainable, weight.is_trainable)
        .integer(kFrozen, weight.is_frozen);
  }

  static MessageWriter encode(const nn::Precision& precision) {
    MessageWriter message;
    for (const std::string& layer : precision.float32_layers)
      message.bytes(field::halves::kFloat32Layers, layer);
    return message;
  }

  static MessageWriter encode(const nn::Port& port) {
    using namespace field::port;
    return MessageWriter()
        .bytes(kName, port.name)
        .bytes(kType, name_of(port.dtype))
        .integers(kShape, port.shape);
  }

  MessageWriter encode(const nn::Function& function) {
    using namespace field::function;
    MessageWriter message;
    message.message(kGraph, graphs_.encode(*function.graph));
    for (const nn::Port& port : function.inputs) message.message(kInputs, encode(port));
    for (const nn::Port& port : function.outputs) message.message(kOutputs, encode(port));
    message.integers(kWeights, function.weights);
    return message;
  }

  static MessageWriter encode(const Optimizer& optimizer) {
    using namespace field::optimizer;
    MessageWriter message;
    message.bytes(kMethod, Vocabulary::get().methods.name_of(static_cast<int64_t>(optimizer.method)))
        .bytes(kSchedule, Vocabulary::get().schedules.name_of(static_cast<int64_t>(optimizer.schedule)))
        .integer(kNesterov, optimizer.nesterov)
        .integer(kWarmupSteps, optimizer.warmup_steps)
        .integer(kDecaySteps, optimizer.decay_steps);
    for (const auto& [number, member] : kOptimizerReals) message.real(number, optimizer.*member);
    return message;
  }

  MessageWriter encode(const Snapshot::Training& training) {
    using namespace field::training;
    MessageWriter message;
    message.message(kLoss, encode(training.loss))
        .message(kOptimizer, encode(training.optimizer))
        .integer(kSteps, training.steps);
    for (const std::vector<Tensor>& slots : training.slots) {
      Dims numbers;
      for (const Tensor& slot : slots) numbers.push_back(add(slot));
      message.message(kSlots, MessageWriter().integers(field::slots::kTensors, numbers));
    }
    return message;
  }

  std::vector<Tensor> tensors_;
  GraphEncoder graphs_{tensors_};
};

// Calls `visit` with each message of a repeated field, once it is sure that they are not too many.
void for_each_item(const Message& message, int field, int last_field, const char* what,
                   FunctionRef<void(const Message&)> visit) {
  require(message.count(field) <= kMaxItems, "it has ", what, " more than ", kMaxItems, " times");
  message.for_each(field, [&](std::string_view bytes) { visit(message_of(bytes, last_field, what)); });
}

Message model_of(std::string_view description) {
  require(std::ssize(description) <= kMaxDescriptionBytes, "its description has ", description.size(),
          " bytes, but the limit is ", kMaxDescriptionBytes);
  return message_of(description, field::model::kLast, "a model");
}

class Decoder {
 public:
  explicit Decoder(const std::vector<Tensor>& tensors) : graphs_(tensors), is_taken_(tensors.size()) {}

  Snapshot decode(const Message& model) {
    using namespace field::model;
    Snapshot snapshot{.seed = static_cast<uint64_t>(model.integer(kSeed))};
    for_each_item(model, kWeights, field::weight::kLast, "a weight",
                  [&](const Message& item) { snapshot.weights.push_back(weight(item)); });
    snapshot.forward = function(model.bytes(kForward));
    if (model.count(kTraining) > 0) snapshot.training = training(model.bytes(kTraining));
    if (model.count(kHalves) > 0) snapshot.precision = precision(model.bytes(kHalves));
    for_each_item(model, kMetadata, field::entry::kLast, "a key", [&](const Message& item) {
      snapshot.metadata.emplace(item.bytes(field::entry::kKey), item.bytes(field::entry::kText));
    });
    return snapshot;
  }

 private:
  // Or a small file could stand for a model of any size.
  const Tensor& take(int64_t number) {
    const Tensor& tensor = graphs_.tensor(number);
    require(!is_taken_[number], "tensor ", number, " belongs to two weights or states");
    is_taken_[number] = true;
    return tensor;
  }

  Snapshot::Weight weight(const Message& message) {
    using namespace field::weight;
    return {std::string(message.bytes(kName)), take(message.integer(kValue)),
            message.integer(kTrainable) != 0, message.integer(kFrozen) != 0};
  }

  static nn::Precision precision(std::string_view bytes) {
    using namespace field::halves;
    const Message message = message_of(bytes, kLast, "a precision");
    require(message.count(kFloat32Layers) <= kMaxItems, "it names more than ", kMaxItems, " float32 layers");
    nn::Precision found = {.has_halves = true};
    message.for_each(kFloat32Layers, [&](std::string_view layer) { found.float32_layers.emplace(layer); });
    return found;
  }

  static std::vector<nn::Port> ports(const Message& function, int number) {
    using namespace field::port;
    std::vector<nn::Port> found;
    for_each_item(function, number, kLast, "an input or output", [&](const Message& port) {
      found.push_back(
          {std::string(port.bytes(kName)), dtype_named(port.bytes(kType)), port.integers(kShape)});
    });
    return found;
  }

  nn::Function function(std::string_view bytes) {
    using namespace field::function;
    const Message message = message_of(bytes, kLast, "a function");
    return {graphs_.decode(message.bytes(kGraph)), ports(message, kInputs), ports(message, kOutputs),
            message.integers(kWeights)};
  }

  static Optimizer optimizer(std::string_view bytes) {
    using namespace field::optimizer;
    const Message message = message_of(bytes, kLast, "an optimizer");
    Optimizer found{
        .method = static_cast<Optimizer::Method>(Vocabulary::get().methods.value_of(message.bytes(kMethod))),
        .nesterov = message.integer(kNesterov) != 0,
        .schedule =
            static_cast<Optimizer::Schedule>(Vocabulary::get().schedules.value_of(message.bytes(kSchedule))),
        .warmup_steps = message.integer(kWarmupSteps),
        .decay_steps = message.integer(kDecaySteps)};
    for (const auto& [number, member] : kOptimizerReals) found.*member = message.real(number);
    return found;
  }

  Snapshot::Training training(std::string_view bytes) {
    using namespace field::training;
    const Message message = message_of(bytes, kLast, "a training state");
    Snapshot::Training found = {function(message.bytes(kLoss)), optimizer(message.bytes(kOptimizer)),
                                message.integer(kSteps)};
    for_each_item(message, kSlots, field::slots::kLast, "a weight's state", [&](const Message& item) {
      std::vector<Tensor>& slots = found.slots.emplace_back();
      for (const int64_t number : item.integers(field::slots::kTensors)) slots.push_back(take(number));
    });
    return found;
  }

  GraphDecoder graphs_;
  std::vector<bool> is_taken_;
};

}  // namespace

EncodedModel encode_model(const Snapshot& snapshot) { return Encoder().encode(snapshot); }

EncodedModel list_tensors(std::string description) {
  using namespace field::tensor;
  EncodedModel model = {std::move(description)};
  for_each_item(
      model_of(model.description), field::model::kTensors, kLast, "a tensor", [&](const Message& item) {
        const Shape shape = item.integers(kShape);
        require(shape.rank() <= kMaxTensorRank, "a tensor has ", shape.rank(), " axes, but the limit is ",
                kMaxTensorRank);
        double count = 1;  // Of an empty tensor too, whose strides would overflow.
        for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
        require(count <= kMaxCount, "a tensor of shape ", shape, " has more than 2^46 elements");
        const std::string_view type = item.bytes(kType);
        model.tensors.emplace_back(type == kHalfType ? DType::kFloat32 : dtype_named(type), shape, nullptr);
        model.is_half.push_back(type == kHalfType);
      });
  return model;
}

std::vector<std::string> missing_custom_ops(std::string_view description) {
  constexpr size_t kMostNamed = 32;
  std::vector<std::string> names;
  model_of(description).for_each(field::model::kCustomOps, [&](std::string_view name) {
    if (names.size() < kMostNamed && !ir::is_custom_registered(std::string(name))) names.emplace_back(name);
  });
  return names;
}

Snapshot decode_model(const EncodedModel& encoded) {
  Snapshot snapshot = Decoder(encoded.tensors).decode(model_of(encoded.description));
  snapshot.check();
  return snapshot;
}

}  // namespace wootz::formats
