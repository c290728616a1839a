#include <list>
#include <mutex>

#include "ir/autodiff.h"
#include "nn/recurrent.h"
#include "runtime/computation.h"

namespace wootz::nn {
namespace {

using Operands = RecurrentCall::Operands;
using Results = RecurrentCall::Results;

enum Operand { kX, kKernel, kRecurrentKernel, kBias, kH, kC };

// Which of some tensors are there.
using Presence = std::vector<bool>;

// All that the graph of a call depends on. Its inputs are those that are there of the operands, the mask and
// the cotangents. Its outputs are those that are wanted of the results or, going back, of the gradients.
struct Form {
  bool operator==(const Form&) const = default;

  Recurrence options;
  std::optional<settings::Device> device;
  bool is_backward;
  Presence operands;
  bool has_mask;
  Presence cotangents, wanted;
};

ir::Graph make_graph(const Form& form) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  const auto input = [&](bool is_there, DType dtype = DType::kFloat32) {
    return is_there ? std::optional(Term{&builder, builder.input({dtype, std::nullopt})}) : std::nullopt;
  };
  std::vector<std::optional<Term>> given;
  for (const bool is_there : form.operands) given.push_back(input(is_there));
  const Terms results = recur({*given[kX], *given[kKernel], *given[kRecurrentKernel], given[kBias], given[kH],
                               given[kC], input(form.has_mask, DType::kBool)},
                              form.options, form.options.direction == Direction::kBackward);
  Terms wanted;
  for (size_t i = 0; i < form.wanted.size(); ++i) {
    if (form.wanted[i]) wanted.push_back(form.is_backward ? *given[i] : results[i]);
  }
  if (!form.is_backward) return std::move(builder).finish(wanted.values());

  Terms outputs, cotangents;
  for (size_t i = 0; i < form.cotangents.size(); ++i) {
    if (!form.cotangents[i]) continue;
    outputs.push_back(results[i]);
    cotangents.push_back(*input(true));
  }
  ir::Values gradients;
  for (const auto& found : differentiate(builder, outputs.values(), cotangents.values(), wanted.values()))
    gradients.push_back(found ? *found : filled_like(wanted[gradients.size()], 0).value);
  return std::move(builder).finish(gradients);
}

std::shared_ptr<runtime::Computation> computation_for(const Form& form) {
  constexpr size_t kMaxForms = 32;
  using Entry = std::pair<Form, std::shared_ptr<runtime::Computation>>;
  // Never destroyed: other threads may still call at exit. The last used comes first.
  static auto& entries = *new std::list<Entry>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = std::ranges::find(entries, form, &Entry::first); found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    // No input is marked as a weight, since the caller may change any in place.
    entries.emplace_front(
        form, std::make_shared<runtime::Computation>(
                  form.is_backward ? "recurrent_backward" : "recurrent_forward", make_graph(form),
                  std::vector<bool>{}, runtime::Placement{.device = form.device, .is_native = true}));
    if (entries.size() > kMaxForms) entries.pop_back();
  }
  return entries.front().second;
}

// The shapes that the tensors of a call must have.
class Sizes {
 public:
  explicit Sizes(const RecurrentCall& call) : options_(call.options) {
    options_.check();
    require(options_.direction != Direction::kBoth,
            "'direction' is bidirectional, but a direct call has one; make a call for each");
    require(options_.dropout == 0 && options_.recurrent_dropout == 0,
            "'dropout' and 'recurrent_dropout' must be 0 in a direct call");
    for (const Operand operand : {kX, kKernel, kRecurrentKernel})
      require(call.operands[operand] != nullptr, "'operands.", RecurrentCall::kOperandNames[operand],
              "' must not be NULL");
    x_ = call.operands[kX]->shape();
    require(x_.rank() == 3 && x_[1] > 0, "'operands.x' is ", x_,
            ", but must be [batch, steps, inputs], with at least one step");
    check_operands(call.operands, "operands");
    check(call.mask, "mask", "", {x_.slice(0, 2), "[batch, steps]"}, DType::kBool);
  }

