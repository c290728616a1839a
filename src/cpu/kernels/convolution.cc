// A convolution, or its gradient by the input. A task takes a block of pixels, whose source stays in L2, past
// the packed weights, a piece at a time.

#include <numeric>
#include <tuple>

#include "base/text.h"
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/stencil.h"
#include "cpu/kernels/winograd.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kPieceFloats = 6 << 10;   // Of the weights: they stay in L1.
constexpr int64_t kBlockFloats = 48 << 10;  // Of the source and the target together.

// Where each tap's weights are packed: those of a class lie together, in the order of their sources.
Dims place_taps(const ir::Convolution& sizes, bool goes_back) {
  Dims taps(sizes.taps());
  std::iota(taps.begin(), taps.end(), 0);
  if (!goes_back) return taps;
  Dims places = taps;
  std::ranges::sort(taps, {}, [&](int64_t tap) {
    return std::tuple{tap / sizes.x.taps * sizes.y.dilation % sizes.y.stride,
                      tap % sizes.x.taps * sizes.x.dilation % sizes.x.stride, -tap};
  });
  for (int64_t place = 0; place < taps.rank(); ++place) places[taps[place]] = place;
  return places;
}

class Convolve final : public Kernel {
 public:
  Convolve(const Site& site, const ir::Convolution& sizes)
      : routines_(site.routines),
        sizes_(sizes),
        goes_back_(site.node.is(ir::kConvolutionToInput)),
        threads_(site.threads),
        stencil_(sizes, goes_back_),
        tap_depth_(stencil_.source()[3] / sizes.groups),
        depth_(sizes.taps() * tap_depth_),
        is_thin_(stencil_.target()[3] / sizes.groups <= ConvolutionRoutines::kMostThinColumns &&
                 tap_depth_ % routines_.lanes == 0),
        tap_places_(place_taps(sizes, goes_back_)),
        panels_(cut_into_panels(sizes.groups, stencil_.target()[3], routines_)),
        padded_columns_(panels_.back().padded_before + round_up(panels_.back().width, routines_.lanes)),
        pieces_(depth_, is_thin_ ? 1 : divide_up(depth_ * routines_.panel, kPieceFloats)),
        blocks_(stencil_.target(), block_pixels(), threads_) {
    for (int64_t i = 0; i < stencil_.class_count(); ++i) classes_.push_back(plan_class(i));
    // Few blocks are shared out by columns.
    const bool has_few = blocks_.count() < 4 * threads_ && blocks_.count() % threads_ != 0;
    const double cycles = static_cast<double>(sizes.output_shape().count(0, 3)) *
                          static_cast<double>(sizes.filter_shape().count()) /
                          static_cast<double>(2 * routines_.lanes);
    const bool is_worth_threads = Split::for_threads(threads_, cycles / threads_, threads_).parts() > 1;
    panel_parts_ = Split(std::ssize(panels_), has_few && is_worth_threads ? 2 * threads_ : 1);
    tasks_ = Split(blocks_.count() * panel_parts_.parts(), is_worth_threads ? 16 * threads_ : 1);
    if (panel_parts_.parts() == 1) stretches_ = {blocks_.count(), stencil_.target()[3]};

    preparation_ = {
        {1},
        text("taps ", tap_places_, goes_back_ ? " going back in " : " in ", sizes.groups, " groups"),
        depth_ * padded_columns_ * size_of(DType::kFloat32)};
    Layout own;
    own.add_bytes(blocks_.most_pixels() * static_cast<int64_t>(sizeof(RowPlace)));
    lists_ = own.add_bytes(stencil_.class_count() * static_cast<int64_t>(sizeof(PixelList)));
    thread_bytes_ = own.bytes();
    scratch_.add_bytes(thread_bytes_ * threads_);
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    // The filter is read along its rows: going forward a few at a time, and going back a panel's worth.
    const Split bands(tap_depth_, divide_up(tap_depth_, goes_back_ ? 1024 : 32));
    const int64_t panels = std::ssize(panels_);
    const auto cost = 0.5 * static_cast<double>(bands.largest() * routines_.panel);
    Split::for_threads(sizes_.taps() * bands.parts() * panels, cost, threads_)
        .run(call.team, [&](int64_t first, int64_t count, int) {
          for (int64_t task = first; task < first + count; ++task) {
            const int64_t band = task / panels % bands.parts();
            pack(call.operand<float>(1), task / panels / bands.parts(), bands[band], panels_[task % panels],
                 reinterpret_cast<float*>(target));
          }
        });
  }

