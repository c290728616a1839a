#include "nn/ops.h"

#include <array>

#include "api/arguments.h"
#include "ir/autodiff.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/training.h"

using namespace wootz;
using namespace wootz::api;
using enum ir::Function;
using ir::Term;
using ir::Terms;
using nn::Argument;

namespace {

constexpr const char* kBroadcastRule =
    ": from the last axis on, their sizes must be equal or 1, and one that is not fixed equals only its like";

// Axes of `x`, each once.
Dims distinct_axes(const Argument& x, const wootz_dims& given_axes, const char* name) {
  const Dims given = to_dims(given_axes, name);
  Dims axes;
  for (const int64_t entry : given) {
    axes.push_back(x.axis(entry));
    require(std::ranges::count(axes, axes.back()) == 1, "'", name, "' is ", given, ", which names axis ",
            axes.back(), " twice");
  }
  return axes;
}

Term checked_matmul(const Argument& a, const Argument& b) {
  a.require_floats(2, nn::kMaxRank, "[..., rows, columns]");
  b.require_floats(2, nn::kMaxRank, "[..., rows, columns]");
  require(a.shape().back() == b.shape()[b.rank() - 2], a, " must have as many columns as ", b, " has rows");
  const Term y = nn::matmul(a, b);
  require(fits(a.network(), y), "the axes before the matrices of ", a, " and ", b, " do not broadcast",
          kBroadcastRule);
  return y;
}

// The sizes `given`, but where one is WOOTZ_KEEP, that of the axis of `x` which is `shift` places earlier.
Term with_kept_sizes(const Argument& x, const Dims& given, int64_t shift) {
  Terms sizes = x.indices({});
  for (int64_t axis = 0; axis < given.rank(); ++axis) {
    require(given[axis] >= WOOTZ_KEEP, "'shape' is ", given,
            ", but may have only sizes, -1 (any) and -2 (keep)");
    const bool is_kept = given[axis] == WOOTZ_KEEP;
    require(!is_kept || (shift <= axis && axis - shift < x.rank()), "'shape' has no size for axis ", axis,
            ", and ", x, " has none to keep there");
    sizes.push_back(is_kept ? size_along(x, axis - shift) : x.indices({given[axis]}));
  }
  return ir::concatenate(sizes, 0);
}

}  // namespace

wootz_status wootz_unary(wootz_unary_op op, wootz_value* x, wootz_value** y) {
  static constexpr std::array kFunctions = {kNegate, kAbs, kSign, kSqrt, kExp,   kExpm1, kLog,   kLog1p,
                                            kErf,    kSin, kCos,  kAtan, kFloor, kCeil,  kRound, kNot};
  static_assert(kFunctions.size() == WOOTZ_SOFTMAX);
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const auto index = choice<size_t>(op, WOOTZ_STOP_GRADIENT, "op");
    if (op == WOOTZ_STOP_GRADIENT) return call(ir::kStopGradient, operand);
    if (op == WOOTZ_SOFTMAX || op == WOOTZ_LOG_SOFTMAX) {
      operand.require_floats(1, nn::kMaxRank, "[..., classes]");
      return nn::softmax(operand, op == WOOTZ_LOG_SOFTMAX);
    }
    operand.require_dtype(info(kFunctions[index]).accepts);
    return compute(kFunctions[index], operand);
  });
}

wootz_status wootz_binary(wootz_binary_op op, wootz_value* a, wootz_value* b, wootz_value** y) {
  static constexpr std::array kFunctions = {kAdd,       kSubtract, kMultiply,  kDivide,   kPow,
                                            kMaximum,   kMinimum,  kEqual,     kNotEqual, kLess,
                                            kLessEqual, kLess,     kLessEqual, kAnd,      kOr};
  static_assert(kFunctions.size() == WOOTZ_MATMUL);
  return build_on(__func__, a, "a", y, [&](const Argument& left) {
    const auto index = choice<size_t>(op, WOOTZ_MATMUL, "op");
    const Argument right = argument(*a->graph, b, "b");
    if (op == WOOTZ_MATMUL) return checked_matmul(left, right);
    right.require_dtype_of(left);
    left.require_dtype(info(kFunctions[index]).accepts);
    const bool swaps = op == WOOTZ_GREATER || op == WOOTZ_GREATER_EQUAL;
    const Term result = compute(kFunctions[index], swaps ? Terms{right, left} : Terms{left, right});
    require(fits(left.network(), result), left, " and ", right, " do not broadcast", kBroadcastRule);
    return result;
  });
}

wootz_status wootz_activate(wootz_activation activation, wootz_value* x, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    operand.require_dtype(DType::kFloat32);
    return activate(to_activation(activation, "activation"), operand);
  });
}

