#include "cpu/kernels/panels.h"

#include "base/text.h"

namespace wootz::cpu {

Panels::Panels(const Site& site)
    : routines_(site.routines),
      is_transposed_(site.node.attributes.get<bool>("transpose_b")),
      depth_(site.shape(1)[is_transposed_ ? 2 : 1]),
      columns_(site.shape(1)[is_transposed_ ? 1 : 2]),
      tasks_(Split::for_threads(columns_, static_cast<double>(depth_), site.threads, routines_.panel)) {}

Kernel::Preparation Panels::preparation() const {
  return {{1},
          text("panels ", is_transposed_),
          depth_ * round_up(columns_, routines_.lanes) * size_of(DType::kFloat32)};
}

void Panels::pack(const Invocation& call, std::byte* target) const {
  const int64_t row_stride = is_transposed_ ? 1 : columns_;
  const int64_t column_stride = is_transposed_ ? depth_ : 1;
  tasks_.run(call.team, [&](int64_t first, int64_t count, int) {
    routines_.pack({call.operand<float>(1) + first * column_stride, row_stride, column_stride, depth_, count,
                    reinterpret_cast<float*>(target) + first * depth_, depth_});
  });
}

}  // namespace wootz::cpu
