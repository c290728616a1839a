// A convolution, or its gradient by the input, in Winograd's form. A task takes some rows of tiles: it
// spreads their patches, multiplies each plane of terms by the filter's, and gathers the outputs.

#include "base/text.h"
#include "cpu/kernels/stencil.h"
#include "cpu/kernels/winograd.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kPackedRows = 32;          // Of a panel's taps, which stay in L1 until they are spread.
constexpr int64_t kCachedFloats = 48 << 10;  // The filter's terms, or the tiles', that L2 keeps.

class Winograd final : public Kernel {
 public:
  Winograd(const Site& site, const ir::Convolution& sizes, std::unique_ptr<Kernel> direct)
      : routines_(site.routines),
        goes_back_(site.node.is(ir::kConvolutionToInput)),
        scatters_(scatters_patches(site, sizes)),
        is_turned_(goes_back_ && !scatters_),
        threads_(site.threads),
        patches_(is_turned_ ? grid_over(sizes.output_shape(), sizes.input_shape(), 2 - sizes.y.padding,
                                        2 - sizes.x.padding)
                            : grid_over(sizes.input_shape(), sizes.output_shape(), sizes.y.padding,
                                        sizes.x.padding)),
        tiles_(is_turned_ ? grid_over(sizes.input_shape(), sizes.input_shape())
                          : grid_over(sizes.output_shape(), sizes.output_shape())),
        depth_(site.shape(0)[3]),
        columns_(site.result_shape()[3]),
        panels_(cut_into_panels(1, columns_, routines_)),
        filter_stride_(spread_stride(depth_ * round_up(columns_, routines_.lanes))),
        streams_filter_(kWinogradTerms * filter_stride_ > kCachedFloats),

        source_check_(site, site.shape(0).count(), scratch_),
        filter_check_(site, site.shape(1).count(), scratch_) {
    // A filter that comes from further than L2 must serve enough tiles to pay for that.
    chunk_ = round_up(
        std::max<int64_t>(kCachedFloats / (kWinogradTerms * (depth_ + columns_)), streams_filter_ ? 60 : 24),
        12);
    const int64_t bands = sizes.batch * tiles_.tiles_down;
    bands_ =
        Split(bands, round_up(divide_up(bands, std::max<int64_t>(chunk_ / tiles_.tiles_across, 1)), threads_),
              scatters_ ? tiles_.tiles_down : 1);
    stretches_ = {bands_.parts(), columns_};

    Layout prepared;
    prepared.add_floats(kWinogradTerms * filter_stride_);
    is_finite_ = prepared.add_bytes(sizeof(bool));
    preparation_ = {
        {1}, text("terms", goes_back_ ? " going back" : "", is_turned_ ? ", turned" : ""), prepared.bytes()};

    Layout own;
    own.add_floats(std::max(depth_, columns_));
    packed_ = ScratchPlanes(kTaps, kPackedRows, routines_.panel, own);
    inputs_ = ScratchPlanes(kWinogradTerms, chunk_, row_stride_for(depth_), own);
    outputs_ =
        ScratchPlanes(kWinogradTerms, chunk_, row_stride_for(round_up(columns_, routines_.lanes)), own);
    thread_bytes_ = own.bytes();
    threads_start_ = scratch_.add_bytes(thread_bytes_ * threads_);
    fallback_.emplace(std::move(direct), scratch_);
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    *reinterpret_cast<bool*>(target + is_finite_) = filter_check_.passes(call, call.operand<float>(1));
    const Split rows(depth_, divide_up(depth_, kPackedRows));
    const int64_t panels = std::ssize(panels_);
    Split::for_threads(rows.parts() * panels, static_cast<double>(4 * kPackedRows * routines_.panel),
                       threads_)
        .run(call.team, [&](int64_t first, int64_t count, int thread) {
          // The filter is read along its rows.
          for (int64_t i = first; i < first + count; ++i) {
            spread_filter(call.operand<float>(1), rows[goes_back_ ? i % rows.parts() : i / panels],
                          panels_[goes_back_ ? i / rows.parts() : i % panels],
                          packed_.in(memory_of(call, thread)), reinterpret_cast<float*>(target));
          }
        });
  }

  void run(const Invocation& call) const override {
    const bool is_finite = *reinterpret_cast<const bool*>(call.prepared + is_finite_) &&
                           source_check_.passes(call, call.operand<float>(0));
    if (!is_finite) fallback_->run(call);
    call.team.for_each(bands_.parts(), [&](int64_t task, int thread) {
      const Range bands = bands_[task];
      const Range elements = {start_of(bands.first), start_of(bands.last)};
      if (scatters_ && is_finite) std::fill_n(call.result<float>() + elements.first, elements.size(), 0.0F);
      const int64_t count = bands.size() * tiles_.tiles_across;
      const Split chunks(count, divide_up(count, chunk_), 12);
      for (int64_t i = 0; i < chunks.parts() && is_finite; ++i)
        run_chunk(call, bands.first * tiles_.tiles_across + chunks.first(i), chunks.size(i),
                  memory_of(call, thread));
      call.finish({task, elements.first, elements.size(), thread});
    });
  }

