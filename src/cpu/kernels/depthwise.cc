#include "cpu/kernels/depthwise.h"

#include "cpu/kernels/partial_sums.h"
#include "cpu/kernels/stencil.h"

namespace wootz::cpu {
namespace {

class Depthwise final : public Kernel {
 public:
  Depthwise(const Site& site, const ir::Convolution& sizes)
      : routines_(*site.routines.convolution),
        to_filter_(site.node.is(ir::kConvolutionToFilter)),
        channels_(sizes.inputs),
        weights_(sizes.filter_shape().count()),
        stencil_(sizes, site.node.is(ir::kConvolutionToInput)),
        blocks_(stencil_.target(),
                std::clamp<int64_t>(kBlockFloats * stencil_.target().count(0, 3) /
                                        (stencil_.source().count() + stencil_.target().count()),
                                    32, 1024),
                site.threads),
        parts_(Split::for_threads(blocks_.count(),
                                  0.1 * static_cast<double>(blocks_.most_pixels() * weights_), site.threads)),
        thread_bytes_(round_up(blocks_.most_pixels() * static_cast<int64_t>(sizeof(RowPlace)), kAlignment)) {
    for (int64_t i = 0; i < stencil_.class_count(); ++i) taps_.push_back(stencil_.taps_of(i));
    scratch_.add_bytes(thread_bytes_ * site.threads);
    if (to_filter_) {
      sums_ = PartialSums(site, parts_.parts(), scratch_);
    } else {
      stretches_ = {blocks_.count(), channels_};
    }
  }

  void run(const Invocation& call) const override {
    call.team.for_each(parts_.parts(), [&](int64_t part, int thread) {
      float* target = to_filter_ ? sums_.term(call, part) : call.result<float>();
      if (to_filter_) std::fill_n(target, weights_, 0.0F);
      for (int64_t i = parts_.first(part); i < parts_.first(part + 1); ++i)
        run_block(call, i, target, thread);
    });
    sums_.add_up(call);
  }

 private:
  static constexpr int64_t kBlockFloats = 24 << 10;  // Of the source and the target. Two blocks stay in L2.

  void run_block(const Invocation& call, int64_t index, float* target, int thread) const {
    const PixelBlock block = blocks_[index];
    const auto routine = to_filter_ ? routines_.correlate_depthwise : routines_.filter_depthwise;
    const int64_t total = stencil_.target().count(0, 3);
    const int64_t source_count = stencil_.source().count();
    // Each class fetches its share of the next block, whose source reaches about a row further.
    int64_t next = blocks_.first_pixel(block) + block.size();
    const int64_t row = block.rows.size() < stencil_.target()[1] ? stencil_.target()[2] : 0;
    for (int64_t i = 0; i < std::ssize(taps_); ++i) {
      const auto rows = stencil_.list_pixels(i, block, call.scratch_at<RowPlace>(thread * thread_bytes_));
      if (rows.empty()) continue;
      const Range share = {next, next + std::ssize(rows)};
      routine({rows, taps_[i], channels_, call.operand<float>(0),
               share_of(call.operand<float>(0), source_count, {share.first + row, share.last + row}, total),
               share_of(to_filter_ ? call.operand<float>(1) : target, total * channels_, share, total)},
              call.operand<float>(1), target);
      next = share.last;
    }
    call.finish({index, blocks_.first_pixel(block) * channels_, block.size() * channels_, thread});
  }

  const ConvolutionRoutines& routines_;
  bool to_filter_;
  int64_t channels_, weights_;
  Stencil stencil_;
  PixelBlocks blocks_;
  Split parts_;
  int64_t thread_bytes_;
  std::vector<std::vector<Segment>> taps_;  // By class.
  PartialSums sums_;
};

}  // namespace

std::unique_ptr<Kernel> make_depthwise(const Site& site, const ir::Convolution& sizes) {
  return std::make_unique<Depthwise>(site, sizes);
}

}  // namespace wootz::cpu
