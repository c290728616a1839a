// A product that the system's CBLAS makes faster than the engine.

#include "cpu/cblas.h"
#include "cpu/kernels/kernels.h"
#include "ir/ops/matmul.h"

namespace wootz::cpu {
namespace {

// Of one item, without data.
MatrixProduct<float> product_of(const Site& site, const ir::GemmSizes& sizes) {
  const auto operand = [&](int number, const char* transposed) -> MatrixProduct<float>::Operand {
    const int64_t width = site.shape(number)[2];
    if (site.node.attributes.get<bool>(transposed)) return {nullptr, 1, width};
    return {nullptr, width, 1};
  };
  return {sizes.m, sizes.n, sizes.k, operand(0, "transpose_a"), operand(1, "transpose_b"), nullptr, sizes.n};
}

class CblasGemm final : public Kernel {
 public:
  CblasGemm(const Site& site, const MatrixProduct<float>& product)
      : native_(make_gemm(site)),
        product_(product),
        threads_(site.threads),
        a_items_(site.shape(0)[0]),
        b_items_(site.shape(1)[0]) {
    scratch_.add_bytes(native_->scratch_bytes());
  }

  void run(const Invocation& call) const override {
    if (cblas::is_forbidden()) return native_->run(call);
    MatrixProduct<float> p = product_;
    for (int64_t item = 0; item < std::max(a_items_, b_items_); ++item) {
      p.a.data = call.operand<float>(0) + item % a_items_ * p.m * p.k;
      p.b.data = call.operand<float>(1) + item % b_items_ * p.k * p.n;
      p.c = call.result<float>() + item * p.m * p.n;
      cblas::multiply(p, threads_, call.team);
    }
  }

 private:
  std::unique_ptr<Kernel> native_;  // Determinism may be asked for after a program is compiled.
  MatrixProduct<float> product_;
  int threads_;
  int64_t a_items_, b_items_;
};

}  // namespace

std::unique_ptr<Kernel> make_fastest_gemm(const Site& site) {
  const auto sizes = ir::GemmSizes::of(site.shape(0), site.shape(1), site.node.attributes);
  const MatrixProduct<float> product = product_of(site, sizes);
  if (site.result_shape().count() == 0 || sizes.k == 0 || !cblas::is_faster(product, site.threads))
    return make_gemm(site);
  return std::make_unique<CblasGemm>(site, product);
}

}  // namespace wootz::cpu
