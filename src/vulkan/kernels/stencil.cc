#include "vulkan/kernels/stencil.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace wootz::vulkan {

Stencil::Stencil(const ir::Convolution::Axis& axis)
    : sources_(axis.input),
      results_(axis.output),
      taps_(axis.taps),
      source_step_(axis.stride),
      tap_step_(axis.dilation) {
  constexpr int64_t kMostReach = 1 << 29;
  const int64_t reach = axis.input + axis.padding + axis.output * axis.stride + axis.taps * axis.dilation;
  if (reach >= kMostReach) {
    fail(ErrorCode::kUnsupported, "a convolution with its padding, stride and dilation spans ", reach,
         " pixels, and the GPU's limit is 2^29");
  }
}

Stencil Stencil::to_output(const ir::Convolution::Axis& axis) {
  Stencil stencil(axis);
  stencil.phases_ = {{static_cast<int32_t>(axis.output), 0, static_cast<int32_t>(axis.taps),
                      static_cast<int32_t>(-axis.padding)}};
  return stencil;
}

Stencil Stencil::to_input(const ir::Convolution::Axis& axis) {
  Stencil stencil(axis);
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  std::swap(stencil.sources_, stencil.results_);
  stencil.source_step_ = 1;
  stencil.tap_step_ = -axis.dilation / common;
  stencil.tap_period_ = axis.stride / common;
  for (int64_t first = 0; first < std::min(axis.stride, axis.input); ++first)
    stencil.phases_.push_back({static_cast<int32_t>(divide_up(axis.input - first, axis.stride)), 0, 0, 0});
  // Each tap of the first period starts a phase of its own.
  for (int64_t tap = 0; tap < std::min(axis.taps, stencil.tap_period_); ++tap) {
    const int64_t place = axis.source(0, tap);
    const int64_t first = (place % axis.stride + axis.stride) % axis.stride;
    if (first >= axis.input) continue;
    Phase& phase = stencil.phases_[first];
    phase.first_tap = static_cast<int32_t>(tap);
    phase.taps = static_cast<int32_t>(divide_up(axis.taps - tap, stencil.tap_period_));
    phase.origin = static_cast<int32_t>((first - place) / axis.stride);
  }
  return stencil;
}

int64_t Stencil::most_taps() const { return std::ranges::max(phases_, {}, &Phase::taps).taps; }

void Stencil::add_to(std::vector<Parameter>& parameters, const Site& site) const {
  parameters.insert(parameters.end(), {Reads{site.constant(std::as_bytes(std::span(phases_)))}, sources_,
                                       results_, taps_, phases(), source_step_, tap_step_, tap_period_});
}

}  // namespace wootz::vulkan
