// Element-wise arithmetic, comparisons and logic.

#include "ir/ops/broadcasting.h"
#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <ir::Function kFunction>
Terms plain(const Site& site) {
  return compute(kFunction, site.inputs);
}

// These also stand for the updates of variables, which do not broadcast.
template <ir::Function kFunction>
Terms update(const Site& site) {
  return compute(kFunction, {site.flag(kSameShapeMark) ? with_shape_of(site[1], site[0]) : site[0], site[1]});
}

// Python's == and != ask for an answer, and not an error, if the shapes do not broadcast.
template <ir::Function kFunction>
Terms equality(const Site& site) {
  if (site.flag("incompatible_shape_error", true)) return compute(kFunction, site.inputs);
  return call(ir::kCompareAnyShapes, site.inputs, {{"function", kFunction}});
}

Term add_all(const Site& site) {
  Term sum = site.inputs.at(0);
  for (size_t i = 1; i < site.inputs.size(); ++i) sum = with_shape_of(site[i], sum) + site[i];
  return sum;
}

Term floor_divide(const Site& site) {
  if (is_index(site[0].dtype())) return compute(kFloorDivide, site.inputs);
  return compute(kFloor, site[0] / site[1]);
}

// Keras reads a float's sign bit this way, in every argmax.
Term bitcast(const Site& site) {
  decline_unless(site[0].dtype() == DType::kFloat32 && site.node.at("type").type() == DataType::kInt32,
                 "it is not from float32 to int32");
  return compute(kBits, site.inputs);
}

// The gradients of roots and reciprocals take the forward result. A zero gradient stays zero where the slope
// is infinite.
Term chain(Term result, Term gradient, Term product) {
  return zero_with(with_shape_of(result, gradient), product);
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"Abs", "T", plain<kAbs>},
      {"Ceil", "T", plain<kCeil>},
      {"Erf", "T", plain<kErf>},
      {"Erfc", "T", plain<kErfc>},
      {"Exp", "T", plain<kExp>},
      {"Expm1", "T", plain<kExpm1>},
      {"Floor", "T", plain<kFloor>},
      {"Log", "T", plain<kLog>},
      {"Log1p", "T", plain<kLog1p>},
      {"Neg", "T", plain<kNegate>},
      {"Rint", "T", plain<kRound>},
      {"Round", "T", plain<kRound>},
      {"Sign", "T", plain<kSign>},
      {"Sqrt", "T", plain<kSqrt>},
      {"Inv", "T", [](Term x) { return 1 / x; }},
      {"Reciprocal", "T", [](Term x) { return 1 / x; }},
      {"Rsqrt", "T", [](Term x) { return 1 / compute(kSqrt, x); }},
      {"Square", "T", [](Term x) { return square(x); }},
      {"Cast", "SrcT", [](const Site& in) { return cast(in[0], to_dtype(in.node.at("DstT").type())); }},

      {"ReciprocalGrad", "T T", [](Term y, Term dy) { return chain(y, dy, -square(y) * dy); }},
      {"RsqrtGrad", "T T", [](Term y, Term dy) { return chain(y, dy, square(y) * -0.5 * (y * dy)); }},
      {"SqrtGrad", "T T", [](Term y, Term dy) { return chain(y, dy, 0.5 / y * dy); }},

      {"Add", "T T", plain<kAdd>},
      {"AddV2", "T T", update<kAdd>},
      {"Sub", "T T", update<kSubtract>},
      {"Mul", "T T", plain<kMultiply>},
      {"Div", "T T", plain<kDivide>},
      {"RealDiv", "T T", plain<kDivide>},
      {"FloorDiv", "T T", by<floor_divide>},
      {"FloorMod", "T T", plain<kFloorModulo>},
      {"Pow", "T T", plain<kPow>},
      {"Maximum", "T T", plain<kMaximum>},
      {"Minimum", "T T", plain<kMinimum>},
      {"AddN", "N*T", by<add_all>},
      {"SquaredDifference", "T T", [](Term x, Term y) { return square(x - y); }},
      {"DivNoNan", "T T", [](Term x, Term y) { return zero_with(y, x / y); }},
      {"MulNoNan", "T T", [](Term x, Term y) { return zero_with(y, x * y); }},
      {"Xdivy", "T T", [](Term x, Term y) { return zero_with(x, x / y); }},
      {"Xlogy", "T T", [](Term x, Term y) { return zero_with(x, x * compute(kLog, y)); }},
      {"Xlog1py", "T T", [](Term x, Term y) { return zero_with(x, x * compute(kLog1p, y)); }},

      {"Equal", "T T", equality<kEqual>},
      {"NotEqual", "T T", equality<kNotEqual>},
      {"Less", "T T", plain<kLess>},
      {"LessEqual", "T T", plain<kLessEqual>},
      {"Greater", "T T", [](Term x, Term y) { return x > y; }},
      {"GreaterEqual", "T T",
       [](Term x, Term y) {
         return compute(kLessEqual, {y, x});
       }},
      {"IsFinite", "T", [](Term x) { return compute(kAbs, x) < kInfinity; }},
      {"IsInf", "T",
       [](Term x) {
         return compute(kEqual, {compute(kAbs, x), x.like(kInfinity)});
       }},
      {"IsNan", "T",
       [](Term x) {
         return compute(kNotEqual, {x, x});
       }},

      {"LogicalAnd", "bool bool", plain<kAnd>},
      {"LogicalOr", "bool bool", plain<kOr>},
      {"LogicalNot", "bool", plain<kNot>},
      {"Bitcast", "T", by<bitcast>},
      {"BitwiseAnd", "T T", plain<kAnd>},
      {"BitwiseOr", "T T", plain<kOr>},
      {"Select", "bool T T", same_as<ir::kSelectRows>},
      {"SelectV2", "bool T T", plain<kSelect>},
  };
}

}  // namespace wootz::tensorflow::rules
