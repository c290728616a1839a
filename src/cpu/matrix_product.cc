#include "cpu/matrix_product.h"

#include <array>

#include "base/machine.h"
#include "cpu/cblas.h"
#include "cpu/kernels/kernels.h"
#include "ir/builder.h"
#include "ir/ops/matmul.h"

namespace wootz::cpu {

template <typename T>
void MatrixProduct<T>::share_out(const Team& team, int64_t parts,
                                 FunctionRef<void(const MatrixProduct&)> work) const {
  constexpr int64_t kUnit = 48;  // A multiple of the usual tiles' sides.
  Split(std::max(m, n), parts, kUnit).run(team, [&](int64_t first, int64_t count, int) {
    MatrixProduct part = *this;
    if (m >= n) {
      part.m = count;
      part.a.data = a.at(first, 0);
      part.c += first * c_row_stride;
    } else {
      part.n = count;
      part.b.data = b.at(0, first);
      part.c += first;
    }
    work(part);
  });
}

void multiply_natively(const MatrixProduct<float>& product, int threads, const Team& team) {
  ir::Builder builder(ir::Graph::Kind::kFixed);
  const auto input = [&](int64_t rows, int64_t columns, bool transposed) {
    return builder.input({DType::kFloat32, transposed ? Shape{1, columns, rows} : Shape{1, rows, columns}});
  };
  const bool turns_a = product.a.column_stride != 1;
  const bool turns_b = product.b.column_stride != 1;
  const ir::Value c =
      builder.add(ir::kGemm, {input(product.m, product.k, turns_a), input(product.k, product.n, turns_b)},
                  {{"transpose_a", turns_a}, {"transpose_b", turns_b}});
  const ir::Graph& graph = builder.graph();
  const auto kernel = make_gemm({graph, graph.producer(c), supported_routines().front(), threads, {true}});
  const Buffer scratch = allocate_buffer(kernel->scratch_bytes());
  const std::array<void*, 2> operands = {const_cast<float*>(product.a.data),
                                         const_cast<float*>(product.b.data)};
  void* const result = product.c;
  kernel->run({operands.data(), &result, scratch.get(), nullptr, team});
}

void multiply_natively(const MatrixProduct<double>& product, int threads, const Team& team) {
  constexpr double kSmallestPart = 1 << 20;  // Of multiplications: some times what it costs to wake a thread.
  const double parts = std::min<double>(threads, product.multiplications() / kSmallestPart);
  product.share_out(team, static_cast<int64_t>(parts), [](const MatrixProduct<double>& part) {
    supported_routines().front().multiply_doubles(part);
  });
}

template <typename T>
void multiply(const MatrixProduct<T>& product) {
  const FlushDenormals flush;  // As the other threads do.
  ThreadPool& pool = ThreadPool::shared();
  if (cblas::is_faster(product, pool.size())) return cblas::multiply(product, pool.size(), Team(pool));
  multiply_natively(product, pool.size(), Team(pool));
}

template struct MatrixProduct<float>;
template struct MatrixProduct<double>;
template void multiply(const MatrixProduct<float>&);
template void multiply(const MatrixProduct<double>&);

}  // namespace wootz::cpu
