// The circular and hyperbolic functions and their inverses.

#include "ir/ops/trigonometry.h"

#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {

using enum ir::Function;

Rules trigonometry_rules() {
  return {
      {"Cos", "T", [](Term x) { return compute(kCos, x); }},
      {"Sin", "T", [](Term x) { return compute(kSin, x); }},
      {"Tan", "T", [](Term x) { return tangent(x); }},
      {"Acos", "T", [](Term x) { return arc_cosine(x); }},
      {"Asin", "T", [](Term x) { return arc_sine(x); }},
      {"Atan", "T", [](Term x) { return compute(kAtan, x); }},
      {"Atan2", "T T", [](Term y, Term x) { return angle(y, x); }},
      {"Cosh", "T", [](Term x) { return hyperbolic_cosine(x); }},
      {"Sinh", "T", [](Term x) { return hyperbolic_sine(x); }},
      {"Acosh", "T", [](Term x) { return area_cosine(x); }},
      {"Asinh", "T", [](Term x) { return area_sine(x); }},
      {"Atanh", "T", [](Term x) { return area_tangent(x); }},
  };
}

}  // namespace wootz::tensorflow::rules
