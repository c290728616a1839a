// What is known before a run. A generic graph computes its axes and shapes by ops. Here each element of those
// is followed by itself, so a value is constant only if nothing that is open leads to it.

#include "formats/onnx/write/rules.h"
#include "ir/ops/control.h"
#include "ir/ops/custom.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;
using Tensors = std::vector<Tensor>;

constexpr int64_t kMostFollowed = 64;

// A constant that is this much larger than what it is made of is left to the runtime.
constexpr int64_t kMostGrowth = 4096;

bool is_among(const ir::Op& op, std::initializer_list<const ir::Op*> ops) {
  return std::ranges::count(ops, &op) > 0;
}

Tensor tensor_of(const Value& x) { return *x.plain().content().constant; }

std::optional<Tensors> run(const ir::Op& op, const Tensors& operands, const ir::Attributes& attributes) {
  ir::Builder builder(ir::Graph::Kind::kFixed);
  ir::Values values;
  int64_t most = kMostGrowth;
  for (const Tensor& operand : operands) {
    values.push_back(builder.constant(operand));
    most += operand.count();
  }
  Tensors results;
  for (const ir::Value result : builder.add_all(op, values, attributes)) {
    if (builder.graph().count(result) > most) return std::nullopt;
    results.push_back(builder.evaluate(result));
  }
  return results;
}

std::optional<Values> fold(const ir::Op& op, const Call& call) {
  if (is_among(op, {&ir::kTranspose, &ir::kLoop, &ir::kBranch, &ir::kNewList, &ir::kUnstack, &ir::kUnpackList,
                    &ir::kCustom}) ||
      !std::ranges::all_of(call.operands, &Value::is_constant)) {
    return std::nullopt;
  }
  Tensors operands;
  std::string name;  // That of the largest weight.
  int64_t largest = -1;
  for (const Value& operand : call.operands) {
    operands.push_back(tensor_of(operand));
    if (operand.content().name.empty() || operands.back().count() <= largest) continue;
    largest = operands.back().count();
    name = operand.content().name;
  }
  const std::optional<Tensors> results = run(op, operands, call.attributes);
  if (!results) return std::nullopt;
  Values values;
  for (const Tensor& result : *results) {
    const bool is_same =
        !operands.empty() && result.buffer() == operands[0].buffer() && result.shape() == operands[0].shape();
    values.push_back(is_same ? call[0] : call.graph.constant(result, name));
  }
  return values;
}

// A few integers or bools.
struct Few {
  Shape shape;
  Sizes entries;
};

using Fews = std::vector<Few>;

std::optional<Few> few_of(const Value& x) {
  if (x.list || x.dtype() == DType::kFloat32 || x.dtype() == DType::kUint64) return std::nullopt;
  const std::optional<Shape> shape = fixed(x.shape());
  if (!shape || shape->count() > kMostFollowed) return std::nullopt;
  if (!x.is_constant()) return Few{*shape, x.entries.value_or(Sizes(shape->count(), Size::unknown()))};
  const Tensor tensor = tensor_of(x);
  if (tensor.dtype() == DType::kBool)
    return Few{*shape, Sizes(tensor.values<bool>().begin(), tensor.values<bool>().end())};
  const Dims numbers = tensor.indices();
  return Few{*shape, Sizes(numbers.begin(), numbers.end())};
}

// Runs an op that only moves the elements of its first operands, on numbers that stand for those.
std::optional<Fews> follow_move(const ir::Op& op, const Fews& moving, const Tensors& others,
                                const ir::Attributes& attributes) {
  Sizes table = {0};
  Tensors operands;
  for (const Few& few : moving) {
    const int64_t first = std::ssize(table);
    operands.push_back(Tensor::of<int64_t>(few.shape, counting(first, first + few.shape.count())));
    table = table + few.entries;
  }
  operands.insert(operands.end(), others.begin(), others.end());
  const std::optional<Tensors> results = run(op, operands, attributes);
  if (!results) return std::nullopt;
  Fews moved;
  for (const Tensor& result : *results) {
    if (result.count() > kMostFollowed) return std::nullopt;
    moved.push_back({result.shape(), {}});
    for (const int64_t place : result.indices()) moved.back().entries.push_back(table[place]);
  }
  return moved;
}