wootz_status wootz_where(wootz_value* condition, wootz_value* a, wootz_value* b, wootz_value** y) {
  return build_on(__func__, condition, "condition", y, [&](const Argument& test) {
    const Argument if_true = argument(*condition->graph, a, "a");
    const Argument if_false = argument(*condition->graph, b, "b");
    test.require_dtype(DType::kBool);
    if_false.require_dtype_of(if_true);
    const Term result = ir::select(test, if_true, if_false);
    require(fits(test.network(), result), test, ", ", if_true, " and ", if_false, " do not broadcast",
            kBroadcastRule);
    return result;
  });
}

wootz_status wootz_cast(wootz_value* x, wootz_dtype dtype, wootz_value** y) {
  return build_on(__func__, x, "x", y,
                  [&](const Argument& operand) { return cast(operand, to_dtype(dtype, "dtype")); });
}

wootz_status wootz_einsum(const char* equation, wootz_value* a, wootz_value* b, wootz_value** y) {
  return build_on(__func__, a, "a", y, [&](const Argument& first) {
    std::string letters = to_text(equation, "equation");
    std::erase(letters, ' ');
    const std::string_view terms = std::string_view(letters).substr(0, letters.find("->"));
    const auto is_label = [](char c) {
      return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || c == '.' || c == ',';
    };
    require(terms.size() < letters.size() && std::ranges::all_of(terms, is_label), "'equation' is '", letters,
            "', but must be letters and an arrow, as in 'bij,bjk->bik'");
    require(std::ranges::count(terms, ',') == (b != nullptr ? 1 : 0), "'equation' is '", letters,
            "', but must have one term for 'a', and a second only if there is a 'b'");
    first.require_dtype(DType::kFloat32);
    Terms operands = first;
    if (const std::optional<Argument> second = optional_argument(*a->graph, b, "b")) {
      second->require_dtype(DType::kFloat32);
      operands.push_back(*second);
    }
    return nn::einsum(letters, operands);
  });
}

wootz_status wootz_reduce(wootz_reduction reduction, wootz_value* x, wootz_dims axes, bool keep_axes,
                          wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const auto index = choice<size_t>(reduction, WOOTZ_MIN, "reduction");
    const Dims chosen = distinct_axes(operand, axes, "axes");
    const Term over = chosen.empty() ? axes_of(operand, 0, 0) : operand.indices(chosen);
    if (reduction == WOOTZ_MEAN) {
      operand.require_dtype(DType::kFloat32);
      return nn::mean(operand, over, keep_axes);
    }
    operand.require_dtype(is_number);
    return reduce(std::array{kAdd, kAdd, kMaximum, kMinimum}[index], operand, over, keep_axes);
  });
}

wootz_status wootz_argmax(wootz_value* x, int axis, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    operand.require_dtype(is_number);
    return call(ir::kArgExtreme, {operand, operand.index(operand.axis(axis))},
                {{"function", kMaximum}, {"dtype", DType::kInt64}});
  });
}

wootz_status wootz_cumsum(wootz_value* x, int axis, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    operand.require_dtype(is_number);
    return call(ir::kScan, {operand, operand.index(operand.axis(axis))},
                {{"function", kAdd}, {"exclusive", false}, {"reverse", false}});
  });
}

wootz_status wootz_reshape(wootz_value* x, wootz_dims shape, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const Dims sizes = to_dims(shape, "shape");
    require(std::ranges::count(sizes, WOOTZ_ANY) <= 1, "'shape' is ", sizes,
            ", but only one size may be -1 (any); -2 (keep) keeps the size of an axis");
    const Term result = call(ir::kReshape, {operand, with_kept_sizes(operand, sizes, 0)});
    require(fits(operand.network(), result), operand, " does not have as many elements as the 'shape' ",
            sizes,
            std::ranges::count(operand.shape(), nn::kAny) > 0 ? ", for every size that it may have" : "");
    return result;
  });
}

wootz_status wootz_transpose(wootz_value* x, wootz_dims order, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const Dims axes = distinct_axes(operand, order, "order");
    require(axes.rank() == operand.rank(), "'order' is ", axes, ", but must name each axis of ", operand);
    return call(ir::kTranspose, {operand, operand.indices(axes)});
  });
}

wootz_status wootz_broadcast(wootz_value* x, wootz_dims shape, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const Dims given_sizes = to_dims(shape, "shape");
    Dims sizes = given_sizes;
    std::ranges::replace(sizes, int64_t{WOOTZ_ANY}, int64_t{WOOTZ_KEEP});
    const Term result =
        call(ir::kBroadcastTo, {operand, with_kept_sizes(operand, sizes, sizes.rank() - operand.rank())});
    require(fits(operand.network(), result), operand, " does not broadcast to the 'shape' ", given_sizes,
            ": from the last axis on, each of its sizes must be the new one, or 1");
    return result;
  });
}

