
#include "cpu/kernels/control.h"
#include "cpu/kernels/panels.h"
#include "ir/ops/matmul.h"

namespace wootz::cpu {
namespace {

class PackedProduct final : public Kernel {
 public:
  explicit PackedProduct(const Site& site)
      : routines_(site.routines),
        sizes_(ir::GemmSizes::of(site.shape(0), site.shape(1), site.node.attributes)),
        panels_(site) {
    const auto [batch, m, n, k] = sizes_;
    // A product of few rows is bound by reading b.
    const double column_cycles =
        static_cast<double>(std::max<int64_t>(m, 4) * k) / static_cast<double>(2 * routines_.lanes);
    const int64_t busy =
        std::min<int64_t>(Split::for_threads(n, column_cycles, site.threads).parts(), site.threads);
    // The same columns at each step keep a thread's share of b in its own cache.
    const int64_t panels = divide_up(n, routines_.panel);
    const bool by_columns = panels % busy == 0 || panels >= 4 * busy || m < 8 * busy;
    columns_ = Split(n, by_columns ? busy : 1, routines_.panel);
    rows_ = Split(m, by_columns ? 1 : busy, 4);
    preparation_ = panels_.preparation();
  }

  void prepare(const Invocation& call, std::byte* target) const override { panels_.pack(call, target); }

  void run(const Invocation& call) const override {
    // One of the two has one part, and so leaves the team alone.
    rows_.run(call.team, [&](int64_t row, int64_t rows, int) {
      columns_.run(call.team, [&](int64_t column, int64_t columns, int) {
        routines_.multiply({.m = rows,
                            .n = columns,
                            .k = sizes_.k,
                            .a = call.operand<float>(0) + row * sizes_.k,
                            .a_row_stride = sizes_.k,
                            .a_depth_stride = 1,
                            .b = reinterpret_cast<const float*>(call.prepared) + column * sizes_.k,
                            .b_row_stride = Product::kPacked,
                            .c = call.result<float>() + row * sizes_.n + column,
                            .c_row_stride = sizes_.n,
                            .accumulate = false});
      });
    });
  }

 private:
  const Routines& routines_;
  ir::GemmSizes sizes_;
  Panels panels_;
  Split rows_, columns_;
};

}  // namespace

bool suits_packed_product(const Site& site) {
  // With more rows, packing is a small part of each step, and the blocks of the general kernel do better.
  constexpr int64_t kMostRows = 128;
  return site.node.is(ir::kGemm) && site.node.operands.size() == 2 &&
         !site.node.attributes.get<bool>("transpose_a") && site.result_shape()[0] == 1 &&
         site.result_shape()[1] <= kMostRows && site.shape(1).count() > 0;
}

std::unique_ptr<Kernel> make_packed_product(const Site& site) {
  return std::make_unique<PackedProduct>(site);
}

}  // namespace wootz::cpu
