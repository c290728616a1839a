#include "formats/op_table.h"

#include <algorithm>

#include "formats/schema.h"
#include "ir/ops/blocks.h"
#include "ir/ops/broadcasting.h"
#include "ir/ops/control.h"
#include "ir/ops/convolution.h"
#include "ir/ops/custom.h"
#include "ir/ops/diagonals.h"
#include "ir/ops/einsum.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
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
#include "ir/ops/training.h"
#include "nn/optimizer.h"

namespace wootz::formats {
namespace {

using namespace ir;
using Kind = AttributeRule::Kind;
using Rules = std::vector<AttributeRule>;

// A node's results, a custom op's "dtypes" and a packed list hold types by number.
static_assert(DType::kFloat32 == DType{0} && DType::kInt32 == DType{1} && DType::kInt64 == DType{2} &&
              DType::kBool == DType{3} && DType::kUint64 == DType{4} && DType::kList == DType{5});

void add_enumerations(Vocabulary& all) {
  using Method = nn::Optimizer::Method;
  using Schedule = nn::Optimizer::Schedule;
  all.element_types = {"element type",
                       {{"float32", DType::kFloat32},
                        {"int32", DType::kInt32},
                        {"int64", DType::kInt64},
                        {"bool", DType::kBool},
                        {"uint64", DType::kUint64}}};
  all.value_types = {"value type", all.element_types.enumerators};
  all.value_types.enumerators.emplace_back("list", DType::kList);
  all.functions.title = "function";
  for (int i = 0; i < kFunctionCount; ++i)
    all.functions.enumerators.emplace_back(info(static_cast<Function>(i)).name, i);
  all.activations.title = "activation";
  for (const char* name : {"linear", "tanh", "sigmoid", "relu", "relu6", "leaky_relu", "hard_sigmoid", "elu",
                           "selu", "softsign", "softplus", "exponential", "silu", "gelu", "mish"}) {
    all.activations.enumerators.emplace_back(name, find_activation(name).value());
  }
  all.cells.title = "cell";
  for (const char* name : {"simple", "gru", "gru_reset_before", "lstm"})
    all.cells.enumerators.emplace_back(name, find_cell(name).value());
  all.poolings = {"pooling", {{"maximum", Pooling::kMaximum}, {"average", Pooling::kAverage}}};
  all.interpolations = {"interpolation",
                        {{"nearest", Interpolation::kNearest}, {"bilinear", Interpolation::kBilinear}}};
  all.alignments = {
      "alignment",
      {{"origin", Alignment::kOrigin}, {"corners", Alignment::kCorners}, {"centres", Alignment::kCentres}}};
  all.methods = {"method",
                 {{"sgd", Method::kSgd},
                  {"adam", Method::kAdam},
                  {"adamw", Method::kAdamW},
                  {"rmsprop", Method::kRmsProp}}};
  all.schedules = {"schedule",
                   {{"constant", Schedule::kConstant},
                    {"exponential", Schedule::kExponential},
                    {"staircase", Schedule::kStaircase},
                    {"linear", Schedule::kLinear},
                    {"cosine", Schedule::kCosine}}};
}

AttributeRule flag(std::string_view name) { return {name, Kind::kInteger, 0, 1}; }

AttributeRule one_of(std::string_view name, const Enumeration& enumeration) {
  return {.name = name, .kind = Kind::kEnumerator, .enumeration = &enumeration};
}

AttributeRule optional(AttributeRule rule) {
  rule.is_optional = true;
  return rule;
}

void add_ops(Vocabulary& all) {
  const auto add = [&](std::initializer_list<const Op*> ops, const Rules& rules = {}, bool on_lists = false) {
    for (const Op* op : ops) all.ops.push_back({op, rules, on_lists});
  };
  const AttributeRule dtype = one_of("dtype", all.element_types);
  const AttributeRule function = one_of("function", all.functions);
  const AttributeRule activation = one_of("activation", all.activations);
  const AttributeRule pooling = one_of("pooling", all.poolings);
  const AttributeRule equation = {"equation", Kind::kText};
  const AttributeRule sizes = {"sizes", Kind::kIntegers, 1, INT32_MAX, {2}};
  const AttributeRule strides = {"strides", Kind::kIntegers, 1, INT32_MAX, {2}};
  const AttributeRule paddings = {"paddings", Kind::kIntegers, 0, INT32_MAX, {0, 4}};

  add({&kInput}, {one_of("dtype", all.value_types)});
  add({&kConstant}, {{"value", Kind::kTensor}});
  add({&kCustom},
      {{"name", Kind::kText}, {"dtypes", Kind::kIntegers, 0, 4}, optional({"gradient", Kind::kGraph})});
  add({&kByPhase, &kAdjust, &kStopGradient});

  add({&kApply}, {function, optional(dtype)});
  add({&kRectify}, {activation});
  add({&kCompareAnyShapes}, {function});
  add({&kAddAlongLastAxis, &kSelectRows, &kCrossEntropy, &kRandomKey, &kRandomUniform});
  add({&kSoftmax}, {flag("log")});

  add({&kShapeOf}, {dtype});
  add({&kRange, &kBroadcastShapes, &kBroadcastAxes, &kSameShape});
  add({&kRankWithin}, {{"lowest"}, {"highest"}});
  add({&kCheck}, {{"message", Kind::kText}});

  add({&kReshape, &kExpandDims, &kSqueeze, &kTranspose, &kReverse, &kBroadcastTo, &kTile, &kPad, &kConcat});
  add({&kSlice, &kBand, &kDiagonal, &kWithDiagonal, &kSpaceToBatch, &kBatchToSpace});
  add({&kStridedSlice, &kStridedUnslice},
      {{"begin_mask"}, {"end_mask"}, {"ellipsis_mask"}, {"new_axis_mask"}, {"shrink_axis_mask"}});
  add({&kSplit}, {{"parts", Kind::kInteger, 1, 1 << 16}});
  add({&kSpaceToDepth, &kDepthToSpace}, {{"block", Kind::kInteger, 1, INT32_MAX}});
  add({&kMirrorPad, &kMirrorPadGradient}, {flag("repeats_edge")});

  add({&kGather, &kGatherGradient}, {{"batch_dims"}});
  add({&kOneHot}, {{"axis"}});
  add({&kSegmentSum, &kGatherAt, &kScatterAt, &kStitch, &kTopK, &kSumTo, &kUnreduce});
  add({&kReduce}, {function, flag("keep_dims")});
  add({&kMean, &kVariance}, {flag("keep_dims")});
  add({&kArgExtreme}, {function, dtype});
  add({&kScan}, {function, flag("exclusive"), flag("reverse")});

  add({&kMatmul}, {flag("transpose_a"), flag("transpose_b")});
  add({&kEinsum}, {equation});
  add({&kEinsumGradient}, {equation, {"operand", Kind::kInteger, 0, 1}});
  add({&kConvolve, &kConvolveToInput, &kConvolveToFilter},
      {strides, {"dilations", Kind::kIntegers, 1, INT32_MAX, {2}}, paddings, flag("depthwise")});
  add({&kPool, &kMaxPoolGradient, &kMaxPoolTangent, &kAveragePoolGradient},
      {pooling, sizes, strides, paddings});
  add({&kResize, &kResizeGradient},
      {one_of("interpolation", all.interpolations), one_of("alignment", all.alignments)});
  add({&kRecurrent, &kRecurrentGradient},
      {one_of("cell", all.cells), activation, one_of("gate_activation", all.activations), flag("reverse"),
       flag("sequences"), flag("zero_masked"), flag("keep_reserve")});

  constexpr bool kOnLists = true;
  add({&kLoop}, {{"condition", Kind::kGraph}, {"body", Kind::kGraph}}, kOnLists);
  add({&kBranch}, {{"then", Kind::kGraph}, {"else", Kind::kGraph}}, kOnLists);
  add({&kNewList, &kGetItem, &kPop}, {dtype}, kOnLists);
  add({&kStack}, {dtype, {"length"}}, kOnLists);
  add({&kSetItem}, {flag("grows")}, kOnLists);
  add({&kUnstack, &kPush, &kResizeList, &kAddLists, &kZeroList, &kListLength, &kItemShape, &kPackList,
       &kUnpackList},
      {}, kOnLists);
}

std::string_view name_of_op(const OpRule& rule) { return rule.op->name; }

}  // namespace

std::string_view Enumeration::name_of(int64_t value) const {
  const auto found = std::ranges::find(enumerators, value, &Enumerator::value);
  require(found != enumerators.end(), "files have no name for ", title, " number ", value);
  return found->name;
}

int64_t Enumeration::value_of(std::string_view name) const {
  const auto found = std::ranges::find(enumerators, name, &Enumerator::name);
  if (found == enumerators.end()) reject_unknown(text("the ", title, ' ', excerpt(name)));
  return found->value;
}

const AttributeRule& OpRule::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeRule::name);
  if (found == attributes.end()) reject_unknown(text("the attribute ", excerpt(name), " of ", op->name));
  return *found;
}

const Vocabulary& Vocabulary::get() {
  // Never destroyed: another thread may be saving at exit.
  static const Vocabulary* const instance = [] {
    auto* all = new Vocabulary;
    add_enumerations(*all);
    add_ops(*all);
    std::ranges::sort(all->ops, {}, name_of_op);
    return all;
  }();
  return *instance;
}

const OpRule& Vocabulary::op(std::string_view name) const {
  const auto found = std::ranges::lower_bound(ops, name, {}, name_of_op);
  if (found == ops.end() || found->op->name != name) reject_unknown(text("the op ", excerpt(name)));
  return *found;
}

}  // namespace wootz::formats