  void run(const Invocation& call) const override {
    tasks_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      for (int64_t task = first; task < first + count; ++task) run_task(call, task, thread);
    });
  }

 private:
  using PixelList = std::span<const RowPlace>;

  struct Step {
    const Panel& panel;
    int64_t piece;
  };

  // A class's segments within each piece of the depth.
  struct Class {
    std::vector<std::vector<Segment>> pieces;
    int64_t opening = 0;  // The piece that writes the target first.
  };

  bool streams_weights() const { return depth_ * padded_columns_ > kBlockFloats; }

  int64_t block_pixels() const {
    const int64_t pixels = stencil_.target().count(0, 3);
    const int64_t floats_each = divide_up(stencil_.source().count() + stencil_.target().count(), pixels);
    // A piece of the weights must serve enough pixels to pay for being fetched.
    const int64_t fewest = (streams_weights() ? 224 : 72) *
                           (goes_back_ ? std::min(sizes_.y.stride * sizes_.x.stride, sizes_.taps()) : 1);
    return std::max(std::min({kBlockFloats / floats_each, divide_up(pixels, threads_), int64_t{1024}}),
                    fewest);
  }

  Class plan_class(int64_t pixel_class) const {
    std::vector<Segment> taps = stencil_.taps_of(pixel_class);
    for (Segment& tap : taps) tap = {tap.source, tap_places_[tap.first_row] * tap_depth_, tap_depth_};
    std::ranges::sort(taps, {}, &Segment::first_row);
    Class plan{std::vector<std::vector<Segment>>(pieces_.parts())};
    int64_t piece = 0;
    for (Segment tap : taps) {
      while (tap.length > 0) {
        while (pieces_.first(piece + 1) <= tap.first_row) ++piece;
        const int64_t length = std::min(tap.length, pieces_.first(piece + 1) - tap.first_row);
        append(plan.pieces[piece], {tap.source, tap.first_row, length});
        tap = {tap.source + length, tap.first_row + length, tap.length - length};
      }
    }
    while (plan.opening < piece && plan.pieces[plan.opening].empty()) ++plan.opening;
    return plan;
  }

  static void append(std::vector<Segment>& segments, Segment next) {
    Segment* last = segments.empty() ? nullptr : &segments.back();
    if (last != nullptr && last->source + last->length == next.source &&
        last->first_row + last->length == next.first_row) {
      last->length += next.length;
    } else {
      segments.push_back(next);
    }
  }

  void pack(const float* filter, int64_t tap, Range band, const Panel& panel, float* packed) const {
    const int64_t group_inputs = sizes_.inputs / sizes_.groups;
    const int64_t input = goes_back_ ? panel.first - panel.group * group_inputs : band.first;
    const int64_t output = goes_back_ ? panel.group * tap_depth_ + band.first : panel.first;
    const float* source = filter + (tap * group_inputs + input) * sizes_.outputs + output;
    const int64_t first_row = tap_places_[tap] * tap_depth_ + band.first;
    float* target = packed + panel.padded_before * depth_;
    if (!is_thin_) {
      routines_.pack({source, goes_back_ ? 1 : sizes_.outputs, goes_back_ ? sizes_.outputs : 1, band.size(),
                      panel.width, target, depth_, first_row});
    } else if (goes_back_) {
      routines_.move_rows({source, sizes_.outputs}, {}, {target + first_row, depth_}, panel.width,
                          band.size(), false);
    } else {
      routines_.transpose({source, sizes_.outputs}, {target + first_row, depth_}, band.size(), panel.width);
    }
  }

  void run_task(const Invocation& call, int64_t task, int thread) const {
    const PixelBlock block = blocks_[task % blocks_.count()];
    auto* rows = call.scratch_at<RowPlace>(thread * thread_bytes_);
    auto* lists = call.scratch_at<PixelList>(thread * thread_bytes_ + lists_);
    for (int64_t i = 0; i < std::ssize(classes_); ++i) {
      lists[i] = stencil_.list_pixels(i, block, rows);
      rows += lists[i].size();
    }
    const int64_t part = task / blocks_.count();
    // The larger of the source and the target is passed over once, and the other stays in L2.
    const int64_t panels = panel_parts_.size(part);
    const int64_t pieces = pieces_.parts();
    const bool goes_deep_first =
        stencil_.source().count() * panel_parts_.parts() <= stencil_.target().count();
    const auto step_at = [&](int64_t i) {
      return Step{panels_[panel_parts_.first(part) + (goes_deep_first ? i / pieces : i % panels)],
                  goes_deep_first ? i % pieces : i / panels};
    };
    for (int64_t i = 0; i < panels * pieces; ++i)
      multiply(call, lists, step_at(i), step_at((i + 1) % (panels * pieces)));
    const int64_t channels = stencil_.target()[3];
    call.finish({task, blocks_.first_pixel(block) * channels, block.size() * channels, thread});
  }

  void multiply(const Invocation& call, const PixelList* lists, Step step, Step next) const {
    const auto* packed = reinterpret_cast<const float*>(call.prepared);
    const Panel& panel = step.panel;
    const int64_t piece = step.piece;
    const auto takes_part = [&](size_t i) {
      return !lists[i].empty() && (piece == classes_[i].opening || !classes_[i].pieces[piece].empty());
    };
    // The class with the most pixels fetches the next piece, unless all the weights stay in L2.
    size_t fetcher = classes_.size();
    for (size_t i = 0; i < classes_.size() && streams_weights(); ++i) {
      if (takes_part(i) && (fetcher == classes_.size() || lists[i].size() > lists[fetcher].size()))
        fetcher = i;
    }
    const int64_t next_width = round_up(next.panel.width, routines_.lanes);
    const Lookahead ahead = {
        packed + next.panel.padded_before * depth_ + pieces_.first(next.piece) * next_width,
        pieces_.size(next.piece) * next_width};
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (!takes_part(i)) continue;
      (is_thin_ ? routines_.convolution->multiply_thin : routines_.convolution->multiply)(
          {lists[i], classes_[i].pieces[piece], call.operand<float>(0) + panel.group * tap_depth_,
           is_thin_ ? depth_ : 1, packed + panel.padded_before * depth_, panel.width,
           call.result<float>() + panel.first, piece > classes_[i].opening,
           i == fetcher ? ahead : Lookahead{}});
    }
  }

  const Routines& routines_;
  ir::Convolution sizes_;
  bool goes_back_;
  int threads_;
  Stencil stencil_;
  int64_t tap_depth_, depth_;
  bool is_thin_;
  Dims tap_places_;
  std::vector<Panel> panels_;
  int64_t padded_columns_;
  Split pieces_;  // Of the depth.
  PixelBlocks blocks_;
  std::vector<Class> classes_;
  Split panel_parts_, tasks_;
  int64_t lists_ = 0, thread_bytes_ = 0;  // A thread's scratch has the pixels, then a list for each class.
};

}  // namespace

std::unique_ptr<Kernel> make_convolution(const Site& site) {
  const ir::Convolution sizes = ir::Convolution::of(site.node.attributes);
  if (sizes.is_depthwise()) return make_depthwise(site, sizes);
  std::unique_ptr<Kernel> direct = std::make_unique<Convolve>(site, sizes);
  const WinogradRoutines* winograd = choose_winograd(site, sizes);
  return winograd != nullptr ? make_winograd(site, sizes, *winograd, std::move(direct)) : std::move(direct);
}

}  // namespace wootz::cpu
