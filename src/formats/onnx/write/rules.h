#pragma once

#include "base/error.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write/graph.h"
#include "ir/op.h"
#include "ir/ops/function.h"

// How each op of the engine is said in ONNX, and the notation in which those rules are written.
namespace wootz::formats::onnx::writing {

// A node of the engine, as its rule sees it.
struct Call {
  const Value& operator[](size_t operand) const { return operands[operand]; }

  template <typename T>
  decltype(auto) get(std::string_view name) const {
    return attributes.get<T>(name);
  }

  bool needs(size_t result) const { return result >= is_read.size() || is_read[result]; }

  Graph& graph;
  const Values& operands;
  const ir::Attributes& attributes;
  std::vector<bool> is_read = {};  // By result. If it is empty, all are.
};

using Rule = Values (*)(const Call&);
using Rules = std::map<const ir::Op*, Rule>;

void add_arithmetic_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_product_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_slicing_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_list_rules(Rules& rules);
void add_control_rules(Rules& rules);

// Adds a generic graph to the body that is open, and gives its outputs. Throws kUnsupported, with a line for
// each cause.
Values translate(Graph& graph, const ir::Graph& source, const Values& inputs);

template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorCode::kUnsupported, parts...);
}

DataType data_type(DType dtype);

// What is known before a run.

// The results of an op that need no node of its own: constants, and sizes of other values.
std::optional<Values> foresee(const ir::Op& op, const Call& call);

// Notes in the results of an op what is known of their elements.
void annotate(const ir::Op& op, const Call& call, Values& results);

// The elements of a few integers. Refuses if their number is open.
Sizes entries_of(const Value& x);
inline Size known(const Value& number) { return entries_of(number).at(0); }

// Those of a constant. `role` says what they are, should they not be constant.
Dims numbers_of(const Value& x, const char* role);
Dims axes_of(const Value& axes, int64_t rank);
int64_t axis_of(const Value& axis, int64_t rank);

// Sizes that are fixed or open, as an int64 vector; and one, as an int64 scalar.
Value vector_of(Graph& graph, const Sizes& sizes);
Value size_of(const Value& x, int64_t axis);

// Notation. All of it goes through the rules, so what is constant stays so.

Value call(const ir::Op& op, const Values& operands, const ir::Attributes& attributes = {});

// Constants of the graph of `x`: a scalar of its type, an int64 scalar, an int64 vector.
Value like(const Value& x, double number);
Value index(const Value& x, int64_t number);
Value indices(const Value& x, const Dims& numbers);

Value compute(ir::Function function, const Values& operands);
Value cast(const Value& x, DType dtype);
Value select(const Value& condition, const Value& if_true, const Value& if_false);
Value operator+(const Value& x, const Value& y);
Value operator-(const Value& x, const Value& y);
Value operator*(const Value& x, const Value& y);
Value operator/(const Value& x, const Value& y);
Value operator<(const Value& x, const Value& y);
Value equal(const Value& x, const Value& y);
Value sum(const Value& x, const Dims& axes, bool keep_dims = false);
Value matmul(const Value& a, const Value& b);

Value shape_of(const Value& x);
Value as_vector(const Value& x);  // Flat, and int64.
Value as_scalar(const Value& x);  // Likewise int64.
Value positions(const Value& count);
Value entry(const Value& numbers, int64_t place);  // An int64 scalar.
Value transposed(const Value& x, const Dims& permutation);
Value moved(const Value& x, int64_t from, int64_t to);  // That one axis.
Value reshape(const Value& x, const Sizes& shape);      // One size may be -1.
Value reshape(const Value& x, const Values& sizes);     // Scalars or vectors.
Value merged(const Value& x, int64_t first, int64_t last);
Value unsqueeze(const Value& x, int64_t axis, int64_t count = 1);
Value squeeze(const Value& x, const Dims& axes);
Value expand(const Value& x, const Value& shape);
Value concatenate(Values parts, int64_t axis);
Value gather(const Value& x, const Value& ids, int64_t axis);
Value reversed(const Value& x, int64_t axis);

// Python's `start:end:step` along one axis, with the size that results if the caller knows it.
struct Cut {
  int64_t axis;
  Value start, end;
  int64_t step = 1;
  Size size = Size::unknown();
};

inline constexpr int64_t kPastEnd = INT64_MAX, kBeforeStart = INT64_MIN;

Value sliced(const Value& x, const std::vector<Cut>& cuts);

// The order of the axes that are left when `axes` go, from a value and from its slot.
Dims order_without(const Value& x, const Dims& axes);

// A Loop node of so many steps. `step` takes the step's number and the states, and gives the next states, of
// the same shapes, and then what is to be stacked.
Values repeat(const Value& steps, const Values& states,
              FunctionRef<Values(const Value& number, const Values& states)> step);

}  // namespace wootz::formats::onnx::writing
