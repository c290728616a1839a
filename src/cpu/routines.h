#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/philox.h"
#include "ir/ops/function.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/window.h"

// The vector routines: the inner loops of all kernels, written once in simd/ and compiled for each
// instruction set. They work on one thread and allocate nothing. Sizes and strides count elements.
namespace wootz::cpu {

// Memory that will be needed next. A product prefetches it bit by bit between its tiles, where the wait is
// free.
struct Lookahead {
  const float* data = nullptr;
  int64_t length = 0;  // Of a run.
  int64_t runs = 1, stride = 0;
  const Lookahead* then = nullptr;  // More of it.
};

// c = a b, or c += a b, for an [m, k] by [k, n] product with k > 0.
struct Product {
  static constexpr int64_t kPacked = 0;

  int64_t m, n, k;
  const float* a;
  int64_t a_row_stride, a_depth_stride;
  const float* b;        // Each row can be read up to a whole number of vectors.
  int64_t b_row_stride;  // Or kPacked.
  float* c;
  int64_t c_row_stride;
  bool accumulate;
  Lookahead ahead = {};

  // A packed b may be rows [b_first_row, b_first_row + k) of a matrix that is `b_depth` deep.
  int64_t b_depth = 0, b_first_row = 0;
};

// Rows [first_row, first_row + rows) of a packed [depth, columns] matrix. Packed, it is a run of panels of
// Routines::panel columns, each row-major; the last is as wide as its columns, rounded up to whole vectors.
struct Packing {
  const float* source;
  int64_t row_stride, column_stride;  // One of them is 1.
  int64_t rows, columns;
  float* target;
  int64_t depth;
  int64_t first_row = 0;
};

// One element-wise function over `count` elements. `result` may be one of the operands, if of its type.
using MapRoutine = void (*)(const void* first, const void* second, const void* third, void* result,
                            int64_t count);

// A step of a chain of float arithmetic, which keeps its running value in registers.
struct ChainStep {
  enum class Code : uint8_t {
    kLoad,
    kStore,
    kAdd,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kDivide,
    kDivideInto,
    kMaximum,
    kMinimum,
    kLess,  // Comparisons give 1 or 0.
    kGreater,
    kLessEqual,
    kGreaterEqual,
    kEqual,
    kNotEqual,
    kSelect,      // The operand, or `otherwise` where the running value is 0. Neither is a scalar.
    kAccumulate,  // Adds the running value to the operand's memory.
    kSquare,      // These take no operand.
    kSqrt,
    kNegate,
    kAbs,
  };

  Code code;
  bool is_scalar;  // The operand is one float.
  int slot;        // The operand's place in a table of pointers.
  int otherwise = 0;
};

// Reduces each of `columns` lines of `length` elements, `stride` apart, to one. The lines start side by side,
// or, if their stride is 1, follow one another.
using ReduceRoutine = void (*)(const void* x, int64_t length, int64_t columns, int64_t stride, void* result);
using LocateRoutine = void (*)(const void* x, int64_t length, int64_t columns, int64_t stride,
                               int64_t* result);

// Rows of a table, picked by int32 or int64 ids.
struct Ids {
  const void* data;
  bool wide;

  int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
  Ids from(int64_t i) const { return {static_cast<const std::byte*>(data) + i * (wide ? 8 : 4), wide}; }
};

// A matrix of floats whose rows are contiguous. A null one is absent.
template <typename T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;

  T* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row) const { return {data != nullptr ? data + row * stride : nullptr, stride}; }
  operator Rows<const T>() const { return {data, stride}; }  // NOLINT(google-explicit-constructor)
};

// Some rows of a recurrent layer at one step. A plane is [rows, padded], where `padded` is the units rounded
// up to whole vectors. The pad lanes hold garbage, which never mixes with the others.
struct CellRows {
  ir::Cell cell;
  ir::Activation activation, gate_activation;
  int64_t rows, padded;
  int64_t gate_stride;         // From one gate to the next in a row of `from_x` and `from_h`.
  Rows<float> from_x, from_h;  // The two projections going forward, and their gradients going back.
  Rows<float> factors;         // A plane a row: all that the gradient needs from the step.
  bool factor_is_state;        // Going back through a simple tanh cell: the next state stands for its slope.
};

