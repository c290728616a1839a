#include "formats/onnx/read/fact.h"

#include "base/error.h"
#include "ir/builder.h"
#include "ir/ops/convolution.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/pooling.h"
#include "ir/ops/random.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/ops/slicing.h"
#include "ir/ops/softmax.h"

namespace wootz::formats::onnx::reading {
namespace {

bool is_one_of(const ir::Node& node, std::initializer_list<const ir::Op*> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

void expect(bool condition) { require(condition, "the shape is not known"); }

// Sizes, any of which may be kAny.
int64_t as_size(int64_t number) { return 0 <= number && number <= kMaxCount ? number : kAny; }
int64_t sum(int64_t a, int64_t b) { return a == kAny || b == kAny ? kAny : as_size(a + b); }

int64_t product(const Shape& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size == kAny || __builtin_mul_overflow(count, size, &count)) return kAny;
  }
  return as_size(count);
}

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (int64_t i = 0; i < b.rank(); ++i) {
    int64_t& size = a[a.rank() - b.rank() + i];
    if (size == 1 || (size == kAny && b[i] != 1)) size = b[i];
  }
  return a;
}

// The shape rules of the ops that ONNX is spelled in. They throw for what they cannot tell.
class Inference {
 public:
  Inference(const ir::Node& node, const std::vector<const Fact*>& operands) : node_(node), facts_(operands) {}

  Shape result_shape(int index) const {
    using namespace ir;
    using namespace ir::recurrent;
    if (node_.is(kConstant)) return node_.attributes.get<Tensor>("value").shape();
    if (node_.is(kApply)) return elementwise();
    if (is_one_of(node_, {&kRectify, &kSoftmax, &kScan, &kReverse, &kSameShape})) return shape(0);
    if (node_.is(kRankWithin)) return facts_[0]->shape.value_or(Shape(integer("lowest"), kAny));
    if (node_.is(kShapeOf)) return {facts_[0]->shape ? shape(0).rank() : kAny};
    if (node_.is(kBroadcastShapes)) return {std::max(numbers(0).rank(), numbers(1).rank())};
    if (node_.is(kRange)) return range();
    if (is_one_of(node_, {&kBroadcastTo, &kConvolveToInput, &kRandomUniform})) return sizes(last());
    if (node_.is(kReshape)) return reshaped();
    if (node_.is(kExpandDims)) return expanded();
    if (node_.is(kSqueeze)) return squeezed();
    if (node_.is(kTranspose)) return transposed();
    if (node_.is(kTile)) return tiled();
    if (is_one_of(node_, {&kPad, &kMirrorPad})) return padded();
    if (node_.is(kConcat)) return concatenated();
    if (node_.is(kStridedSlice)) return sliced();
    if (node_.is(kSplit)) return part(index);
    if (node_.is(kGather)) return gathered();
    if (node_.is(kGatherAt)) return without_last(shape(1)) + tail(shape(0), last_size(1));
    if (node_.is(kSegmentSum)) return sizes(2) + tail(shape(0), shape(1).rank());
    if (node_.is(kTopK)) return without_last(shape(0)) + sizes(1);
    if (is_one_of(node_, {&kReduce, &kMean, &kVariance})) return reduced(integer("keep_dims") != 0);
    if (node_.is(kArgExtreme)) return reduced(false);
    if (node_.is(kMatmul)) return multiplied();
    if (node_.is(kEinsum)) return contracted();
    if (node_.is(kConvolve)) return convolved();
    if (node_.is(kPool)) return windows(node_.attributes.get<Dims>("sizes"), {1, 1}) + Shape{last_size(0)};
    if (node_.is(kResize)) return Shape{shape(0).at(0)} + sizes(1) + Shape{last_size(0)};
    expect(node_.is(kRecurrent) && index != kReserve);
    const Shape steps = index == kOutput && integer("sequences") != 0 ? Shape{shape(kX).at(1)} : Shape{};
    return Shape{shape(kX).at(0)} + steps + Shape{shape(kRecurrentKernel).at(0)};
  }

  // Of a small result.
  std::optional<Tensor> result_elements(int index) const {
    using namespace ir;
    if (node_.is(kConstant)) return node_.attributes.get<Tensor>("value");
    if (node_.is(kShapeOf)) return as_elements(shape(0));
    if (node_.is(kBroadcastShapes)) return as_elements(broadcast(sizes(0), sizes(1)));
    // An op that only moves elements moves kUnknown as well as any.
    const int moved = node_.is(kConcat) ? last() : moves_first() ? 1 : 0;
    std::vector<Tensor> operands;
    for (const Fact* fact : facts_) {
      if (!fact->elements || (std::ssize(operands) >= moved && !fact->is_constant())) return std::nullopt;
      operands.push_back(*fact->elements);
    }
    return evaluate(node_, operands).at(index);
  }

  bool rearranges_stored(const Shape& result) const {
    return moves_first() && facts_[0]->is_stored && product(result) != kAny &&
           product(result) <= product(shape(0)) &&
           std::all_of(facts_.begin() + 1, facts_.end(),
                       [](const Fact* fact) { return fact->is_constant(); });
  }

