#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "base/thread_pool.h"

// Products of matrices that are no part of a graph.
namespace wootz::cpu {

// c [m, n] = scale * a [m, k] b [k, n], plus what c held if it `accumulates`. No size is zero, and c overlaps
// neither operand.
template <typename T>
struct MatrixProduct {
  // One of the strides is 1, and no two elements coincide.
  struct Operand {
    const T* data;
    int64_t row_stride, column_stride;

    const T* at(int64_t row, int64_t column) const {
      return data + row * row_stride + column * column_stride;
    }
  };

  double multiplications() const {
    return static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  }

  // Cuts c along its longer side, and has the team `work` on the parts.
  void share_out(const Team& team, int64_t parts, FunctionRef<void(const MatrixProduct&)> work) const;

  int64_t m, n, k;
  Operand a, b;
  T* c;
  int64_t c_row_stride;
  T scale = 1;
  bool accumulates = false;
};

// By the engine's own routines. For floats, the matrices must be dense, and the last two members as they are.
void multiply_natively(const MatrixProduct<float>& product, int threads, const Team& team);
void multiply_natively(const MatrixProduct<double>& product, int threads, const Team& team);

// On the process's threads, by those routines or by the CBLAS. Denormal numbers count as zero.
template <typename T>
void multiply(const MatrixProduct<T>& product);

}  // namespace wootz::cpu
