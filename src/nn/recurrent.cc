#include "nn/recurrent.h"

#include "ir/ops/layout.h"
#include "ir/ops/training.h"
#include "nn/initializers.h"
#include "nn/ops.h"

namespace wootz::nn {
namespace {

// An LSTM starts with its forget gate open.
Tensor first_bias(const Recurrence& options) {
  Tensor bias = Tensor::filled(DType::kFloat32, options.bias_shape(), 0);
  if (options.has_carry()) std::fill_n(bias.data<float>() + options.units, options.units, 1.0F);
  return bias;
}

// So many masks of [batch, width], which serve all steps. In prediction there are none.
std::optional<Term> dropout_masks(const Argument& x, double rate, int64_t count, int64_t width) {
  if (rate == 0) return std::nullopt;
  const Term shape = ir::concatenate({x.indices({count}), size_along(x, 0), x.indices({width})}, 0);
  const Term ones = call(ir::kBroadcastTo, {x.like(1), shape});
  return call(ir::kByPhase, {dropped(ones, rate, x.network().fresh_seed()), absent(x)});
}

}  // namespace

void Recurrence::check() const {
  require_size(units, "units");
  require_rate(dropout, "dropout");
  require_rate(recurrent_dropout, "recurrent_dropout");
}

Terms recur(const RecurrentTerms& operands, const Recurrence& options, bool backward) {
  const Term x = operands.x;
  const Term none = absent(x);
  const Term zeros =
      call(ir::kBroadcastTo, {x.like(0), ir::concatenate({size_along(x, 0), x.indices({options.units})}, 0)});
  Terms biases = {operands.bias.value_or(none), none};
  if (operands.bias && options.cell == ir::Cell::kGru) biases = split(reshape(*operands.bias, {-1}), 2, 0);
  const ir::RecurrentOptions settings = {.cell = options.cell,
                                         .activation = options.activation,
                                         .gate_activation = options.gate_activation,
                                         .reverse = backward,
                                         .sequences = options.sequences,
                                         .zero_masked = options.sequences};
  Terms results =
      call_all(ir::kRecurrent,
               {x, operands.kernel, operands.recurrent_kernel, biases[0], biases[1],
                operands.h.value_or(zeros), options.has_carry() ? operands.c.value_or(zeros) : none,
                operands.mask.value_or(absent(x, DType::kBool)), operands.input_dropout.value_or(none),
                operands.recurrent_dropout.value_or(none)},
               settings.attributes());
  if (backward && options.sequences) results[0] = call(ir::kReverse, {results[0], x.indices({1})});
  results.resize(options.has_carry() ? 3 : 2);
  return results;
}

Terms recurrent(const std::string& name, const Argument& x, const std::optional<Argument>& mask,
                const std::optional<Argument>& h, const std::optional<Argument>& c,
                const Recurrence& options) {
  options.check();
  x.require_floats(3, 3, "[batch, steps, features]");
  require(x.shape()[1] != 0, x, " must have at least one step");
  const int64_t inputs = x.fixed_size(2);
  const int64_t units = options.units;
  const bool has_both = options.direction == Direction::kBoth;
  if (mask) {
    mask->require_dtype(DType::kBool);
    mask->require_shape(x.shape().slice(0, 2), "[batch, steps]");
  }
  if (c) require(options.has_carry(), *c, " is given, but only an LSTM has that state");
  const auto state = [&](const std::optional<Argument>& given, bool backward) -> std::optional<Term> {
    if (!given) return std::nullopt;
    given->require_dtype(DType::kFloat32);
    given->require_shape({x.shape()[0], has_both ? 2 * units : units},
                         has_both ? "[batch, 2 * units]" : "[batch, units]");
    return has_both ? split(*given, 2, 1)[backward ? 1 : 0] : Term(*given);
  };

  const char* kind = options.has_carry() ? "lstm" : options.cell == ir::Cell::kSimple ? "simple_rnn" : "gru";
  const WeightMaker weights(x.network(), name, kind);
  const auto run = [&](const std::string& prefix, bool backward) {
    return recur(
        {.x = x,
         .kernel = weights.glorot(prefix + "kernel", {inputs, options.columns()}, inputs + options.columns()),
         .recurrent_kernel = weights.orthogonal(prefix + "recurrent_kernel", units, options.columns()),
         .bias = weights.given(prefix + "bias", first_bias(options)),
         .h = state(h, backward),
         .c = state(c, backward),
         .mask = mask,
         .input_dropout = dropout_masks(x, options.dropout, 1, inputs),
         .recurrent_dropout = dropout_masks(x, options.recurrent_dropout, gates_of(options.cell), units)},
        options, backward);
  };
  if (!has_both) return run("", options.direction == Direction::kBackward);
  Terms results = run("forward/", false);
  const Terms others = run("backward/", true);
  for (size_t i = 0; i < results.size(); ++i) results[i] = ir::concatenate({results[i], others[i]}, -1);
  return results;
}

}  // namespace wootz::nn
