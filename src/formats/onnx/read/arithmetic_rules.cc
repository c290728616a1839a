// Ops that work element by element: arithmetic, logic, activations and casts.

#include <cmath>
#include <numbers>

#include "formats/onnx/read/rule.h"
#include "formats/onnx/read/storage.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/trigonometry.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;
using ir::Activation;

template <ir::Function kFunction>
Terms function(const Site& in) {
  return compute(kFunction, in.all());
}

template <ir::Function kFunction>
Terms chain(const Site& in) {
  Term total = in[0];
  for (int i = 1; i < in.size(); ++i) total = compute(kFunction, {total, in[i]});
  return total;
}

template <Activation kActivation>
Terms activation(const Site& in) {
  return activate(kActivation, in[0]);
}

// Rounds towards zero.
Term divide(Term x, Term y) {
  if (x.dtype() == DType::kFloat32) return x / y;
  const Term lower = quotient(x, y);
  return select(both(lower < 0, compute(kNotEqual, {lower * y, x})), lower + 1, lower);
}

Term integer_remainder(const Site& in) {
  decline_unless(is_index(in[0].dtype()), "on ", in[0].dtype());
  return in.flag("fmod") ? in[0] - divide(in[0], in[1]) * in[1] : modulo(in[0], in[1]);
}

Term power(Term x, Term y) {
  const std::optional<double> exponent = find_number(y);
  const bool is_constant = exponent && fact(x).shape && rank(y) <= rank(x);
  if (x.dtype() == DType::kFloat32) return compute(kPow, {x, is_constant ? x.like(*exponent) : to_float(y)});
  decline_unless(is_constant && 1 <= exponent && exponent < 64 && *exponent == std::floor(*exponent), "on ",
                 x.dtype(), ", but for a small constant exponent");
  Term result = x;
  for (int factors = 1; factors < *exponent; ++factors) result = result * x;
  return result;
}

Term clip(const Site& in) {
  decline_unless(in.opset >= 11 || in[0].dtype() == DType::kFloat32, "on ", in[0].dtype(),
                 " before opset 11");
  const auto bound = [&](const char* attribute, int input) -> std::optional<Term> {
    if (in.opset < 11 && in.has(attribute)) return in[0].like(in.real(attribute, 0));
    return in.has(input) ? std::optional(scalar(in[input])) : std::nullopt;
  };
  const std::optional<Term> lowest = bound("min", 1), highest = bound("max", 2);
  if (lowest && highest && find_number(*lowest) == 0 && find_number(*highest) == 6)
    return activate(Activation::kRelu6, in[0]);
  const Term raised = lowest ? maximum(in[0], *lowest) : in[0];
  return highest ? minimum(raised, *highest) : raised;
}

Term is_infinite(const Site& in) {
  const auto detects = [&](const char* attribute, double infinity) {
    return equal(in[0], in[0].like(in.flag(attribute, true) ? infinity : NAN));
  };
  return compute(kOr, {detects("detect_positive", kInfinity), detects("detect_negative", -kInfinity)});
}

Term exponential_unit(Term x, double alpha) { return select(x < 0, compute(kExpm1, x) * alpha, x); }

Term celu(const Site& in) {
  const double alpha = in.real("alpha", 1);
  return select(in[0] < 0, compute(kExpm1, in[0] / alpha) * alpha, in[0]);
}

Term selu(const Site& in) {
  return exponential_unit(in[0], in.real("alpha", ir::kSeluAlpha)) * in.real("gamma", ir::kSeluScale);
}

Term hard_sigmoid(Term x, double alpha, double beta) { return clamp(x * alpha + beta, x.like(0), x.like(1)); }

Term gelu(const Site& in) {
  const Term x = in[0];
  if (in.choice("approximate", {"none", "tanh"}) == 0) return activate(Activation::kGelu, x);
  // (1 + tanh u) / 2 is the sigmoid of 2 u, which does not cancel where it is small.
  return x * compute(kSigmoid,
                     (x + square(x) * x * 0.044715) * (2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi));
}

Term swish(const Site& in) { return in[0] * compute(kSigmoid, in[0] * in.real("alpha", 1)); }

Term shrink(const Site& in) {
  const Term x = in[0];
  const double edge = in.real("lambd", 0.5), bias = in.real("bias", 0);
  return select(x < -edge, x + bias, select(x > edge, x - bias, x.like(0)));
}

Term dropout(const Site& in) {
  decline_unless(!in.has(2) || find_number(in[2]) == 0, "in training mode");
  return in[0];
}

// A cast to float16 does not round: what follows is computed in float32.
Term convert(const Site& in, DataType type) {
  using enum DataType;
  const std::optional<DType> dtype = find_dtype(type);
  const Term x = in[0];
  const DataType from = in.foreign_types[0];
  decline_unless(dtype && type != kBfloat16, "to ", name_of(type));
  // A float64 has been rounded, which only a float hides.
  decline_unless(from != kDouble || dtype == DType::kFloat32, "from float64 to ", name_of(type));
  in.foreign_result = is_foreign(type) ? type : kUndefined;
  if (!is_foreign(type) || type == kDouble || type == from) return cast(x, *dtype);
  const double span = type == kUint32 ? 0x1p32 : type == kInt16 || type == kUint16 ? 0x1p16 : 0x1p8;
  const double lowest = type == kInt8 || type == kInt16 ? -span / 2 : 0;
  return cast(modulo(to_int64(x) - lowest, to_int64(x).like(span)) + lowest, *dtype);
}

