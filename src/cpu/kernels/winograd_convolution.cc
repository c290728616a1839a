// A convolution, or its gradient by the input, in Winograd's form. A task takes some rows of tiles: it
// spreads their patches, multiplies each plane of terms by the filter's, and gathers the outputs.

#include "base/text.h"
#include "cpu/kernels/stencil.h"
#include "cpu/kernels/winograd.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kPackedRows = 32;          // Of a panel's taps, which stay in L1 until they are spread.
constexpr int64_t kCachedFloats = 48 << 10;  // The filter's terms, or the tiles', that L2 keeps.

class Winograd final : public Kernel {
 public:
  Winograd(const Site& site, const ir::Convolution& sizes, const WinogradRoutines& transforms,
           std::unique_ptr<Kernel> direct)
      : routines_(site.routines),
        transforms_(transforms),
        form_(transforms.form),
        taps_(int64_t{form_.side()} * form_.side()),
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
        source_channels_(site.shape(0)[3]),
        target_channels_(site.result_shape()[3]),
        depth_(source_channels_ * (goes_back_ ? 1 : form_.phases())),
        columns_(target_channels_ * (goes_back_ ? form_.phases() : 1)),
        panels_(cut_into_panels(columns_ / target_channels_, columns_, routines_)),
        padded_columns_(panels_.back().padded_before + round_up(panels_.back().width, routines_.lanes)),
        filter_stride_(spread_stride(depth_ * padded_columns_)),
        streams_filter_(form_.terms() * filter_stride_ > kCachedFloats),
        source_check_(site, site.shape(0).count(), scratch_),
        filter_check_(site, site.shape(1).count(), scratch_) {
    // A filter that comes from further than L2 must serve enough tiles to pay for that.
    chunk_ = round_up(
        std::max<int64_t>(kCachedFloats / (form_.terms() * (depth_ + columns_)), streams_filter_ ? 60 : 24),
        12);
    const int64_t bands = sizes.batch * tiles_.tiles_down;
    const int64_t tasks =
        round_up(divide_up(bands, std::max<int64_t>(chunk_ / tiles_.tiles_across, 1)), threads_);
    bands_ = !scatters_                         ? Split(bands, tasks)
             : shares_whole_images(site, sizes) ? Split(bands, tasks, tiles_.tiles_down)
                                                : Split(bands, threads_);
    stretches_ = {bands_.parts(), target_channels_};

    Layout prepared;
    prepared.add_floats(form_.terms() * filter_stride_);
    is_finite_ = prepared.add_bytes(sizeof(bool));
    preparation_ = {
        {1}, text("terms", goes_back_ ? " going back" : "", is_turned_ ? ", turned" : ""), prepared.bytes()};

    Layout own;
    own.add_floats(std::max(source_channels_, target_channels_));
    packed_ = ScratchPlanes(taps_, kPackedRows, routines_.panel, own);
    inputs_ = ScratchPlanes(form_.terms(), chunk_, row_stride_for(depth_), own);
    outputs_ = ScratchPlanes(form_.terms(), chunk_, row_stride_for(padded_columns_), own);
    thread_bytes_ = own.bytes();
    threads_start_ = scratch_.add_bytes(thread_bytes_ * threads_);
    fallback_.emplace(std::move(direct), scratch_);
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    *reinterpret_cast<bool*>(target + is_finite_) = filter_check_.passes(call, call.operand<float>(1));
    const Split rows(source_channels_, divide_up(source_channels_, kPackedRows));
    const int64_t blocks = depth_ / source_channels_ * rows.parts();
    const int64_t panels = std::ssize(panels_);
    Split::for_threads(blocks * panels, static_cast<double>(4 * kPackedRows * routines_.panel), threads_)
        .run(call.team, [&](int64_t first, int64_t count, int thread) {
          // The filter is read along its rows.
          for (int64_t i = first; i < first + count; ++i) {
            const int64_t block = goes_back_ ? i % blocks : i / panels;
            spread_filter(call.operand<float>(1), block / rows.parts(), rows[block % rows.parts()],
                          panels_[goes_back_ ? i / blocks : i % panels], packed_.in(memory_of(call, thread)),
                          reinterpret_cast<float*>(target));
          }
        });
  }

  void run(const Invocation& call) const override {
    const bool is_finite = *reinterpret_cast<const bool*>(call.prepared + is_finite_) &&
                           source_check_.passes(call, call.operand<float>(0));
    if (!is_finite) fallback_->run(call);
    call.team.for_each(bands_.parts(), [&](int64_t task, int thread) {
      const Range rows = {first_row_of(bands_[task].first), first_row_of(bands_[task].last)};
      if (is_finite) run_bands(call, bands_[task], rows, memory_of(call, thread));
      call.finish({task, rows.first * row_floats(), rows.size() * row_floats(), thread});
    });
  }

