// The commonest depthwise convolutions, and their gradients: see sliding_routines.h.

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/partial_sums.h"
#include "cpu/sliding_routines.h"

namespace wootz::cpu {
namespace {

// Going back with a stride of 1 is a convolution too, by the turned filter.
SlidingRows::Axis axis_of(const ir::Convolution::Axis& axis, bool goes_back) {
  return goes_back ? SlidingRows::Axis{axis.output, axis.input, 2 - axis.padding}
                   : SlidingRows::Axis{axis.input, axis.output, axis.padding};
}

class SlidingDepthwise final : public Kernel {
 public:
  SlidingDepthwise(const Site& site, const ir::Convolution& sizes)
      : routines_(*site.routines.sliding),
        goes_back_(site.node.is(ir::kConvolutionToInput)),
        to_filter_(site.node.is(ir::kConvolutionToFilter)),
        all_{axis_of(sizes.y, goes_back_), axis_of(sizes.x, goes_back_), sizes.x.stride, sizes.inputs},
        row_floats_(all_.x.target * all_.channels) {
    const int64_t rows = sizes.batch * all_.y.target;
    const int64_t floats = rows * row_floats_ * (1 + all_.stride * all_.stride);
    blocks_ = Split(rows, round_up(divide_up(floats, kBlockFloats), site.threads));
    parts_ = Split::for_threads(blocks_.parts(), static_cast<double>(blocks_.largest() * row_floats_),
                                site.threads);
    if (to_filter_) {
      sums_ = PartialSums(site, parts_.parts(), scratch_);
    } else {
      stretches_ = {blocks_.parts(), all_.channels};
    }
  }

  void run(const Invocation& call) const override {
    call.team.for_each(parts_.parts(), [&](int64_t part, int thread) {
      if (to_filter_) std::fill_n(sums_.term(call, part), 9 * all_.channels, 0.0F);
      for (int64_t block = parts_.first(part); block < parts_.first(part + 1); ++block) {
        SlidingRows rows = all_;
        rows.first = blocks_.first(block);
        rows.count = blocks_.size(block);
        rows.source = call.operand<float>(0);
        if (to_filter_) {
          routines_.correlate(rows, call.operand<float>(1), sums_.term(call, part));
        } else {
          routines_.filter(rows, call.operand<float>(1), goes_back_, call.result<float>());
          call.finish({block, rows.first * row_floats_, rows.count * row_floats_, thread});
        }
      }
    });
    sums_.add_up(call);
  }

 private:
  static constexpr int64_t kBlockFloats = 32 << 10;  // Of the source and the target. Two blocks stay in L2.

  const SlidingRoutines& routines_;
  bool goes_back_, to_filter_;
  SlidingRows all_;
  int64_t row_floats_;
  Split blocks_, parts_;  // The target's rows into blocks, and those among tasks.
  PartialSums sums_;
};

}  // namespace

bool suits_sliding(const Site& site, const ir::Convolution& sizes) {
  const bool goes_back = site.node.is(ir::kConvolutionToInput);
  const auto fits = [&](const ir::Convolution::Axis& axis) {
    const SlidingRows::Axis sides = axis_of(axis, goes_back);
    const int64_t beyond = (sides.target - 1) * axis.stride + 3 - sides.padding - sides.source;
    return axis.taps == 3 && axis.dilation == 1 && axis.stride == sizes.x.stride &&
           axis.stride <= (goes_back ? 1 : 2) && sides.source >= 2 && 0 <= sides.padding &&
           sides.padding <= 1 && beyond <= 1;
  };
  // Pixels that lie 2 KB apart fall into two sets of L1, where the results would evict the rows.
  const bool thrashes = sizes.inputs % 512 == 0 && !site.node.is(ir::kConvolutionToFilter);
  return fits(sizes.y) && fits(sizes.x) && sizes.inputs % site.routines.lanes == 0 && !thrashes;
}

std::unique_ptr<Kernel> make_sliding_depthwise(const Site& site, const ir::Convolution& sizes) {
  return std::make_unique<SlidingDepthwise>(site, sizes);
}

}  // namespace wootz::cpu
