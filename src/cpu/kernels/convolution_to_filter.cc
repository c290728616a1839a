// The gradient of a convolution by its filter: a product whose rows are the taps' input channels, and whose
// depth is the pixels. Taps that fall inside the image for the same outputs form a class.

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/partial_sums.h"
#include "cpu/kernels/stencil.h"
#include "cpu/kernels/winograd.h"

namespace wootz::cpu {
namespace {

// Neighbouring taps along one axis, with the outputs for which they are inside the input.
struct TapSpan {
  Range taps, outputs;
};

std::vector<TapSpan> group_taps(const ir::Convolution::Axis& axis) {
  std::vector<TapSpan> spans;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const Range outputs = outputs_inside(axis, tap);
    if (spans.empty() || spans.back().outputs != outputs) spans.push_back({{tap, tap}, outputs});
    ++spans.back().taps.last;
  }
  return spans;
}

class ConvolveToFilter final : public Kernel {
 public:
  ConvolveToFilter(const Site& site, const ir::Convolution& sizes)
      : routines_(site.routines),
        sizes_(sizes),
        depth_(sizes.inputs / sizes.groups),
        pixels_(sizes.output_shape().count(0, 3)),
        input_count_(sizes.input_shape().count()),
        panels_(cut_into_panels(sizes.groups, sizes.outputs, routines_)),
        blocks_(sizes.output_shape(), kPanelFloats / routines_.panel, 1) {
    cut_into_tasks(site.threads);
    for (const TapSpan& y : group_taps(sizes.y)) {
      for (const TapSpan& x : group_taps(sizes.x)) classes_.push_back(plan_class(y, x));
    }
    Layout own;
    own.add_floats(blocks_.most_pixels() * routines_.panel);
    segments_ =
        own.add_bytes(std::ssize(classes_) * blocks_.most_rows() * static_cast<int64_t>(sizeof(Segment)));
    lists_ = own.add_bytes(std::ssize(classes_) * static_cast<int64_t>(sizeof(SegmentList)));
    thread_bytes_ = own.bytes();
    scratch_.add_bytes(thread_bytes_ * site.threads);
    sums_ = PartialSums(site, block_parts_.parts(), scratch_);
  }

  void run(const Invocation& call) const override {
    call.team.for_each(
        block_parts_.parts() * channel_parts_.parts() * panel_parts_.parts(), [&](int64_t task, int thread) {
          const int64_t panel_part = task % panel_parts_.parts();
          const int64_t channel_part = task / panel_parts_.parts() % channel_parts_.parts();
          const int64_t block_part = task / panel_parts_.parts() / channel_parts_.parts();
          for (int64_t i = block_parts_.first(block_part); i < block_parts_.first(block_part + 1); ++i) {
            add_block(call, blocks_[i], channel_part, panel_part, sums_.term(call, block_part),
                      i > block_parts_.first(block_part), thread * thread_bytes_);
          }
        });
    sums_.add_up(call);
  }

 private:
  static constexpr int64_t kPanelFloats = 4608;  // Of the output's gradient: they stay in L1.

  using SegmentList = std::span<const Segment>;

  struct Class {
    Range ys, xs;
    std::vector<std::vector<RowPlace>> rows;  // For each part of the channels.
  };

  // A small filter is summed by several parts of the pixels. A large one is cut up, which needs no second
  // pass and keeps a block's share of the input in L2.
  void cut_into_tasks(int threads) {
    const int64_t weights = sizes_.filter_shape().count();

    const int64_t wanted =
        Split::for_threads(weights, static_cast<double>(pixels_) / static_cast<double>(2 * routines_.lanes),
                           threads)
            .parts();
    const bool is_large = weights > (64 << 10) || blocks_.count() < wanted;
    channel_parts_ = Split(depth_, is_large ? std::max(std::min(wanted, depth_ / 32), depth_ / 128) : 1, 16);
    panel_parts_ =
        Split(std::ssize(panels_), is_large ? std::max<int64_t>(wanted / channel_parts_.parts(), 1) : 1);
    block_parts_ = Split(blocks_.count(), wanted / (channel_parts_.parts() * panel_parts_.parts()));
  }