  struct Expected {
    Shape shape;
    const char* layout;
  };

  Expected operand(size_t index) const {
    switch (index) {
      case kX: return {x_, "[batch, steps, inputs]"};
      case kKernel: return {{x_[2], options_.columns()}, "[inputs, gates * units]"};
      case kRecurrentKernel: return {{options_.units, options_.columns()}, "[units, gates * units]"};
      case kBias:
        return {options_.bias_shape(),
                options_.cell == ir::Cell::kGru ? "[2, gates * units]" : "[gates * units]"};
      default: return {{x_[0], options_.units}, "[batch, units]"};
    }
  }

  void check_operands(const Operands& tensors, const char* name) const {
    check_carry(tensors.back(), name);
    for (size_t i = 0; i < tensors.size(); ++i)
      check(tensors[i], name, RecurrentCall::kOperandNames[i], operand(i));
  }

  void check_results(const Results& tensors, const char* name) const {
    check_carry(tensors.back(), name);
    const Expected steps = {{x_[0], x_[1], options_.units}, "[batch, steps, units]"};
    for (size_t i = 0; i < tensors.size(); ++i)
      check(tensors[i], name, RecurrentCall::kResultNames[i],
            i == 0 && options_.sequences ? steps : operand(kH));
  }

 private:
  void check_carry(const Tensor* carry, const char* name) const {
    require(carry == nullptr || options_.has_carry(), "'", name,
            ".c' is given, but only an LSTM has that state");
  }

  void check(const Tensor* tensor, const char* name, std::string_view member, const Expected& expected,
             DType dtype = DType::kFloat32) const {
    if (tensor == nullptr) return;
    require(tensor->dtype() == dtype && tensor->shape() == expected.shape, "'", name,
            member.empty() ? "" : ".", member, "' is ", tensor->dtype(), " ", tensor->shape(),
            ", but must be ", dtype, " ", expected.layout, ", which is ", expected.shape, " for the input ",
            x_, " and ", options_.units, " units");
  }

  const Recurrence& options_;
  Shape x_;
};

using Tensors = std::span<const Tensor* const>;

void run(const RecurrentCall& call, Tensors cotangents, Tensors places) {
  const auto presence = [](Tensors tensors) { return Presence(tensors.begin(), tensors.end()); };
  const Form form = {call.options,         call.device,          !cotangents.empty(), presence(call.operands),
                     call.mask != nullptr, presence(cotangents), presence(places)};
  std::vector<Tensor> inputs;
  for (const Tensors group : {Tensors(call.operands), Tensors(&call.mask, 1), cotangents}) {
    for (const Tensor* tensor : group) {
      if (tensor != nullptr) inputs.push_back(*tensor);
    }
  }
  if (form.wanted == Presence(places.size())) return;
  // The results have buffers of their own, so a place may be an operand's, as when states are carried on.
  const std::vector<Tensor> outputs = (*computation_for(form))(inputs);
  auto output = outputs.begin();
  for (const Tensor* place : places) {
    if (place != nullptr) std::copy_n(output++->data(), place->bytes(), place->data());
  }
}

}  // namespace

void RecurrentCall::forward(const Results& results) const {
  Sizes(*this).check_results(results, "results");
  run(*this, {}, results);
}

void RecurrentCall::backward(const Results& result_gradients, const Operands& gradients) const {
  const Sizes sizes(*this);
  sizes.check_results(result_gradients, "result_gradients");
  sizes.check_operands(gradients, "gradients");
  // An operand that is left out as zeros still has a gradient.
  RecurrentCall complete = *this;
  std::array<Tensor, kOperandNames.size()> zeros;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr || gradients[i] == nullptr) continue;
    zeros[i] = Tensor::filled(DType::kFloat32, gradients[i]->shape(), 0);
    complete.operands[i] = &zeros[i];
  }
  run(complete, result_gradients, gradients);
}

}  // namespace wootz::nn
