#include "cpu/kernels/depthwise.h"

#include <numeric>

#include "cpu/kernels/partial_sums.h"
#include "cpu/kernels/stencil.h"

namespace wootz::cpu {
namespace {

// A few channels would not fill a vector. So where neighbouring pixels read neighbours, several go as one
// wide pixel, with as many copies of the weights.
class Depthwise final : public Kernel {
 public:
  Depthwise(const Site& site, const ir::Convolution& sizes)
      : routines_(site.routines),
        to_filter_(site.node.is(ir::kConvolutionToFilter)),
        channels_(sizes.inputs),
        taps_(sizes.taps()),
        copies_(sizes.x.stride == 1 && channels_ < routines_.lanes
                    ? routines_.lanes / std::gcd(routines_.lanes, channels_)
                    : 1),
        stencil_(sizes, site.node.is(ir::kConvolutionToInput)),
        pixels_(stencil_.target().count(0, 3)),
        source_count_(stencil_.source().count()),
        blocks_(stencil_.target(),
                std::clamp<int64_t>(kBlockFloats / divide_up(source_count_ + pixels_ * channels_, pixels_),
                                    32, 1024 * copies_),
                site.threads),
        parts_(Split::for_threads(blocks_.count(),
                                  0.1 * static_cast<double>(blocks_.most_pixels() * taps_ * channels_),
                                  site.threads)) {
    for (int64_t i = 0; i < stencil_.class_count(); ++i) classes_.push_back(stencil_.taps_of(i));
    Layout own;
    own.add_bytes(blocks_.most_pixels() * static_cast<int64_t>(sizeof(RowPlace)));
    wide_pixels_ = own.add_bytes(blocks_.most_pixels() / copies_ * static_cast<int64_t>(sizeof(RowPlace)));
    wide_weights_ = own.add_floats(copies_ > 1 ? taps_ * copies_ * channels_ : 0);
    thread_bytes_ = own.bytes();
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
      const Rows<float> wide = {call.scratch_at(thread * thread_bytes_ + wide_weights_), copies_ * channels_};
      const int64_t copies = copies_ > 1 ? copies_ : 0;
      if (to_filter_) {
        std::fill_n(target, taps_ * channels_, 0.0F);
        std::fill_n(wide.data, taps_ * copies * channels_, 0.0F);
      }
      for (int64_t i = 0; i < copies && !to_filter_; ++i)
        routines_.move_rows({call.operand<float>(1), channels_}, {}, {wide.data + i * channels_, wide.stride},
                            taps_, channels_, false);
      for (int64_t i = parts_.first(part); i < parts_.first(part + 1); ++i)
        run_block(call, i, target, thread);
      for (int64_t i = 0; i < copies && to_filter_; ++i)
        routines_.move_rows({wide.data + i * channels_, wide.stride}, {}, {target, channels_}, taps_,
                            channels_, true);
    });
    sums_.add_up(call);
  }

 private:
  static constexpr int64_t kBlockFloats = 24 << 10;  // Of the source and the target. Two blocks stay in L2.

  void run_block(const Invocation& call, int64_t index, float* target, int thread) const {
    const PixelBlock block = blocks_[index];
    const auto routine =
        to_filter_ ? routines_.convolution->correlate_depthwise : routines_.convolution->filter_depthwise;
    const float* source = call.operand<float>(0);
    const float* second = call.operand<float>(1);
    const int64_t own = thread * thread_bytes_;
    auto* const listed = call.scratch_at<RowPlace>(own);
    // Each class fetches its share of the next block, whose source reaches about a row further.
    int64_t next = blocks_.first_pixel(block) + block.size();
    const int64_t row = block.rows.size() < stencil_.target()[1] ? stencil_.target()[2] : 0;
    for (int64_t i = 0; i < std::ssize(classes_); ++i) {
      std::span<RowPlace> pixels(listed, stencil_.list_pixels(i, block, listed).size());
      if (copies_ > 1) {
        float* weights = call.scratch_at(own + wide_weights_);
        routine({widen(pixels, call.scratch_at<RowPlace>(own + wide_pixels_)), classes_[i],
                 copies_ * channels_, source},
                to_filter_ ? second : weights, to_filter_ ? weights : target);
      }
      if (pixels.empty()) continue;
      const Range share = {next, next + std::ssize(pixels)};
      routine({pixels, classes_[i], channels_, source,
               share_of(source, source_count_, {share.first + row, share.last + row}, pixels_),
               share_of(to_filter_ ? second : target, pixels_ * channels_, share, pixels_)},
              second, target);
      next = share.last;
    }
    call.finish({index, blocks_.first_pixel(block) * channels_, block.size() * channels_, thread});
  }

  // Takes the runs of neighbours out of `pixels`, and lists the first of each from `wide` on.
  std::span<const RowPlace> widen(std::span<RowPlace>& pixels, RowPlace* wide) const {
    const int64_t reach = (copies_ - 1) * channels_;
    RowPlace* next = wide;
    size_t kept = 0;
    for (size_t i = 0; i < pixels.size();) {
      const size_t last = i + copies_ - 1;
      if (last < pixels.size() && pixels[last].source == pixels[i].source + reach &&
          pixels[last].target == pixels[i].target + reach) {
        *next++ = pixels[std::exchange(i, last + 1)];
      } else {
        pixels[kept++] = pixels[i++];
      }
    }
    pixels = pixels.first(kept);
    return {wide, next};
  }

  const Routines& routines_;
  bool to_filter_;
  int64_t channels_, taps_, copies_;
  Stencil stencil_;
  int64_t pixels_, source_count_;
  PixelBlocks blocks_;
  Split parts_;
  std::vector<std::vector<Segment>> classes_;   // The taps of each.
  int64_t wide_pixels_ = 0, wide_weights_ = 0;  // In a thread's scratch, after its pixels.
  int64_t thread_bytes_ = 0;
  PartialSums sums_;
};

}  // namespace

std::unique_ptr<Kernel> make_depthwise(const Site& site, const ir::Convolution& sizes) {
  if (suits_sliding(site, sizes)) return make_sliding_depthwise(site, sizes);
  return std::make_unique<Depthwise>(site, sizes);
}

}  // namespace wootz::cpu