Term convert_like(const Site& in) {
  const DType dtype = in[1].dtype();
  if (is_foreign(in.foreign_types[1])) return convert(in, in.foreign_types[1]);
  return convert(in, dtype == DType::kFloat32 ? DataType::kFloat
                     : dtype == DType::kBool  ? DataType::kBool
                     : dtype == DType::kInt32 ? DataType::kInt32
                                              : DataType::kInt64);
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules.add(kElementwise, {
                              {"Abs", "", function<kAbs>},
                              {"Add", "", function<kAdd>},
                              {"Clip", "min max", by<clip>},
                              {"Div", "", [](Term x, Term y) { return divide(x, y); }},
                              {"Max", "", chain<kMaximum>},
                              {"Min", "", chain<kMinimum>},
                              {"Mod", "fmod", by<integer_remainder>},
                              {"Mul", "", function<kMultiply>},
                              {"Neg", "", function<kNegate>},
                              {"Pow", "", [](Term x, Term y) { return power(x, y); }},
                              {"PRelu", "", [](Term x, Term slope) { return select(x < 0, x * slope, x); }},
                              {"Relu", "", activation<Activation::kRelu>},
                              {"Sign", "", function<kSign>},
                              {"Sub", "", function<kSubtract>},
                              {"Sum", "", chain<kAdd>},

                              {"Equal", "", function<kEqual>},
                              {"Greater", "", [](Term x, Term y) { return y < x; }},
                              {"GreaterOrEqual", "",
                               [](Term x, Term y) {
                                 return compute(kLessEqual, {y, x});
                               }},
                              {"Less", "", function<kLess>},
                              {"LessOrEqual", "", function<kLessEqual>},
                              {"Where", "", function<kSelect>},

                              {"And", "", function<kAnd>},
                              {"Not", "", function<kNot>},
                              {"Or", "", function<kOr>},
                              {"Xor", "", function<kNotEqual>},
                              {"BitwiseAnd", "", function<kAnd>},
                              {"BitwiseNot", "", [](Term x) { return -1 - x; }},
                              {"BitwiseOr", "", function<kOr>},
                              {"BitwiseXor", "",
                               [](Term x, Term y) {
                                 return compute(kOr, {x, y}) - both(x, y);
                               }},
                          });
  rules.add(
      kElementwise | kOnFloats,
      {
          {"Ceil", "", function<kCeil>},
          {"Erf", "", function<kErf>},
          {"Exp", "", function<kExp>},
          {"Expm1", "", function<kExpm1>},
          {"Floor", "", function<kFloor>},
          {"IsInf", "detect_negative detect_positive", by<is_infinite>},
          {"IsNaN", "",
           [](Term x) {
             return compute(kNotEqual, {x, x});
           }},

          {"Log1p", "", function<kLog1p>},
          {"Mean", "", [](const Site& in) { return chain<kAdd>(in)[0] / in.size(); }},
          {"Reciprocal", "", [](Term x) { return 1 / x; }},
          {"Round", "", function<kRound>},
          {"Sqrt", "", function<kSqrt>},

          {"Cos", "", function<kCos>},
          {"Sin", "", function<kSin>},
          {"Tan", "", [](Term x) { return tangent(x); }},
          {"Acos", "", [](Term x) { return arc_cosine(x); }},
          {"Asin", "", [](Term x) { return arc_sine(x); }},
          {"Atan", "", function<kAtan>},
          {"Cosh", "", [](Term x) { return hyperbolic_cosine(x); }},
          {"Sinh", "", [](Term x) { return hyperbolic_sine(x); }},
          {"Tanh", "", function<kTanh>},
          {"Acosh", "", [](Term x) { return area_cosine(x); }},
          {"Asinh", "", [](Term x) { return area_sine(x); }},
          {"Atanh", "", [](Term x) { return area_tangent(x); }},

          {"Celu", "alpha", by<celu>},
          {"Dropout", "ratio seed", by<dropout>},
          {"Elu", "alpha", [](const Site& in) { return exponential_unit(in[0], in.real("alpha", 1)); }},
          {"GeGLU", "approximate", [](const Site& in) { return gelu(in) * in[1]; }},
          {"Gelu", "approximate", by<gelu>},
          {"HardSigmoid", "alpha beta",
           [](const Site& in) { return hard_sigmoid(in[0], in.real("alpha", 0.2), in.real("beta", 0.5)); }},
          {"HardSwish", "", [](Term x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
          {"LeakyRelu", "alpha", [](const Site& in) { return leaky_relu(in[0], in.real("alpha", 0.01)); }},
          {"Mish", "", activation<Activation::kMish>},
          {"Selu", "alpha gamma", by<selu>},
          {"Shrink", "bias lambd", by<shrink>},
          {"Sigmoid", "", function<kSigmoid>},
          {"Softplus", "", function<kSoftplus>},
          {"Softsign", "", activation<Activation::kSoftsign>},
          {"SwiGLU", "alpha", [](const Site& in) { return swish(in) * in[1]; }},
          {"Swish", "alpha", by<swish>},
          {"ThresholdedRelu", "alpha",
           [](const Site& in) { return select(in[0] > in.real("alpha", 1), in[0], in[0].like(0)); }},
      });
  // The attributes besides `to` are for floats of 8 bits.
  rules.add(kElementwise | kOnAnyType,
            {{"Cast", "to saturate round_mode", [](const Site& in) { return convert(in, in.type("to")); }}});
  rules.add(kOnAnyType, {{"CastLike", "saturate round_mode", by<convert_like>}});
}

}  // namespace wootz::formats::onnx::reading
