#pragma once

#include <array>
#include <optional>

#include "base/settings.h"
#include "ir/ops/recurrent.h"
#include "nn/argument.h"

// LSTM, GRU and simple RNN: as a layer, and on the caller's own tensors.
namespace wootz::nn {

enum class Direction { kForward, kBackward, kBoth };

// wootz_recurrent_options, in the C API, explains the members.
struct Recurrence {
  // Throws if a member is out of its range.
  void check() const;

  bool has_carry() const { return cell == ir::Cell::kLstm; }
  int64_t columns() const { return ir::gates_of(cell) * units; }
  Shape bias_shape() const { return cell == ir::Cell::kGru ? Shape{2, columns()} : Shape{columns()}; }

  bool operator==(const Recurrence&) const = default;

  ir::Cell cell;
  int64_t units;
  Direction direction;
  ir::Activation activation, gate_activation;
  double dropout, recurrent_dropout;
  bool sequences;
};

// The operands of one direction. Those that may be missing are zeros, or do not mask.
struct RecurrentTerms {
  Term x, kernel, recurrent_kernel;
  std::optional<Term> bias, h, c, mask, input_dropout, recurrent_dropout;
};

// Gives the output, the last h, and for an LSTM the last c. Step i of the output belongs to step i of x.
Terms recur(const RecurrentTerms& operands, const Recurrence& options, bool backward);

// The layer, with the same results.
Terms recurrent(const std::string& name, const Argument& x, const std::optional<Argument>& mask,
                const std::optional<Argument>& h, const std::optional<Argument>& c,
                const Recurrence& options);

// A call on tensors, which the caller may change once it has returned.
struct RecurrentCall {
  static constexpr std::array kOperandNames = {"x", "kernel", "recurrent_kernel", "bias", "h", "c"};
  static constexpr std::array kResultNames = {"y", "h", "c"};

  // By those names. Null is a tensor that is not given, or not wanted.
  using Operands = std::array<const Tensor*, kOperandNames.size()>;
  using Results = std::array<const Tensor*, kResultNames.size()>;

  void forward(const Results& results) const;
  void backward(const Results& result_gradients, const Operands& gradients) const;

  Recurrence options;
  std::optional<settings::Device> device;
  Operands operands;
  const Tensor* mask;
};

}  // namespace wootz::nn
