// The gradient of a convolution by its filter, in Winograd's form. A task takes a block of the filter's
// channels and a part of the tiles: it sums the products of the patches' terms with the gradient's, and
// gathers the taps.

#include <numeric>

#include "cpu/kernels/partial_sums.h"
#include "cpu/kernels/winograd.h"

namespace wootz::cpu {
namespace {

class WinogradToFilter final : public Kernel {
 public:
  WinogradToFilter(const Site& site, const ir::Convolution& sizes, const WinogradRoutines& transforms,
                   std::unique_ptr<Kernel> direct)
      : routines_(site.routines),
        transforms_(transforms),
        form_(transforms.form),
        patches_(grid_over(site.shape(0), site.shape(1), sizes.y.padding, sizes.x.padding)),
        tiles_(grid_over(site.shape(1), site.shape(1))),
        rows_(sizes.inputs, divide_up(sizes.inputs * form_.phases(), kMostRows), 16),
        columns_(sizes.outputs, divide_up(sizes.outputs, kMostColumns), 16),
        check_(site, site.result_shape().count(), scratch_) {
    const int64_t tiles = sizes.batch * tiles_.tiles_down * tiles_.tiles_across;
    const int64_t blocks = rows_.parts() * columns_.parts();
    // Each further part costs a copy of the filter: just enough of them to keep the threads evenly busy.
    const int64_t threads = site.threads;
    parts_ = Split(tiles, std::min(threads / std::gcd(blocks, threads), divide_up(4 * threads, blocks)), 16);
    const int64_t width = round_up(columns_.largest(), routines_.lanes);
    const int64_t height = rows_.largest() * form_.phases();
    Layout own;
    own.add_floats(std::max(rows_.largest(), width));
    inputs_ = ScratchPlanes(form_.terms(), kChunk, row_stride_for(height), own);
    slopes_ = ScratchPlanes(form_.terms(), kChunk, row_stride_for(width), own);
    products_ = ScratchPlanes(form_.terms(), height, width, own);
    thread_bytes_ = own.bytes();
    threads_start_ = scratch_.add_bytes(thread_bytes_ * site.threads);
    sums_ = PartialSums(site, parts_.parts(), scratch_);
    fallback_.emplace(std::move(direct), scratch_);
  }

  void run(const Invocation& call) const override {
    call.team.for_each(parts_.parts() * rows_.parts() * columns_.parts(), [&](int64_t task, int thread) {
      const int64_t part = task / columns_.parts() / rows_.parts();
      run_task(call, parts_[part], rows_[task / columns_.parts() % rows_.parts()],
               columns_[task % columns_.parts()], sums_.term(call, part),
               call.scratch + threads_start_ + thread * thread_bytes_);
    });
    sums_.add_up(call);
    if (!check_.passes(call, call.result<float>())) fallback_->run(call);
  }

 private:
  static constexpr int64_t kMostRows = 128, kMostColumns = 128;
  static constexpr int64_t kChunk = 64;  // Tiles that are spread at once: the depth of the products.

  void run_task(const Invocation& call, Range tiles, Range rows, Range columns, float* filter,
                std::byte* own) const {
    const Planes inputs = inputs_.in(own);
    const Planes slopes = slopes_.in(own);
    const Planes products = products_.in(own);
    auto* const spare = reinterpret_cast<float*>(own);
    const Split chunks(tiles.size(), divide_up(tiles.size(), kChunk));
    for (int64_t i = 0; i < chunks.parts(); ++i) {
      const int64_t first = tiles.first + chunks.first(i);
      const int64_t count = chunks.size(i);
      transforms_.spread_patches({patches_, first, count, rows.size(), inputs, spare},
                                 call.operand<float>(0) + rows.first);
      transforms_.spread_tiles({tiles_, first, count, columns.size(), slopes, spare},
                               call.operand<float>(1) + columns.first);
      for (int64_t term = 0; term < form_.terms(); ++term) {
        routines_.multiply({.m = rows.size() * form_.phases(),
                            .n = round_up(columns.size(), routines_.lanes),
                            .k = count,
                            .a = inputs.data + term * inputs.plane_stride,
                            .a_row_stride = 1,
                            .a_depth_stride = inputs.row_stride,
                            .b = slopes.data + term * slopes.plane_stride,
                            .b_row_stride = slopes.row_stride,
                            .c = products.data + term * products.plane_stride,
                            .c_row_stride = products.row_stride,
                            .accumulate = i > 0});
      }
    }
    const int64_t outputs = tiles_.pixel_stride;
    transforms_.gather_filter(
        products, {filter + rows.first * outputs + columns.first, patches_.pixel_stride * outputs, outputs},
        rows.size(), columns.size());
  }

  const Routines& routines_;
  const WinogradRoutines& transforms_;
  WinogradForm form_;
  TileGrid patches_, tiles_;      // Over the input, and over the output's gradient.
  Split rows_, columns_, parts_;  // Of the input channels, the output channels and the tiles.
  FiniteCheck check_;
  std::optional<Fallback> fallback_;
  PartialSums sums_;
  ScratchPlanes inputs_, slopes_, products_;
  int64_t threads_start_ = 0, thread_bytes_ = 0;  // A thread's scratch starts with a spare pixel.
};

}  // namespace

std::unique_ptr<Kernel> make_winograd_to_filter(const Site& site, const ir::Convolution& sizes,
                                                const WinogradRoutines& transforms,
                                                std::unique_ptr<Kernel> direct) {
  return std::make_unique<WinogradToFilter>(site, sizes, transforms, std::move(direct));
}

}  // namespace wootz::cpu
