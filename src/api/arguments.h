#pragma once

#include <cmath>

#include "api/boundary.h"
#include "ir/ops/activation.h"
#include "nn/argument.h"

// What the C functions of ops and layers share.
namespace wootz::api {

inline nn::Argument argument(wootz_graph& graph, wootz_value* value, const std::string& name) {
  return {graph.network, term(graph, value, name), name};
}

inline std::optional<nn::Argument> optional_argument(wootz_graph& graph, wootz_value* value,
                                                     const std::string& name) {
  return value != nullptr ? std::optional(argument(graph, value, name)) : std::nullopt;
}

// As build_from, for work that checks its operand.
inline wootz_status build_on(const char* function, wootz_value* x, const char* name, wootz_value** y,
                             FunctionRef<ir::Term(const nn::Argument& x)> work) noexcept {
  return build_from(function, x, name, y, [&](wootz_graph& graph, ir::Term operand) {
    return work({graph.network, operand, name});
  });
}

inline bool holds_exactly(DType dtype, double number) {
  if (dtype == DType::kFloat32) return true;
  if (dtype == DType::kBool) return number == 0 || number == 1;
  const double limit = dtype == DType::kInt32 ? 0x1p31 : 0x1p63;
  return number == std::floor(number) && -limit <= number && number < limit;
}

// The engine has one more, kExponential, before the last three.
inline ir::Activation to_activation(wootz_activation activation, std::string_view name) {
  static_assert(static_cast<int>(ir::Activation::kExponential) == WOOTZ_SILU &&
                static_cast<int>(ir::Activation::kMish) == WOOTZ_MISH + 1);
  const int number = choice<int>(activation, WOOTZ_MISH, name);
  return static_cast<ir::Activation>(number < WOOTZ_SILU ? number : number + 1);
}

}  // namespace wootz::api
