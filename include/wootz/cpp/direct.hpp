// What needs no graph, and works on the caller's own buffers: a recurrent layer, and linear algebra.
#pragma once

#include "tensor.hpp"

namespace wootz {
inline namespace v1 {

// As in wootz_recurrent_operands and wootz_recurrent_results, with Tensor() for NULL.
struct RecurrentOperands {
  Tensor x{}, kernel{}, recurrent_kernel{}, bias{}, h{}, c{};
};

struct RecurrentResults {
  Tensor y{}, h{}, c{};
};

namespace internal {

inline wootz_recurrent_operands to_c(const RecurrentOperands& all) {
  return {all.x.get(),    all.kernel.get(), all.recurrent_kernel.get(),
          all.bias.get(), all.h.get(),      all.c.get()};
}

inline wootz_recurrent_results to_c(const RecurrentResults& all) {
  return {all.y.get(), all.h.get(), all.c.get()};
}

}  // namespace internal

// Fills the tensors of `results`. The options come from wootz_recurrent_defaults.
inline void recurrent_forward(const wootz_recurrent_options& options, const RecurrentOperands& operands,
                              const RecurrentResults& results, const Tensor& mask = {},
                              wootz_device device = WOOTZ_AUTO) {
  const wootz_recurrent_operands from = internal::to_c(operands);
  const wootz_recurrent_results to = internal::to_c(results);
  check(wootz_recurrent_forward(&options, device, &from, mask.get(), &to));
}

// Fills the tensors of `gradients`.
inline void recurrent_backward(const wootz_recurrent_options& options, const RecurrentOperands& operands,
                               const RecurrentResults& result_gradients, const RecurrentOperands& gradients,
                               const Tensor& mask = {}, wootz_device device = WOOTZ_AUTO) {
  const wootz_recurrent_operands at = internal::to_c(operands), to = internal::to_c(gradients);
  const wootz_recurrent_results from = internal::to_c(result_gradients);
  check(wootz_recurrent_backward(&options, device, &at, mask.get(), &from, &to));
}

namespace linalg {

using Matrix = wootz_matrix;

// A function writes only its last matrix, so the others may be of const elements.
template <typename T>
Matrix row_major(const T* data, int64_t rows, int64_t columns) {
  return wootz_row_major(dtype_of<T>(), const_cast<T*>(data), rows, columns);
}

template <typename T>
Matrix column_major(const T* data, int64_t rows, int64_t columns) {
  return wootz_column_major(dtype_of<T>(), const_cast<T*>(data), rows, columns);
}

inline void matmul(const Matrix& a, const Matrix& b, const Matrix& product) {
  check(wootz_linalg_matmul(a, b, product));
}
inline void solve(const Matrix& a, const Matrix& b, const Matrix& x) { check(wootz_linalg_solve(a, b, x)); }
inline void lstsq(const Matrix& a, const Matrix& b, const Matrix& x) { check(wootz_linalg_lstsq(a, b, x)); }
inline void cholesky(const Matrix& a, const Matrix& l) { check(wootz_linalg_cholesky(a, l)); }

}  // namespace linalg
}  // namespace v1
}  // namespace wootz