  Class plan_class(const TapSpan& y, const TapSpan& x) const {
    Class plan{y.outputs, x.outputs, std::vector<std::vector<RowPlace>>(channel_parts_.parts())};
    for (int64_t part = 0; part < channel_parts_.parts(); ++part) {
      for (int64_t down = y.taps.first; down < y.taps.last; ++down) {
        for (int64_t across = x.taps.first; across < x.taps.last; ++across) {
          const int64_t source =
              (sizes_.y.source(0, down) * sizes_.x.input + sizes_.x.source(0, across)) * sizes_.inputs;
          const int64_t first_row = (down * sizes_.x.taps + across) * depth_;
          for (int64_t i = channel_parts_.first(part); i < channel_parts_.first(part + 1); ++i)
            plan.rows[part].push_back({source + i, (first_row + i) * sizes_.outputs});
        }
      }
    }
    return plan;
  }

  // A segment for each row of the block that the class has pixels in.
  SegmentList list_segments(const Class& taps, const PixelBlock& block, Segment* segments) const {
    const Range ys = taps.ys & block.rows;
    const Range xs = taps.xs & block.columns;
    Segment* next = segments;
    for (int64_t image = block.images.first; image < block.images.last && xs.size() > 0; ++image) {
      for (int64_t y = ys.first; y < ys.last; ++y) {
        *next++ = {
            ((image * sizes_.y.input + y * sizes_.y.stride) * sizes_.x.input + xs.first * sizes_.x.stride) *
                sizes_.inputs,
            (image * sizes_.y.output + y) * sizes_.x.output + xs.first - blocks_.first_pixel(block),
            xs.size()};
      }
    }
    return {segments, next};
  }

  // The products of a block take turns to fetch the next: the first half of them its gradient, the rest its
  // input.
  Lookahead look_ahead(const Invocation& call, const PixelBlock& block, int64_t turn, int64_t turns) const {
    if (channel_parts_.parts() * panel_parts_.parts() > 1) return {};
    const int64_t half = divide_up(turns, 2);
    const auto at = [&](int64_t index) {
      return blocks_.first_pixel(block) + block.size() + block.size() * index / half;
    };
    return share_of(call.operand<float>(turn < half ? 1 : 0),
                    turn < half ? pixels_ * sizes_.outputs : input_count_,
                    {at(turn % half), at(turn % half + 1)}, pixels_);
  }

  void add_block(const Invocation& call, const PixelBlock& block, int64_t channel_part, int64_t panel_part,
                 float* sums, bool accumulate, int64_t own) const {
    auto* lists = call.scratch_at<SegmentList>(own + lists_);
    for (size_t i = 0; i < classes_.size(); ++i)
      lists[i] = list_segments(classes_[i], block,
                               call.scratch_at<Segment>(own + segments_) + i * blocks_.most_rows());
    const float* gradient = call.operand<float>(1) + blocks_.first_pixel(block) * sizes_.outputs;
    for (int64_t p = panel_parts_.first(panel_part); p < panel_parts_.first(panel_part + 1); ++p) {
      const Panel& panel = panels_[p];
      routines_.pack({gradient + panel.first, sizes_.outputs, 1, block.size(), panel.width,
                      call.scratch_at(own), block.size()});
      for (size_t i = 0; i < classes_.size(); ++i) {
        const int64_t turn =
            (p - panel_parts_.first(panel_part)) * std::ssize(classes_) + static_cast<int64_t>(i);
        if (accumulate && lists[i].empty()) continue;
        routines_.convolution->multiply(
            {classes_[i].rows[channel_part], lists[i], call.operand<float>(0) + panel.group * depth_,
             sizes_.x.stride * sizes_.inputs, call.scratch_at(own), panel.width, sums + panel.first,
             accumulate,
             look_ahead(call, block, turn, panel_parts_.size(panel_part) * std::ssize(classes_))});
      }
    }
  }

  const Routines& routines_;
  ir::Convolution sizes_;
  int64_t depth_;  // A group's input channels.
  int64_t pixels_, input_count_;
  std::vector<Panel> panels_;
  PixelBlocks blocks_;
  Split block_parts_, channel_parts_, panel_parts_;
  std::vector<Class> classes_;
  int64_t segments_ = 0, lists_ = 0, thread_bytes_ = 0;  // A thread's scratch starts with a packed panel.
  PartialSums sums_;
};

}  // namespace

std::unique_ptr<Kernel> make_convolution_to_filter(const Site& site) {
  const ir::Convolution sizes = ir::Convolution::of(site.node.attributes);
  if (sizes.is_depthwise()) return make_depthwise(site, sizes);
  std::unique_ptr<Kernel> direct = std::make_unique<ConvolveToFilter>(site, sizes);
  const WinogradRoutines* winograd = choose_winograd(site, sizes);
  return winograd != nullptr ? make_winograd_to_filter(site, sizes, *winograd, std::move(direct))
                             : std::move(direct);
}

}  // namespace wootz::cpu
