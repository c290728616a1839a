#pragma once

#include <optional>
#include <string_view>

#include "ir/ops/activation.h"
#include "ir/term.h"

// A whole LSTM, GRU or simple RNN layer, with Keras's weight layout and masking.
namespace wootz::ir {

enum class Cell {
  kSimple,
  kGru,  // The reset gate applies after the recurrent product. Gates: update, reset, candidate.
  kGruResetBefore,
  kLstm,  // Gates: input, forget, candidate, output.
};

// "simple", "gru", "gru_reset_before" or "lstm".
std::optional<Cell> find_cell(std::string_view name);

int64_t gates_of(Cell cell);

namespace recurrent {

// Floats, but for the mask. One marked "optional" is absent if its shape is [0].
enum Operand {
  kX,                 // [batch, steps, inputs]
  kKernel,            // [inputs, gates * units]
  kRecurrentKernel,   // [units, gates * units]
  kInputBias,         // [gates * units], optional
  kRecurrentBias,     // [gates * units], optional
  kH0,                // [batch, units]
  kC0,                // [batch, units] for an LSTM, else absent
  kMask,              // bool [batch, steps], optional: a false step keeps the states
  kInputDropout,      // [1 or gates, batch, inputs], optional: multiplies x, for all gates or for each
  kRecurrentDropout,  // [1 or gates, batch, units], optional: likewise for h
  // The gradient's further operands: the forward op's reserve, then an optional cotangent for each result.
  kSavedReserve,
  kOutputCotangent,
  kHCotangent,
  kCCotangent,
};

inline constexpr int kForwardOperands = kSavedReserve;
inline constexpr int kGradientOperands = kCCotangent + 1;

// The gradient has one result for each of the operands kX to kC0, of its shape.
inline constexpr int kGradientResults = kC0 + 1;

enum Result {
  kOutput,  // [batch, steps, units] in the order of processing, or the last step's [batch, units]
  kH,
  kC,
  kReserve,  // What a back end keeps for its own gradient kernel, in a layout of its own.
};

}  // namespace recurrent

struct RecurrentOptions {
  Cell cell = Cell::kLstm;
  Activation activation = Activation::kTanh;
  Activation gate_activation = Activation::kSigmoid;
  bool reverse = false;      // From the last step to the first.
  bool sequences = false;    // The output has every step.
  bool zero_masked = false;  // A masked step gives zeros, not the last output.
  bool keep_reserve = true;  // If not, the reserve is empty and cannot feed the gradient.

  static RecurrentOptions of(const Attributes& attributes);
  Attributes attributes() const;
};

// The options, with the sizes that the operands give.
struct RecurrentLayer : RecurrentOptions {
  int64_t batch = 0, steps = 0, inputs = 0, units = 0, gates = 0;
  int64_t input_masks = 0, recurrent_masks = 0;  // Dropout masks: 0, 1 or `gates`.
  bool input_bias = false, recurrent_bias = false, masked = false;

  // Throws if the forward operands do not fit.
  static RecurrentLayer of(const Attributes& attributes, const Shapes& operands);

  // The reserve has room for this many vectors of `units`, rounded up to kReserveLanes, for each row and
  // step.
  static constexpr int64_t kReserveLanes = 16;
  int64_t reserve_vectors() const;
  int64_t reserve_size() const;

  // A GRU with one recurrent dropout mask for all gates, as before Keras 3.8, also carries the dropped state
  // over.
  bool carries_dropped_state() const { return gates == 3 && recurrent_masks == 1; }

  // The step of x that is processed at `turn`.
  int64_t step_at(int64_t turn) const { return reverse ? steps - 1 - turn : turn; }
};

inline bool is_present(const Shape& optional_operand) { return optional_operand != Shape{0}; }

// An optional operand that is not there, in the graph of `neighbour`.
Term absent(Term neighbour, DType dtype = DType::kFloat32);

// Primitives, with RecurrentOptions as attributes.
extern const Op kRecurrent;
extern const Op kRecurrentGradient;

}  // namespace wootz::ir