// An open size is never negative.
Size combine(ir::Function function, Size x, Size y) {
  if (x.is_fixed() && y.is_fixed()) return ir::evaluate(function, x.number, y.number);
  const auto is_below = [](Size low, int64_t limit, Size high) {
    return low.is_fixed() && low.number < limit && high.is_open();
  };
  const auto is_at_most = [&](Size low, Size high) { return low == high || is_below(low, 1, high); };
  const Size unknown = Size::unknown();
  switch (function) {
    case kAdd: return x == 0 ? y : y == 0 ? x : unknown;
    case kSubtract: return y == 0 ? x : x == y ? 0 : unknown;
    case kMultiply: return x == 1 ? y : y == 1 ? x : x == 0 || y == 0 ? 0 : unknown;
    case kFloorDivide: return y == 1 ? x : unknown;
    case kMaximum: return is_at_most(x, y) ? y : is_at_most(y, x) ? x : unknown;
    case kMinimum: return is_at_most(x, y) ? x : is_at_most(y, x) ? y : unknown;
    case kEqual: return x == y ? 1 : is_below(x, 0, y) || is_below(y, 0, x) ? 0 : unknown;
    case kNotEqual: return x == y ? 0 : is_below(x, 0, y) || is_below(y, 0, x) ? 1 : unknown;
    case kLess: return is_below(x, 0, y) ? 1 : is_at_most(y, x) ? 0 : unknown;
    case kLessEqual: return is_at_most(x, y) ? 1 : is_below(y, 0, x) ? 0 : unknown;
    case kAnd: return x == 0 || y == 0 ? 0 : unknown;
    default: return unknown;
  }
}

DType dtype_of_result(const ir::Op& op, const Call& call) {
  if (&op == &ir::kShapeOf) return call.get<DType>("dtype");
  if (&op != &ir::kApply) return call[0].dtype();
  const auto function = call.get<ir::Function>("function");
  return function == kCast ? call.get<DType>("dtype")
                           : ir::info(function).gives.value_or(call.operands.back().dtype());
}

std::optional<Fews> follow_function(const Call& call, Fews operands) {
  const auto function = call.get<ir::Function>("function");
  const DType dtype = dtype_of_result(ir::kApply, call);
  Few result;
  for (const Few& operand : operands) result.shape = broadcast_shapes(result.shape, operand.shape);
  if (result.shape.count() > kMostFollowed || !(is_index(dtype) || dtype == DType::kBool))
    return std::nullopt;
  const Tensor shape = Tensor::of<int64_t>({result.shape.rank()}, result.shape);
  for (Few& operand : operands) operand = follow_move(ir::kBroadcastTo, {operand}, {shape}, {}).value()[0];
  for (int64_t i = 0; i < result.shape.count(); ++i) {
    const Size first = operands[0].entries[i];
    const Size last = operands.back().entries[i];
    Size entry = first;
    if (function == kSelect) {
      const Size chosen = operands[1].entries[i];
      entry = first == 1 || chosen == last ? chosen : first == 0 ? last : Size::unknown();
    } else if (function != kCast) {
      entry = combine(function, first, last);
    } else if (dtype == DType::kBool) {
      entry = combine(kNotEqual, first, 0);
    }
    if (entry.is_fixed() && dtype == DType::kInt32) entry = static_cast<int32_t>(entry.number);
    result.entries.push_back(entry);
  }
  return Fews{result};
}

std::optional<Fews> follow(const ir::Op& op, const Call& call) {
  if (&op == &ir::kShapeOf) return Fews{{{call[0].rank()}, call[0].shape()}};
  size_t count = call.operands.size();
  if (is_among(op, {&ir::kConcat, &ir::kPad})) {
    --count;
  } else if (is_among(op, {&ir::kReshape, &ir::kExpandDims, &ir::kSqueeze, &ir::kTranspose, &ir::kReverse,
                           &ir::kBroadcastTo, &ir::kTile, &ir::kSlice, &ir::kStridedSlice, &ir::kSplit,
                           &ir::kGather, &ir::kGatherAt, &ir::kStitch})) {
    count = 1;
  } else if (!is_among(op, {&ir::kApply, &ir::kBroadcastShapes})) {
    return std::nullopt;
  }
  Fews followed;
  Tensors others;
  for (const Value& operand : call.operands) {
    if (followed.size() < count) {
      std::optional<Few> few = few_of(operand);
      if (!few) return std::nullopt;
      followed.push_back(std::move(*few));
    } else {
      if (!operand.is_constant()) return std::nullopt;
      others.push_back(tensor_of(operand));
    }
  }
  if (&op == &ir::kApply) return follow_function(call, std::move(followed));
  if (&op != &ir::kBroadcastShapes) return follow_move(op, followed, others, call.attributes);
  const Sizes shape = broadcast(followed[0].entries, followed[1].entries);
  return Fews{{{std::ssize(shape)}, shape}};
}

