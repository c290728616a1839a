#pragma once

#include <limits>

#include "base/error.h"
#include "formats/onnx/read/draft.h"
#include "nn/ops.h"

// What rules say about the terms of a Draft, beyond ir/term.h and nn/ops.h.
namespace wootz::formats::onnx::reading {

using ir::call;
using ir::call_all;
using ir::compute;
using ir::concatenate;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Refuses the node unless `condition` holds. `parts` follow the name of its op, as in "Conv in 3 dimensions".
template <typename... Parts>
void decline_unless(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::kUnsupported, parts...);
}

inline const Fact& fact(Term x) { return Draft::of(x).fact(x.value); }

// These decline if it is not known.
const Shape& known_shape(Term x);
inline int64_t rank(Term x) { return known_shape(x).rank(); }
Dims known_integers(Term x, std::string_view name);
int64_t known_count(Term x, std::string_view name);

// The one number that `x` is known to hold, and whether all that it holds is known to be at least `lowest`.
std::optional<double> find_number(Term x);
bool is_at_least(Term x, double lowest);

// The numbers in [first, last).
Dims count_up(int64_t first, int64_t last);
Dims normalize_axes(const Dims& axes, int64_t rank);

// Sizes as int64: a vector, or for one axis a scalar.
Term sizes_of(Term x, const Dims& axes);
Term sizes_of(Term x, int64_t first, int64_t last);
Term length_of(Term x, int64_t axis);

// One int64 vector of these scalars and vectors.
Term list_of(Terms parts);

// A vector with these `values` at these places, and `otherwise` at the others.
Term spread(Term values, const Dims& places, int64_t length, int64_t otherwise);

inline Term to_int64(Term x) { return cast(x, DType::kInt64); }
inline Term to_float(Term x) { return cast(x, DType::kFloat32); }
Term scalar(Term x);

inline Term minimum(Term x, Term y) { return compute(ir::Function::kMinimum, {x, y}); }
inline Term maximum(Term x, Term y) { return compute(ir::Function::kMaximum, {x, y}); }
inline Term equal(Term x, Term y) { return compute(ir::Function::kEqual, {x, y}); }
inline Term both(Term x, Term y) { return compute(ir::Function::kAnd, {x, y}); }
inline Term quotient(Term x, Term y) { return compute(ir::Function::kFloorDivide, {x, y}); }
inline Term modulo(Term x, Term y) { return compute(ir::Function::kFloorModulo, {x, y}); }
inline Term clamp(Term x, Term lowest, Term highest) { return minimum(maximum(x, lowest), highest); }

Term reshaped(Term x, Term shape);
Term broadcast_to(Term x, Term shape);

// 0, 1, 2 and so on, as int64.
Term positions(Term count);

// Ids that may count from the end of an axis of this length, as ones that do not.
Term from_start(Term ids, Term length);

// Python's begin:end:step on the first axes.
Term sliced(Term x, Term begin, Term end, Term steps);

// These take the places to add before and after each axis. A negative number takes places away. `cropped`
// does only that, and `paddings_of` gives the rest as the engine's [rank, 2].
Term cropped(Term x, Term before, Term after);
Term paddings_of(Term before, Term after);
Term padded(Term x, Term before, Term after, Term value);

// A transposition of a transposition is one, or none.
Term transposed(Term x, const Dims& order);

// An order of a value's axes. ONNX has channels first and time first, and the engine channels last and the
// batch first. So a rule enters the layout that it works in, and leaves it again. The next rule's entering
// undoes that, and the transpositions between them are never run.
class Layout {
 public:
  explicit Layout(Dims order) : order_(std::move(order)) {}

  static Layout channels_last(int64_t rank);

  // The one that `x` enters for nothing.
  static Layout of(Term x);

  // The best for operands that meet element by element, unless it is the plain one.
  static std::optional<Layout> shared_by(const Terms& operands);

  bool is_plain() const { return std::ranges::is_sorted(order_); }
  const Dims& order() const { return order_; }

  // `x` may lack leading axes.
  Term enter(Term x) const;
  Term leave(Term y) const;

  // Where an axis is, once entered.
  int64_t place(int64_t axis) const;
  Dims places(Dims axes) const;

  Layout with_last(int64_t axis) const;
  Layout without(const Dims& axes) const;  // That of the other axes.

 private:
  Dims order_;
};

}  // namespace wootz::formats::onnx::reading
