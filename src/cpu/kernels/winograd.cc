#include "cpu/kernels/winograd.h"

#include <cmath>

#include "cpu/kernels/stencil.h"

namespace wootz::cpu {
namespace {

// The direct kernels skip the taps that fall outside the image.
double taps_inside(const ir::Convolution::Axis& axis) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap) count += outputs_inside(axis, tap).size();
  return static_cast<double>(count);
}

bool saves_time(const Site& site, const ir::Convolution& sizes, WinogradForm form) {
  const bool scatters = scatters_patches(site, sizes);
  const bool tiles_input = site.node.is(ir::kConvolutionToInput) && !scatters;
  const Shape tiled = tiles_input ? sizes.input_shape() : sizes.output_shape();
  const TileGrid grid = grid_over(tiled, tiled);
  const int64_t bands = sizes.batch * grid.tiles_down;
  const int64_t bands_each =
      divide_up(bands, site.threads) + (scatters && !shares_whole_images(site, sizes) ? 1 : 0);
  const auto tiles = static_cast<double>(bands_each * site.threads * grid.tiles_across);
  const auto inputs = static_cast<double>(sizes.inputs);
  const auto outputs = static_cast<double>(sizes.outputs);
  const double depth = inputs * form.phases();

  // Measured costs for each term, in multiply-adds.
  constexpr double kProduct = 1.1;  // With a short depth.
  constexpr double kChannel = 9.4;  // Transforming a channel of a tile.
  constexpr double kWeight = 7.5;   // Transforming the filter.
  constexpr double kFetch = 4;      // Each thread reads all the filter's terms.
  const double cost = tiles * (kProduct * depth * outputs + kChannel * (depth + outputs)) +
                      (kWeight + kFetch * site.threads) * depth * outputs;

  return cost * form.terms() <
         static_cast<double>(sizes.batch) * taps_inside(sizes.y) * taps_inside(sizes.x) * inputs * outputs;
}

}  // namespace

const WinogradRoutines* choose_winograd(const Site& site, const ir::Convolution& sizes) {
  for (const WinogradRoutines* routines : site.routines.winograd) {
    const auto fits = [form = routines->form](const ir::Convolution::Axis& axis) {
      return axis.taps == form.taps && axis.stride == form.stride && axis.dilation == 1;
    };
    if (fits(sizes.y) && fits(sizes.x) && sizes.groups == 1 && saves_time(site, sizes, routines->form))
      return routines;
  }
  return nullptr;
}

bool shares_whole_images(const Site& site, const ir::Convolution& sizes) {
  return sizes.batch >= 4 * int64_t{site.threads} || sizes.batch % site.threads == 0;
}

bool scatters_patches(const Site& site, const ir::Convolution& sizes) {
  if (!site.node.is(ir::kConvolutionToInput)) return false;
  const auto tiles = [](int64_t height, int64_t width) { return divide_up(height, 2) * divide_up(width, 2); };
  return sizes.y.stride > 1 ||
         (shares_whole_images(site, sizes) &&
          8 * tiles(sizes.y.output, sizes.x.output) <= 7 * tiles(sizes.y.input, sizes.x.input));
}

TileGrid grid_over(const Shape& images, const Shape& target, int64_t top, int64_t left) {
  return {images[1], images[2], images[3], top, left, divide_up(target[1], 2), divide_up(target[2], 2)};
}

bool FiniteCheck::passes(const Invocation& call, const float* values) const {
  float sum = 0;
  sum_.run(call, reinterpret_cast<const std::byte*>(values), reinterpret_cast<std::byte*>(&sum));
  return std::isfinite(sum);
}

Fallback::Fallback(std::unique_ptr<Kernel> kernel, Layout& scratch)
    : kernel_(std::move(kernel)),
      scratch_(scratch.add_bytes(kernel_->scratch_bytes())),
      prepared_(scratch.add_bytes(kernel_->preparation().bytes)) {}

void Fallback::run(const Invocation& call) const {
  const Invocation own = {call.operands, call.results, call.scratch + scratch_, call.scratch + prepared_,
                          call.team};
  kernel_->prepare(own, call.scratch + prepared_);
  kernel_->run(own);
}

}  // namespace wootz::cpu