// An open size as an int64, with the shape of `place`: [] or [1].
Value read_size(Graph& graph, Size size, const Shape& place) {
  const Graph::Origin origin = graph.origins[size.number];
  const Value x = graph.value_of(origin.slot);
  const Value shape = emit("Shape", {x}, {x.rank()}, {}, DType::kInt64);
  return emit("Gather", {shape, graph.constant(Tensor::of<int64_t>(place, {origin.axis}))},
              Sizes(place.begin(), place.end()));
}

// Straight from the sizes that it holds, so the arithmetic that led to it is left out.
std::optional<Value> spell(Graph& graph, const Few& few, DType dtype) {
  if (const std::optional<Dims> numbers = fixed(few.entries)) {
    return graph.constant(dtype == DType::kBool
                              ? Tensor::of(few.shape, std::vector<bool>(numbers->begin(), numbers->end()))
                              : Tensor::of_indices(dtype, few.shape, *numbers));
  }
  if (few.shape.rank() > 1 || std::ranges::any_of(few.entries, &Size::is_unknown)) return std::nullopt;
  Value x = few.shape.empty() ? read_size(graph, few.entries[0], {}) : vector_of(graph, few.entries);
  if (dtype != DType::kInt64)
    x = emit("Cast", {x}, x.shape(), {{"to", static_cast<int64_t>(data_type(dtype))}}, dtype);
  x.entries = few.entries;
  return x;
}

}  // namespace

std::optional<Values> foresee(const ir::Op& op, const Call& call) {
  const std::optional<Fews> followed = follow(op, call);
  if (!followed) return fold(op, call);
  Values results;
  for (const Few& few : *followed) {
    std::optional<Value> result = spell(call.graph, few, dtype_of_result(op, call));
    if (!result) return std::nullopt;
    results.push_back(std::move(*result));
  }
  return results;
}

void annotate(const ir::Op& op, const Call& call, Values& results) {
  const std::optional<Fews> followed = follow(op, call);
  for (size_t i = 0; followed && i < results.size(); ++i) results[i].entries = (*followed)[i].entries;
}

Sizes entries_of(const Value& x) {
  const std::optional<Few> few = few_of(x);
  if (!few) refuse("a number of axes depends on a size that is not fixed");
  return few->entries;
}

Dims numbers_of(const Value& x, const char* role) {
  if (!x.is_constant()) refuse("ONNX needs its ", role, " to be the same for all inputs");
  return tensor_of(x).indices();
}

Dims axes_of(const Value& axes, int64_t rank) {
  Dims numbers = numbers_of(axes, "axes");
  for (int64_t& axis : numbers) axis = normalize_axis(axis, rank);
  return numbers;
}

int64_t axis_of(const Value& axis, int64_t rank) {
  const Dims axes = axes_of(axis, rank);
  require(axes.size() == 1, "an axis must be one number, not ", axes);
  return axes[0];
}

Value vector_of(Graph& graph, const Sizes& sizes) {
  const auto constant = [&](const Dims& run) {
    return graph.constant(Tensor::of<int64_t>({run.rank()}, run));
  };
  if (const std::optional<Dims> numbers = fixed(sizes)) return constant(*numbers);
  Values parts;
  Dims run;
  for (const Size size : sizes) {
    if (size.is_unknown()) fail(ErrorCode::kInternal, "a size is needed, but is unknown");
    if (size.is_fixed()) {
      run.push_back(size.number);
      continue;
    }
    if (!run.empty()) parts.push_back(constant(std::exchange(run, {})));
    parts.push_back(read_size(graph, size, {1}));
  }
  if (!run.empty()) parts.push_back(constant(run));
  Value vector = parts.size() == 1 ? parts[0] : emit("Concat", parts, {std::ssize(sizes)}, {{"axis", 0}});
  vector.entries = sizes;
  return vector;
}

Value size_of(const Value& x, int64_t axis) {
  return spell(*x.graph, {{}, {x.size(axis)}}, DType::kInt64).value();
}

}  // namespace wootz::formats::onnx::writing