 private:
  std::byte* memory_of(const Invocation& call, int thread) const {
    return call.scratch + threads_start_ + thread * thread_bytes_;
  }

  const TileGrid& source_grid() const { return scatters_ ? tiles_ : patches_; }
  const TileGrid& target_grid() const { return scatters_ ? patches_ : tiles_; }

  // The first element of the result in a row of tiles.
  int64_t start_of(int64_t band) const {
    const TileGrid& grid = target_grid();
    return (band / grid.tiles_down * grid.height + band % grid.tiles_down * 2) * grid.width * columns_;
  }

  // Going back, the filter's channels swap roles.
  void spread_filter(const float* filter, Range rows, const Panel& panel, Planes packed, float* terms) const {
    const int64_t row_stride = goes_back_ ? 1 : columns_;
    const int64_t column_stride = goes_back_ ? depth_ : 1;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const float* matrix = filter + (is_turned_ ? kTaps - 1 - tap : tap) * depth_ * columns_;
      routines_.pack({matrix + rows.first * row_stride + panel.first * column_stride, row_stride,
                      column_stride, rows.size(), panel.width, packed.data + tap * packed.plane_stride,
                      rows.size()});
    }
    const int64_t width = round_up(panel.width, routines_.lanes);
    routines_.winograd->spread_filter(
        packed, {terms + panel.padded_before * depth_ + rows.first * width, filter_stride_, 0}, 1,
        rows.size() * width);
  }

  void run_chunk(const Invocation& call, int64_t first, int64_t count, std::byte* own) const {
    const Planes inputs = inputs_.in(own);
    const Planes outputs = outputs_.in(own);
    auto* const spare = reinterpret_cast<float*>(own);
    const WinogradRoutines& transforms = *routines_.winograd;
    (scatters_ ? transforms.spread_tiles : transforms.spread_patches)(
        {source_grid(), first, count, depth_, inputs, spare}, call.operand<float>(0));
    for (int64_t term = 0; term < kWinogradTerms; ++term) {
      for (const Panel& panel : panels_) {
        const int64_t width = round_up(panel.width, routines_.lanes);
        const float* weights = reinterpret_cast<const float*>(call.prepared) + term * filter_stride_ +
                               panel.padded_before * depth_;
        const bool is_last = term + 1 == kWinogradTerms && &panel == &panels_.back();
        routines_.multiply({.m = count,
                            .n = width,
                            .k = depth_,
                            .a = inputs.data + term * inputs.plane_stride,
                            .a_row_stride = inputs.row_stride,
                            .a_depth_stride = 1,
                            .b = weights,
                            .b_row_stride = Product::kPacked,
                            .c = outputs.data + term * outputs.plane_stride + panel.first,
                            .c_row_stride = outputs.row_stride,
                            .ahead = streams_filter_ && !is_last
                                         ? Lookahead{weights + width * depth_, routines_.panel * depth_}
                                         : Lookahead{}});
      }
    }
    (scatters_ ? transforms.gather_patches : transforms.gather_tiles)(
        {target_grid(), first, count, columns_, outputs, spare}, call.result<float>());
  }

  const Routines& routines_;
  bool goes_back_, scatters_;
  bool is_turned_;  // The filter, about its centre.
  int threads_;
  TileGrid patches_, tiles_;
  int64_t depth_, columns_;
  std::vector<Panel> panels_;
  int64_t filter_stride_;  // From one term's packed matrix to the next.
  bool streams_filter_;

  FiniteCheck source_check_, filter_check_;
  std::optional<Fallback> fallback_;
  int64_t chunk_ = 0;      // The most tiles that are spread at once.
  Split bands_;            // The rows of tiles of all images, among tasks.
  int64_t is_finite_ = 0;  // In the preparation, after the filter's terms.
  ScratchPlanes packed_, inputs_, outputs_;
  int64_t threads_start_ = 0, thread_bytes_ = 0;  // A thread's scratch starts with a spare pixel.
};

}  // namespace

std::unique_ptr<Kernel> make_winograd(const Site& site, const ir::Convolution& sizes,
                                      std::unique_ptr<Kernel> direct) {
  return std::make_unique<Winograd>(site, sizes, std::move(direct));
}

}  // namespace wootz::cpu