 private:
  bool moves_first() const {
    using namespace ir;
    return is_one_of(node_, {&kReshape, &kExpandDims, &kSqueeze, &kTranspose, &kStridedSlice, &kSplit,
                             &kGather, &kReverse});
  }

  int last() const { return static_cast<int>(facts_.size()) - 1; }
  int64_t integer(std::string_view attribute) const { return node_.attributes.get<int64_t>(attribute); }
  const Shape& shape(int operand) const { return facts_[operand]->shape.value(); }
  int64_t last_size(int operand) const { return shape(operand).at(shape(operand).size() - 1); }

  // An operand's elements. Of `numbers` some may be kUnknown, and of `sizes` kAny.
  Dims numbers(int operand) const {
    if (facts_[operand]->elements) return facts_[operand]->elements->indices();
    expect(is_small(shape(operand)));
    return Dims(product(shape(operand)), kUnknown);
  }
  Dims sizes(int operand) const {
    Dims all = numbers(operand);
    std::ranges::transform(all, all.begin(), as_size);
    return all;
  }
  int64_t axis(int operand, int64_t rank) const { return normalize_axis(numbers(operand).at(0), rank); }

  static Tensor as_elements(Shape sizes) {
    std::ranges::replace(sizes, kAny, kUnknown);
    return Tensor::of<int64_t>({sizes.rank()}, sizes);
  }
  static Shape tail(const Shape& shape, int64_t first) {
    expect(0 <= first && first <= shape.rank());
    return shape.slice(first, shape.rank());
  }
  static Shape without_last(const Shape& shape, int64_t count = 1) {
    expect(count <= shape.rank());
    return shape.slice(0, shape.rank() - count);
  }

  Shape elementwise() const {
    Shape result;
    for (int i = 0; i <= last(); ++i) result = broadcast(result, shape(i));
    return result;
  }

  Shape range() const {
    const auto is_plain = [](const Fact* bound) {
      return bound->is_constant() && is_index(bound->elements->dtype()) && bound->elements->count() == 1 &&
             std::abs(bound->elements->number(0)) < static_cast<double>(kMaxCount);
    };
    if (!std::ranges::all_of(facts_, is_plain) || numbers(2)[0] == 0) return {kAny};
    return {as_size(divide_up(std::abs(numbers(1)[0] - numbers(0)[0]), std::abs(numbers(2)[0])))};
  }

  Shape reshaped() const {
    Shape result = sizes(1);
    const Dims given = numbers(1);
    const auto open = std::ranges::find(given, -1) - given.begin();
    if (open == given.rank() || !facts_[0]->is_fixed()) return result;
    result[open] = 1;
    const int64_t whole = product(shape(0)), rest = product(result);
    result[open] = whole > 0 && rest > 0 ? whole / rest : kAny;
    return result;
  }

  Shape expanded() const {
    Shape result = shape(0);
    result.insert(result.begin() + axis(1, result.rank() + 1), 1);
    return result;
  }

  Shape squeezed() const {
    if (!numbers(1).empty()) return reduced(false);
    expect(facts_[0]->is_fixed());
    Shape result = shape(0);
    std::erase(result, 1);
    return result;
  }

  Shape reduced(bool keeps_axes) const {
    constexpr int64_t kDropped = -2;
    Shape result = shape(0);
    const Dims axes = numbers(1);
    if (!facts_[1]->is_constant()) return tail(Shape(result.size(), kAny), keeps_axes ? 0 : axes.rank());
    for (const int64_t given : axes) result[normalize_axis(given, result.rank())] = keeps_axes ? 1 : kDropped;
    std::erase(result, kDropped);
    return result;
  }

  Shape transposed() const {
    Shape result = numbers(1);
    for (int64_t& size : result) size = facts_[0]->shape ? shape(0).at(size) : kAny;
    return result;
  }

  Shape tiled() const {
    Shape result = shape(0);
    const Dims multiples = sizes(1);
    for (int64_t i = 0; i < result.rank(); ++i) result[i] = product({result[i], multiples.at(i)});
    return result;
  }

  Shape padded() const {
    Shape result = shape(0);
    const Dims paddings = sizes(last());
    for (int64_t i = 0; i < result.rank(); ++i)
      result[i] = sum(result[i], sum(paddings.at(2 * i), paddings.at(2 * i + 1)));
    return result;
  }

  Shape concatenated() const {
    Shape result = shape(0);
    const int64_t along = axis(last(), result.rank());
    for (int i = 1; i < last(); ++i) {
      const Shape other = facts_[i]->shape.value_or(Shape(result.size(), kAny));
      for (int64_t at = 0; at < result.rank(); ++at)
        result[at] = at == along ? sum(result[at], other.at(at)) : std::max(result[at], other.at(at));
    }
    return result;
  }

