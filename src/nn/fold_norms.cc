#include <map>

#include "ir/ops/broadcasting.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/shape_arithmetic.h"
#include "ir/splice.h"
#include "nn/inference.h"
#include "nn/steady_values.h"

namespace wootz::nn {
namespace {

using enum ir::Function;
using ir::Term;

// Scaled weights are a second copy. Large ones come with few results, whose scaling costs next to nothing.
constexpr int64_t kMostScaledCount = 256 << 10;

// A product of x by steady weights, times `scale`, plus `shift`.
struct Affine {
  ir::Node product;  // On values of the new graph.
  Shape weights;
  bool is_half;
  std::optional<Term> scale = {}, shift = {};

  bool is_depthwise() const {
    return product.is(ir::kConvolve) && ir::ConvolutionOptions::of(product.attributes).depthwise;
  }
  Shape channels() const { return weights.slice(weights.rank() - (is_depthwise() ? 2 : 1), weights.rank()); }

  // Whether an operand of this shape has a number for each channel, or one for all, and adds no axes.
  bool takes(const Shape& shape) const {
    return shape.rank() <= weights.rank() &&
           (shape.count() == 1 || (shape.count() == channels().count() && shape.back() == shape.count()));
  }

  void follow_with(ir::Function function, Term operand) {
    if (function == kAdd || function == kSubtract) {
      shift = compute(function, {shift.value_or(operand.like(0)), operand});
      return;
    }
    scale = compute(function, {scale.value_or(operand.like(1)), operand});
    if (shift) shift = compute(function, {*shift, operand});
  }

  Term spell(ir::Builder& builder, Term factor) const {
    const Term x = {&builder, product.operands[0]};
    Term kernel = {&builder, product.operands[1]};
    const bool scales_weights = weights.count() <= kMostScaledCount && !is_half;
    builder.set_source(product.source);
    if (scales_weights) {
      const Term flat = call(ir::kBroadcastTo, {reshape(factor, {-1}), x.indices({channels().count()})});
      kernel = kernel * reshape(flat, channels());
    }
    const Term y = call(*product.op, {x, kernel}, product.attributes);
    const Term scaled = scales_weights ? y : y * factor;
    return shift ? scaled + *shift : scaled;
  }
};

class Folder {
 public:
  Folder(const Function& function, const std::vector<Shape>& weights, const Precision& precision)
      : graph_(*function.graph),
        precision_(precision),
        steady_(function, weights),
        uses_(ir::count_uses(graph_)) {}

  // Each step of a chain is spelled anew from its product; all but the last are then dead.
  std::optional<ir::Values> operator()(ir::Builder& builder, int id, const ir::Node& node) {
    const ir::Values& operands = graph_.node(id).operands;
    if (is_product(node, operands))
      chains_.emplace(id, Affine{node, steady_.shape(operands[1]), precision_.is_half(node.source)});
    const std::optional<ir::Function> function = function_of(node);
    if (!function) return std::nullopt;
    const bool commutes = function == kAdd || function == kMultiply;
    const int side = commutes && node.is(ir::kApply) && steady_.contains(operands[0]) ? 1 : 0;
    const auto found = chains_.find(operands[side].node);
    const ir::Value other = operands[1 - side];
    if (found == chains_.end() || uses_[operands[side]] != 1 || !steady_.contains(other) ||
        !found->second.takes(steady_.shape(other))) {
      return std::nullopt;
    }
    Affine& chain = chains_.emplace(id, found->second).first->second;
    chain.follow_with(*function, {&builder, node.operands[1 - side]});
    if (!chain.scale) return std::nullopt;
    return ir::Values{chain.spell(builder, *chain.scale).value};
  }

 private:
  bool is_product(const ir::Node& node, const ir::Values& operands) const {
    if (!node.is(ir::kConvolve) && !node.is(ir::kMatmul)) return false;
    if (!steady_.contains(operands[1]) || steady_.shape(operands[1]).count() == 0) return false;
    const int64_t rank = steady_.shape(operands[1]).rank();
    return node.is(ir::kConvolve) ? rank == 4 : rank == 2 && !node.attributes.get<bool>("transpose_b");
  }

  static std::optional<ir::Function> function_of(const ir::Node& node) {
    if (node.is(ir::kAddAlongLastAxis)) return kAdd;
    if (!node.is(ir::kApply)) return std::nullopt;
    const auto function = node.attributes.get<ir::Function>("function");
    const bool is_affine =
        function == kAdd || function == kSubtract || function == kMultiply || function == kDivide;
    return is_affine ? std::optional(function) : std::nullopt;
  }

  const ir::Graph& graph_;
  const Precision& precision_;
  const SteadyValues steady_;
  const ir::ValueMap<int> uses_;
  std::map<int, Affine> chains_;  // By their last node so far.
};

}  // namespace

Function fold_norms(Function function, const std::vector<Shape>& weights, const Precision& precision) {
  Folder folder(function, weights, precision);
  const auto rule = [&](ir::Builder& builder, int id, const ir::Node& node) {
    return folder(builder, id, node);
  };
  function.graph = std::make_shared<const ir::Graph>(ir::transform(*function.graph, rule));
  return function;
}

}  // namespace wootz::nn
