#include "cpu/kernels/winograd.h"

#include <cmath>

namespace wootz::cpu {
namespace {

// The direct kernels skip the taps that fall outside the image.
double taps_inside(const ir::Convolution::Axis& axis) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap)
    count += (Range{axis.source(0, tap), axis.source(axis.output, tap)} & Range{0, axis.input}).size();
  return static_cast<double>(count);
}

}  // namespace

bool scatters_patches(const Site& site, const ir::Convolution& sizes) {
  const auto tiles = [](int64_t height, int64_t width) { return divide_up(height, 2) * divide_up(width, 2); };
  return site.node.is(ir::kConvolutionToInput) && sizes.batch >= 4 * int64_t{site.threads} &&
         8 * tiles(sizes.y.output, sizes.x.output) <= 7 * tiles(sizes.y.input, sizes.x.input);
}

bool suits_winograd(const Site& site, const ir::Convolution& sizes) {
  const auto fits = [](const ir::Convolution::Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!fits(sizes.y) || !fits(sizes.x) || sizes.groups != 1) return false;
  const bool tiles_input = site.node.is(ir::kConvolutionToInput) && !scatters_patches(site, sizes);
  const Shape tiled = tiles_input ? sizes.input_shape() : sizes.output_shape();
  const TileGrid grid = grid_over(tiled, tiled);
  const int64_t bands = sizes.batch * grid.tiles_down;
  const auto tiles = static_cast<double>(bands * grid.tiles_across);
  const auto inputs = static_cast<double>(sizes.inputs);
  const auto outputs = static_cast<double>(sizes.outputs);

  // Measured costs, in multiply-adds.
  constexpr double kTerm = 1.1;       // A product with a short depth.
  constexpr double kChannel = 150;    // Transforming a channel of a tile.
  constexpr double kWeight = 120;     // Transforming a filter's nine taps.
  constexpr double kFetchTerms = 64;  // Each thread reads all the filter's terms.
  const double imbalance = static_cast<double>(round_up(bands, site.threads)) / static_cast<double>(bands);
  const double cost =
      imbalance * tiles * (kTerm * kWinogradTerms * inputs * outputs + kChannel * (inputs + outputs)) +
      (kWeight + kFetchTerms * site.threads) * inputs * outputs;

  return cost <
         static_cast<double>(sizes.batch) * taps_inside(sizes.y) * taps_inside(sizes.x) * inputs * outputs;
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