  // The rules use no masks.
  Shape sliced() const {
    Shape result = shape(0);
    const Dims begin = numbers(1), end = numbers(2), steps = numbers(3);
    for (int64_t i = 0; i < steps.rank(); ++i) {
      int64_t& size = result.at(i);
      if (size == kAny || begin.at(i) == kUnknown || end.at(i) == kUnknown || steps[i] == kUnknown ||
          steps[i] == 0) {
        size = kAny;
        continue;
      }
      const int64_t step = std::clamp(steps[i], -kMaxCount, kMaxCount);
      const int64_t lowest = step > 0 ? 0 : -1;
      const auto place = [&](int64_t at) {
        return std::clamp(at < 0 ? at + size : at, lowest, size + lowest);
      };
      const int64_t distance = (place(end[i]) - place(begin[i])) * (step > 0 ? 1 : -1);
      size = divide_up(std::max<int64_t>(distance, 0), std::abs(step));
    }
    return result;
  }

  Shape part(int index) const {
    Shape result = shape(0);
    int64_t& size = result[axis(2, result.rank())];
    size = !numbers(1).empty() ? sizes(1).at(index) : size == kAny ? kAny : size / integer("parts");
    return result;
  }

  Shape gathered() const {
    const int64_t along = axis(2, shape(0).rank());
    return shape(0).slice(0, along) + tail(shape(1), integer("batch_dims")) + tail(shape(0), along + 1);
  }

  Shape multiplied() const {
    const Shape batch = broadcast(without_last(shape(0), 2), without_last(shape(1), 2));
    return batch +
           Shape{shape(0).end()[integer("transpose_a") - 2], shape(1).end()[-1 - integer("transpose_b")]};
  }

  Shape contracted() const {
    std::string equation = node_.attributes.get<std::string>("equation");
    equation.replace(equation.find("->"), 2, ",");
    std::map<char, Shape> named;  // The dots name several axes.
    std::istringstream terms(equation);
    for (int operand = 0;; ++operand) {
      std::string term;
      std::getline(terms, term, ',');
      if (const size_t dots = term.find("..."); dots != std::string::npos) term.erase(dots, 2);
      Shape rest = operand <= last() ? shape(operand) : Shape{};
      if (operand > last()) {
        for (const char label : term) rest = rest + named.at(label);
        return rest;
      }
      const int64_t dotted = rest.rank() + 1 - std::ssize(term);
      for (const char label : term) {
        const Shape after = tail(rest, label == '.' ? dotted : 1);
        named[label] = broadcast(named[label], without_last(rest, after.rank()));
        rest = after;
      }
    }
  }

  Shape convolved() const {
    const Shape& filter = shape(1);
    return windows(without_last(filter, 2), node_.attributes.get<Dims>("dilations")) + Shape{last_size(1)};
  }

  // The batch, the height and the width of what a window that slides over the images gives.
  Shape windows(const Dims& taps, const Dims& dilations) const {
    const Dims& paddings = node_.attributes.get<Dims>("paddings");
    Shape result = without_last(shape(0));
    for (int64_t i = 0; i < 2; ++i) {
      const int64_t stride = node_.attributes.get<Dims>("strides")[i];
      const int64_t reach = sum(product({as_size(taps.at(i) - 1), dilations[i]}), 1);
      int64_t& size = result.at(1 + i);
      if (size == kAny || reach == kAny) {
        size = kAny;
      } else if (paddings.empty()) {
        size = divide_up(size, stride);
      } else {
        size = as_size((size + paddings[2 * i] + paddings[2 * i + 1] - reach + stride) / stride);
      }
    }
    return result;
  }

  const ir::Node& node_;
  const std::vector<const Fact*>& facts_;
};

}  // namespace

bool is_small(const Shape& shape) {
  const auto fits = [](int64_t size) { return size != kAny && size <= kSmallCount; };
  return std::ranges::all_of(shape, fits) && fits(product(shape));
}

bool Fact::is_constant() const {
  return elements && (elements->dtype() != DType::kInt64 ||
                      std::ranges::count(elements->values<int64_t>(), kUnknown) == 0);
}

Fact infer(const ir::Node& node, int index, const std::vector<const Fact*>& operands) {
  const Inference inference(node, operands);
  Fact fact;
  try {
    Shape shape = inference.result_shape(index);
    if (shape.rank() > kHighestRank) return fact;
    fact.shape = shape;
    fact.is_stored = inference.rearranges_stored(shape);
    if (!is_small(shape)) return fact;
    if (node.results[index].dtype == DType::kInt64)
      fact.elements = Tensor::of(shape, std::vector(shape.count(), kUnknown));
    if (std::optional<Tensor> elements = inference.result_elements(index))
      fact.elements = std::move(elements);
  } catch (const std::exception&) {
    fact.is_stored = false;  // If the node is at fault, a run meets the same error, and reports it.
  }
  return fact;
}

std::vector<Tensor> evaluate(const ir::Node& node, const std::vector<Tensor>& operands) {
  ir::Builder fixed(ir::Graph::Kind::kFixed);
  fixed.set_source(node.source);
  ir::Values constants;
  for (const Tensor& operand : operands) constants.push_back(fixed.constant(operand));
  std::vector<Tensor> results;
  for (const ir::Value result : fixed.add_all(*node.op, constants, node.attributes))
    results.push_back(fixed.evaluate(result));
  return results;
}

}  // namespace wootz::formats::onnx::reading