wootz_status wootz_concat(wootz_value* const* parts, size_t count, int axis, wootz_value** y) {
  return guarded(__func__, [&] {
    wootz_value*& place = out(y, "y");
    wootz_graph& graph = graph_of(parts, count, "parts");
    build(graph, {&place, 1}, [&] {
      const Argument first = argument(graph, parts[0], "parts[0]");
      const int64_t along = first.axis(axis);
      const auto across = [&](Shape shape) {
        if (along < shape.rank()) shape[along] = 0;
        return shape;
      };
      Terms operands;
      for (size_t i = 0; i < count; ++i) {
        const Argument part = argument(graph, parts[i], text("parts[", i, "]"));
        part.require_dtype_of(first);
        require(across(part.shape()) == across(first.shape()), first, " and ", part,
                " may differ only on axis ", along);
        operands.push_back(part);
      }
      return Terms(ir::concatenate(operands, along));
    });
  });
}

wootz_status wootz_slice(wootz_value* x, int axis, int64_t start, int64_t stop, int64_t step,
                         wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    require(step != 0, "'step' must not be 0");
    return nn::slice(operand, operand.axis(axis), start, stop, step);
  });
}

wootz_status wootz_pad(wootz_value* x, wootz_dims before, wootz_dims after, double fill, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& operand) {
    const auto column = [&](const wootz_dims& given_margins, const char* name) {
      const Dims margins = to_dims(given_margins, name);
      require(margins.rank() == operand.rank() &&
                  std::ranges::all_of(margins, [](int64_t margin) { return margin >= 0; }),
              "'", name, "' is ", margins, ", but must have a number from 0 up for each axis of ", operand);
      return expand_dims(operand.indices(margins), 1);
    };
    require(holds_exactly(operand.dtype(), fill), "'fill' is ", fill, ", which is no value of the type of ",
            operand);
    return call(ir::kPad, {operand, operand.like(fill),
                           ir::concatenate({column(before, "before"), column(after, "after")}, 1)});
  });
}

wootz_status wootz_gather(wootz_value* x, wootz_value* ids, int axis, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& table) {
    const Argument picks = argument(*x->graph, ids, "ids");
    picks.require_dtype(is_index);
    return nn::gather(table, picks, table.axis(axis));
  });
}

wootz_status wootz_one_hot(wootz_value* ids, int64_t classes, wootz_value** y) {
  constexpr int64_t kMaxClasses = 1 << 24;  // Each program holds a list of them.
  return build_on(__func__, ids, "ids", y, [&](const Argument& picks) {
    picks.require_dtype(is_index);
    require(0 < classes && classes <= kMaxClasses, "'classes' is ", classes, ", but must be in [1, 2^24]");
    const Term on = {picks.builder, picks.builder->scalar(DType::kFloat32, 1)};
    return call(ir::kOneHot, {picks, on, on.like(0), on.index(classes)}, {{"axis", -1}});
  });
}

wootz_status wootz_resize(wootz_value* images, int64_t height, int64_t width,
                          wootz_interpolation interpolation, wootz_value** y) {
  constexpr int64_t kMaxSide = 1 << 16;  // Each program holds the sources of each row and column.
  return build_on(__func__, images, "images", y, [&](const Argument& operand) {
    operand.require_floats(4, 4, "[batch, height, width, channels]");
    require(std::min(height, width) > 0 && std::max(height, width) <= kMaxSide, "'height' and 'width' are ",
            height, " and ", width, ", but must be in [1, 2^16]");
    return call(ir::kResize, {operand, operand.indices({height, width})},
                {{"interpolation", choice<ir::Interpolation>(interpolation, WOOTZ_BILINEAR, "interpolation")},
                 {"alignment", ir::Alignment::kCentres}});
  });
}

wootz_status wootz_random(wootz_distribution distribution, wootz_value* like, wootz_value** y) {
  return build_on(__func__, like, "like", y, [&](const Argument& operand) {
    const bool is_normal = choice<bool>(distribution, WOOTZ_NORMAL, "distribution");
    return (is_normal ? nn::random_normal : nn::random_uniform)(operand.network().fresh_seed(),
                                                                shape_of(operand));
  });
}

wootz_status wootz_gradients(wootz_value* y, wootz_value* const* xs, size_t count, wootz_value** gradients) {
  return guarded(__func__, [&] {
    const std::span<wootz_value*> places = out(gradients, count, "gradients");
    wootz_graph& graph = graph_of(y, "y");
    build(graph, places, [&] {
      argument(graph, y, "y").require_dtype(DType::kFloat32);
      const Terms inputs = terms(graph, xs, count, "xs");
      for (size_t i = 0; i < count; ++i)
        argument(graph, xs[i], text("xs[", i, "]")).require_dtype(DType::kFloat32);
      ir::Builder& builder = graph.network.builder();
      Terms results;
      for (const auto& found :
           differentiate(builder, {y->term.value}, {filled_like(y->term, 1).value}, inputs.values()))
        results.push_back(found ? Term{&builder, *found} : filled_like(inputs[results.size()], 0));
      return results;
    });
  });
}