 private:
  std::byte* memory_of(const Invocation& call, int thread) const {
    return call.scratch + threads_start_ + thread * thread_bytes_;
  }

  const TileGrid& source_grid() const { return scatters_ ? tiles_ : patches_; }
  const TileGrid& target_grid() const { return scatters_ ? patches_ : tiles_; }
  int64_t row_floats() const { return target_grid().width * target_channels_; }

  // Where a row of tiles starts in the result, among the rows of all images.
  int64_t first_row_of(int64_t band) const {
    const TileGrid& grid = target_grid();
    const int64_t row = band % grid.tiles_down * 2 * (scatters_ ? form_.stride : 1) - grid.top;
    return band / grid.tiles_down * grid.height + std::clamp<int64_t>(row, 0, grid.height);
  }

  // Going back, the filter's channels swap roles, and the phases go with the panels instead of the rows.
  void spread_filter(const float* filter, int64_t rows_phase, Range rows, const Panel& panel, Planes packed,
                     float* terms) const {
    const int64_t row_stride = goes_back_ ? 1 : target_channels_;
    const int64_t column_stride = goes_back_ ? source_channels_ : 1;
    const float* corner = filter + rows.first * row_stride + panel.first % target_channels_ * column_stride;
    for (int64_t i = 0; i < taps_; ++i) {
      const int64_t tap = form_.tap(goes_back_ ? panel.group : rows_phase, is_turned_ ? taps_ - 1 - i : i);
      routines_.pack({corner + tap * source_channels_ * target_channels_, row_stride, column_stride,
                      rows.size(), panel.width, packed.data + i * packed.plane_stride, rows.size()});
    }
    const int64_t width = round_up(panel.width, routines_.lanes);
    const int64_t first_row = rows_phase * source_channels_ + rows.first;
    transforms_.spread_filter(packed,
                              {terms + panel.padded_before * depth_ + first_row * width, filter_stride_, 0},
                              rows.size() * width);
  }

  void run_bands(const Invocation& call, Range bands, Range rows, std::byte* own) const {
    if (scatters_) {
      std::fill_n(call.result<float>() + rows.first * row_floats(), rows.size() * row_floats(), 0.0F);
      if (bands.first % tiles_.tiles_down != 0) --bands.first;  // Its patches reach into these rows.
    }
    const int64_t first = bands.first * tiles_.tiles_across;
    const int64_t count = bands.size() * tiles_.tiles_across;
    const Split chunks(count, divide_up(count, chunk_), 12);
    for (int64_t i = 0; i < chunks.parts(); ++i)
      run_chunk(call, first + chunks.first(i), chunks.size(i), rows, own);
  }

  void run_chunk(const Invocation& call, int64_t first, int64_t count, Range rows, std::byte* own) const {
    const Planes inputs = inputs_.in(own);
    const Planes outputs = outputs_.in(own);
    auto* const spare = reinterpret_cast<float*>(own);
    (scatters_ ? transforms_.spread_tiles : transforms_.spread_patches)(
        {source_grid(), first, count, source_channels_, inputs, spare}, call.operand<float>(0));
    for (int64_t term = 0; term < form_.terms(); ++term) {
      // A panel's last vector may run into the next panel's columns, which are written after it.
      for (const Panel& panel : panels_) {
        const int64_t width = round_up(panel.width, routines_.lanes);
        const float* weights = reinterpret_cast<const float*>(call.prepared) + term * filter_stride_ +
                               panel.padded_before * depth_;
        const bool is_last = term + 1 == form_.terms() && &panel == &panels_.back();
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
    (scatters_ ? transforms_.gather_patches : transforms_.gather_tiles)(
        {target_grid(), first, count, target_channels_, outputs, spare, rows.first, rows.last},
        call.result<float>());
  }

  const Routines& routines_;
  const WinogradRoutines& transforms_;
  WinogradForm form_;
  int64_t taps_;  // Of a phase.
  bool goes_back_, scatters_;
  bool is_turned_;  // The filter, about its centre.
  int threads_;
  TileGrid patches_, tiles_;
  int64_t source_channels_, target_channels_;
  int64_t depth_, columns_;  // The same, for all phases.
  std::vector<Panel> panels_;
  int64_t padded_columns_;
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
                                      const WinogradRoutines& transforms, std::unique_ptr<Kernel> direct) {
  return std::make_unique<Winograd>(site, sizes, transforms, std::move(direct));
}

}  // namespace wootz::cpu
