// A task takes some lines of windows, counted through all the images in order.

#include "cpu/kernels/kernels.h"
#include "cpu/pooling_routines.h"

namespace wootz::cpu {
namespace {

class PoolKernel : public Kernel {
 protected:
  PoolKernel(const Site& site, const Shape& images)
      : routines_(*site.routines.pooling),
        pool_(ir::Pool::of(images, site.node.attributes)),
        image_row_(images.count(2, 4)),
        pooled_row_(pool_.pooled().count(2, 4)) {
    const int64_t taps = std::min(pool_.rows.size, images[1]) * std::min(pool_.columns.size, images[2]);
    lines_ =
        Split::for_threads(pool_.pooled().count(0, 2),
                           0.3 * static_cast<double>(pooled_row_) * static_cast<double>(taps), site.threads);
  }

  PoolLine line_at(int64_t row) const {
    return {pool_.columns, pool_.channels, pool_.rows.last(row) - pool_.rows.first(row)};
  }

  const PoolingRoutines& routines_;
  ir::Pool pool_;
  int64_t image_row_, pooled_row_;  // In floats.
  Split lines_;
};

class Forward final : public PoolKernel {
 public:
  explicit Forward(const Site& site)
      : PoolKernel(site, site.shape(0)), is_tangent_(site.node.is(ir::kMaxPoolTangent)) {}

  void run(const Invocation& call) const override {
    const auto reduce = pool_.pooling == ir::Pooling::kMaximum ? routines_.maximum : routines_.average;
    lines_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t line = first; line < first + count; ++line) {
        const int64_t row = line % pool_.rows.windows;
        const int64_t at =
            (line / pool_.rows.windows * pool_.rows.length + pool_.rows.first(row)) * image_row_;
        float* result = call.result<float>() + line * pooled_row_;
        if (is_tangent_) {
          routines_.maximum_tangent(line_at(row), call.operand<float>(0) + at, call.operand<float>(1) + at,
                                    result);
        } else {
          reduce(line_at(row), call.operand<float>(0) + at, result);
        }
      }
    });
  }

 private:
  bool is_tangent_;
};

// A task alone writes the rows from its first line's to the next task's. So where windows overlap, it also
// visits the lines before its own that reach those rows.
class Backward final : public PoolKernel {
 public:
  explicit Backward(const Site& site)
      : PoolKernel(site, site.result_shape()),
        overlaps_(pool_.rows.size > pool_.rows.stride || pool_.columns.size > pool_.columns.stride) {}

  void run(const Invocation& call) const override {
    if (lines_.parts() == 0)
      std::fill_n(call.result<float>(), pool_.batch * pool_.rows.length * image_row_, 0);
    const int64_t windows = pool_.rows.windows;
    lines_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t image = first / windows; image * windows < first + count; ++image) {
        run_band(call, image, std::max<int64_t>(first - image * windows, 0),
                 std::min(first + count - image * windows, windows));
      }
    });
  }

 private:
  void run_band(const Invocation& call, int64_t image, int64_t first_line, int64_t last_line) const {
    const ir::PoolAxis& rows = pool_.rows;
    const int64_t top = rows.first(first_line);
    const int64_t bottom = last_line == rows.windows ? rows.length : rows.first(last_line);
    const int64_t start = image * rows.length * image_row_;
    float* result = call.result<float>() + start;
    // Zeros are written just before their turn, and only where no window will write.
    const bool tiles = !overlaps_ && pool_.columns.size == pool_.columns.stride && pooled_row_ > 0;
    const int64_t tiled = tiles ? pool_.columns.last(pool_.columns.windows - 1) * pool_.channels : 0;
    int64_t cleared = top;
    const auto clear_to = [&](int64_t end, int64_t spared) {
      for (; cleared < end; ++cleared)
        std::fill_n(result + cleared * image_row_ + spared, image_row_ - spared, 0);
    };
    while (first_line > 0 && rows.last(first_line - 1) > top) --first_line;
    for (int64_t line = first_line; line < last_line; ++line) {
      const int64_t row = rows.first(line);
      clear_to(row, 0);
      clear_to(std::min(rows.last(line), bottom), tiled);
      const PoolTarget target = {result + row * image_row_, top - row, bottom - row, overlaps_};
      const int64_t at = (image * rows.windows + line) * pooled_row_;
      if (pool_.pooling == ir::Pooling::kMaximum) {
        routines_.maximum_gradient(line_at(line), call.operand<float>(0) + start + row * image_row_,
                                   call.operand<float>(1) + at, target);
      } else {
        routines_.average_gradient(line_at(line), call.operand<float>(0) + at, target);
      }
    }
    clear_to(bottom, 0);
  }

  bool overlaps_;
};

}  // namespace

std::unique_ptr<Kernel> make_pool(const Site& site) { return std::make_unique<Forward>(site); }
std::unique_ptr<Kernel> make_pool_gradient(const Site& site) { return std::make_unique<Backward>(site); }

}  // namespace wootz::cpu
