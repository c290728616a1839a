#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph.hpp"

namespace wootz {
inline namespace v1 {

inline Value scalar(const Value& like, double number) {
  return internal::build(like, wootz_scalar, like.get(), number);
}

inline Value cast(const Value& x, wootz_dtype dtype) {
  return internal::build(x, wootz_cast, x.get(), dtype);
}

// A value, or a number that takes the type of the other operand.
class Operand {
 public:
  Operand(Value value) : value_(std::move(value)) {}
  Operand(double number) : number_(number), is_number_(true) {}

  bool is_number() const { return is_number_; }
  Value beside(const Operand& other) const { return is_number_ ? scalar(other.value_, number_) : value_; }

 private:
  Value value_;
  double number_ = 0;
  bool is_number_ = false;
};

// ---- Element by element

inline Value unary(wootz_unary_op op, const Value& x) { return internal::build(x, wootz_unary, op, x.get()); }

inline Value binary(wootz_binary_op op, const Operand& a, const Operand& b) {
  const Value left = a.beside(b);
  return internal::build(left, wootz_binary, op, left.get(), b.beside(a).get());
}

inline Value activate(const Value& x, wootz_activation activation) {
  return internal::build(x, wootz_activate, activation, x.get());
}

// Two numbers give float32.
inline Value where(const Value& condition, const Operand& a, const Operand& b) {
  const Operand like = !a.is_number() ? a : !b.is_number() ? b : cast(condition, WOOTZ_FLOAT32);
  return internal::build(condition, wootz_where, condition.get(), a.beside(like).get(), b.beside(like).get());
}

inline Value operator-(const Value& x) { return unary(WOOTZ_NEGATE, x); }
inline Value operator!(const Value& x) { return unary(WOOTZ_NOT, x); }
inline Value abs(const Value& x) { return unary(WOOTZ_ABS, x); }
inline Value sign(const Value& x) { return unary(WOOTZ_SIGN, x); }
inline Value sqrt(const Value& x) { return unary(WOOTZ_SQRT, x); }
inline Value exp(const Value& x) { return unary(WOOTZ_EXP, x); }
inline Value expm1(const Value& x) { return unary(WOOTZ_EXPM1, x); }
inline Value log(const Value& x) { return unary(WOOTZ_LOG, x); }
inline Value log1p(const Value& x) { return unary(WOOTZ_LOG1P, x); }
inline Value erf(const Value& x) { return unary(WOOTZ_ERF, x); }
inline Value sin(const Value& x) { return unary(WOOTZ_SIN, x); }
inline Value cos(const Value& x) { return unary(WOOTZ_COS, x); }
inline Value atan(const Value& x) { return unary(WOOTZ_ATAN, x); }
inline Value floor(const Value& x) { return unary(WOOTZ_FLOOR, x); }
inline Value ceil(const Value& x) { return unary(WOOTZ_CEIL, x); }
inline Value round(const Value& x) { return unary(WOOTZ_ROUND, x); }
inline Value softmax(const Value& x) { return unary(WOOTZ_SOFTMAX, x); }
inline Value log_softmax(const Value& x) { return unary(WOOTZ_LOG_SOFTMAX, x); }
inline Value stop_gradient(const Value& x) { return unary(WOOTZ_STOP_GRADIENT, x); }
inline Value tanh(const Value& x) { return activate(x, WOOTZ_TANH); }
inline Value sigmoid(const Value& x) { return activate(x, WOOTZ_SIGMOID); }
inline Value relu(const Value& x) { return activate(x, WOOTZ_RELU); }

inline Value operator+(const Operand& a, const Operand& b) { return binary(WOOTZ_ADD, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return binary(WOOTZ_SUBTRACT, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return binary(WOOTZ_MULTIPLY, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return binary(WOOTZ_DIVIDE, a, b); }
inline Value operator==(const Operand& a, const Operand& b) { return binary(WOOTZ_EQUAL, a, b); }
inline Value operator!=(const Operand& a, const Operand& b) { return binary(WOOTZ_NOT_EQUAL, a, b); }
inline Value operator<(const Operand& a, const Operand& b) { return binary(WOOTZ_LESS, a, b); }
inline Value operator<=(const Operand& a, const Operand& b) { return binary(WOOTZ_LESS_EQUAL, a, b); }
inline Value operator>(const Operand& a, const Operand& b) { return binary(WOOTZ_GREATER, a, b); }
inline Value operator>=(const Operand& a, const Operand& b) { return binary(WOOTZ_GREATER_EQUAL, a, b); }
inline Value operator&&(const Operand& a, const Operand& b) { return binary(WOOTZ_AND, a, b); }
inline Value operator||(const Operand& a, const Operand& b) { return binary(WOOTZ_OR, a, b); }
inline Value pow(const Operand& a, const Operand& b) { return binary(WOOTZ_POWER, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return binary(WOOTZ_MAXIMUM, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return binary(WOOTZ_MINIMUM, a, b); }

inline Value& operator+=(Value& a, const Operand& b) { return a = a + b; }
inline Value& operator-=(Value& a, const Operand& b) { return a = a - b; }
inline Value& operator*=(Value& a, const Operand& b) { return a = a * b; }
inline Value& operator/=(Value& a, const Operand& b) { return a = a / b; }

// ---- Products and reductions

inline Value matmul(const Value& a, const Value& b) { return binary(WOOTZ_MATMUL, a, b); }

inline Value einsum(const std::string& equation, const Value& a, const Value& b = {}) {
  return internal::build(a, wootz_einsum, internal::text(equation, "equation"), a.get(), b.get());
}

inline Value reduce(wootz_reduction reduction, const Value& x, const Dims& axes = {},
                    bool keep_axes = false) {
  return internal::build(x, wootz_reduce, reduction, x.get(), internal::to_c(axes), keep_axes);
}

inline Value sum(const Value& x, const Dims& axes = {}, bool keep_axes = false) {
  return reduce(WOOTZ_SUM, x, axes, keep_axes);
}
inline Value mean(const Value& x, const Dims& axes = {}, bool keep_axes = false) {
  return reduce(WOOTZ_MEAN, x, axes, keep_axes);
}
inline Value max(const Value& x, const Dims& axes = {}, bool keep_axes = false) {
  return reduce(WOOTZ_MAX, x, axes, keep_axes);
}
inline Value min(const Value& x, const Dims& axes = {}, bool keep_axes = false) {
  return reduce(WOOTZ_MIN, x, axes, keep_axes);
}

inline Value argmax(const Value& x, int axis = -1) { return internal::build(x, wootz_argmax, x.get(), axis); }
inline Value cumsum(const Value& x, int axis) { return internal::build(x, wootz_cumsum, x.get(), axis); }

// ---- Layout

inline Value reshape(const Value& x, const Dims& shape) {
  return internal::build(x, wootz_reshape, x.get(), internal::to_c(shape));
}

// Joins all axes but the first.
inline Value flatten(const Value& x) { return reshape(x, {WOOTZ_KEEP, WOOTZ_ANY}); }

inline Value transpose(const Value& x, const Dims& order) {
  return internal::build(x, wootz_transpose, x.get(), internal::to_c(order));
}

inline Value broadcast(const Value& x, const Dims& shape) {
  return internal::build(x, wootz_broadcast, x.get(), internal::to_c(shape));
}

inline Value concat(const Values& parts, int axis) {
  return internal::build(internal::first_of(parts), wootz_concat, internal::pointers(parts).data(),
                         parts.size(), axis);
}

inline Value slice(const Value& x, int axis, int64_t start, int64_t stop = INT64_MAX, int64_t step = 1) {
  return internal::build(x, wootz_slice, x.get(), axis, start, stop, step);
}

inline Value pad(const Value& x, const Dims& before, const Dims& after, double fill = 0) {
  return internal::build(x, wootz_pad, x.get(), internal::to_c(before), internal::to_c(after), fill);
}

inline Value gather(const Value& x, const Value& ids, int axis = 0) {
  return internal::build(x, wootz_gather, x.get(), ids.get(), axis);
}

inline Value one_hot(const Value& ids, int64_t classes) {
  return internal::build(ids, wootz_one_hot, ids.get(), classes);
}

inline Value resize(const Value& images, int64_t height, int64_t width,
                    wootz_interpolation interpolation = WOOTZ_BILINEAR) {
  return internal::build(images, wootz_resize, images.get(), height, width, interpolation);
}

// ---- Random draws and gradients

inline Value random(wootz_distribution distribution, const Value& like) {
  return internal::build(like, wootz_random, distribution, like.get());
}

inline Values gradients(const Value& y, const Values& xs) {
  std::vector<wootz_value*> results(xs.size());
  check(wootz_gradients(y.get(), internal::pointers(xs).data(), xs.size(), results.data()));
  return internal::adopt_all(y, results.data(), results.size());
}

}  // namespace v1
}  // namespace wootz
