#include "linalg/linalg.h"

#include "api/boundary.h"

using namespace wootz;
using namespace wootz::api;

namespace {

linalg::Matrix to_matrix(const wootz_matrix& matrix, std::string_view name) {
  if (matrix.dtype != WOOTZ_FLOAT32 && matrix.dtype != WOOTZ_FLOAT64)
    fail(ErrorCode::kInvalidArgument, "'", name, "' is ", to_dtype(matrix.dtype, name),
         ", but must be float32 or float64");
  return {name,
          matrix.dtype == WOOTZ_FLOAT32 ? linalg::Precision::kSingle : linalg::Precision::kDouble,
          matrix.data,
          matrix.rows,
          matrix.columns,
          matrix.row_stride,
          matrix.column_stride};
}

}  // namespace

wootz_matrix wootz_row_major(wootz_dtype dtype, void* data, int64_t rows, int64_t columns) {
  return {dtype, data, rows, columns, columns, 1};
}

wootz_matrix wootz_column_major(wootz_dtype dtype, void* data, int64_t rows, int64_t columns) {
  return {dtype, data, rows, columns, 1, rows};
}

wootz_status wootz_linalg_matmul(wootz_matrix a, wootz_matrix b, wootz_matrix product) {
  return guarded(
      __func__, [&] { linalg::matmul(to_matrix(a, "a"), to_matrix(b, "b"), to_matrix(product, "product")); });
}

wootz_status wootz_linalg_solve(wootz_matrix a, wootz_matrix b, wootz_matrix x) {
  return guarded(__func__, [&] { linalg::solve(to_matrix(a, "a"), to_matrix(b, "b"), to_matrix(x, "x")); });
}

wootz_status wootz_linalg_lstsq(wootz_matrix a, wootz_matrix b, wootz_matrix x) {
  return guarded(__func__, [&] { linalg::lstsq(to_matrix(a, "a"), to_matrix(b, "b"), to_matrix(x, "x")); });
}

wootz_status wootz_linalg_cholesky(wootz_matrix a, wootz_matrix l) {
  return guarded(__func__, [&] { linalg::cholesky(to_matrix(a, "a"), to_matrix(l, "l")); });
}