struct CellState {
  const float *h, *c;
  float *next_h, *next_c;
  Rows<float> spare;  // kSparePlanes planes.

  static constexpr int kSparePlanes = 4;
};

struct CellGradient {
  float *h, *c;  // Planes. They lose what goes through the gates; the caller adds what comes back from them.
  Rows<const bool> live;
};

// Where a GRU keeps its update and reset gates among the factors.
inline constexpr int kUpdatePlane = 3;
inline constexpr int kResetPlane = 4;

// Families of routines with headers of their own.
struct AttentionRoutines;
struct ConvolutionRoutines;
struct PoolingRoutines;
struct ResamplingRoutines;
template <typename T>
struct MatrixProduct;
struct SlidingRoutines;
struct WinogradRoutines;

struct Routines {
  const char* name;
  int64_t lanes;  // Floats in a vector.
  int64_t panel;  // Columns in a panel.

  void (*multiply)(const Product& product);
  void (*pack)(const Packing& packing);
  void (*multiply_doubles)(const MatrixProduct<double>& product);  // Allocates its own scratch.

  // target[j][i] = source[i][j], for elements of four bytes.
  void (*transpose)(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns);

  // Between elements [first, first + count) of a collapsed window and a dense run, for elements of `size`
  // bytes.
  void (*read_window)(const ir::Window& window, int64_t size, const void* source, void* run, int64_t first,
                      int64_t count);
  void (*write_window)(const ir::Window& window, int64_t size, const void* run, void* target, int64_t first,
                       int64_t count);

  void (*run_chain)(std::span<const ChainStep> steps, std::byte* const* slots, int64_t count);
  MapRoutine (*find_map)(ir::Function function, DType operand, DType result);
  ReduceRoutine (*find_reduce)(ir::Function function, DType dtype);
  LocateRoutine (*find_locate)(ir::Function function, DType dtype);

  // The position of the first id outside [lowest, limit), or `count`.
  int64_t (*find_bad_id)(Ids ids, int64_t count, int64_t lowest, int64_t limit);
  void (*take_rows)(const std::byte* table, int64_t row_bytes, Ids ids, int64_t count, std::byte* result);

  // sums[ids[i]] += values[i], in order, for the ids in [first, last).
  void (*scatter_rows)(const float* values, int64_t width, Ids ids, int64_t count, int64_t first,
                       int64_t last, float* sums);

  void (*softmax)(const float* logits, int64_t classes, bool log, float* result);

  // Give the loss, and write its gradient.
  float (*cross_entropy)(const float* logits, const float* labels, int64_t classes, float* gradient);
  float (*sparse_cross_entropy)(const float* logits, int64_t label, int64_t classes, float* gradient);

  // The stream's draws from `first`, a multiple of 4.
  void (*uniform)(const Philox& stream, int64_t first, int64_t count, float* result);

  // target = source * scale, or target += source * scale. `scale` may be absent.
  void (*move_rows)(Rows<const float> source, Rows<const float> scale, Rows<float> target, int64_t rows,
                    int64_t width, bool accumulate);

  // A step of a cell, and its gradient. Where a GRU resets before the product, the reset gate is a step of
  // its own: it comes first going forward, and last going back, where `reset_h` is the gradient of r * h.
  void (*advance_reset)(const CellRows& rows, const CellState& state);
  void (*advance)(const CellRows& rows, const CellState& state);
  void (*retreat)(const CellRows& rows, const CellGradient& gradient);
  void (*retreat_reset)(const CellRows& rows, const CellGradient& gradient, const float* reset_h);

  const AttentionRoutines* attention;
  const ConvolutionRoutines* convolution;
  const PoolingRoutines* pooling;
  const ResamplingRoutines* resampling;
  const SlidingRoutines* sliding;
  std::array<const WinogradRoutines*, 2> winograd;

  // Nothing but `count` rounds of independent multiply-adds, to measure the peak. Gives the flops done.
  double (*burn)(int64_t count);
};

// Those that this processor can run, the fastest first. Throws if there is none.
const std::vector<Routines>& supported_routines();

}  // namespace wootz::cpu
