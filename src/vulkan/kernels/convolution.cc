// Convolutions are products that read their patches in place. Depthwise ones have no sum over channels to
// tile, and are bound by memory, so they have direct kernels.

#include <algorithm>
#include <bit>

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/stencil.h"
#include "vulkan/kernels/tiling.h"

namespace wootz::vulkan {
namespace {

// As in shaders/convolution.glsl.
enum class Target { kOutput, kInput, kFilter };

struct Stencils {
  Stencil y, x;

  Stencils(const ir::Convolution& sizes, Target target)
      : y(target == Target::kInput ? Stencil::to_input(sizes.y) : Stencil::to_output(sizes.y)),
        x(target == Target::kInput ? Stencil::to_input(sizes.x) : Stencil::to_output(sizes.x)) {}

  std::vector<Parameter> after(std::vector<Parameter> parameters, const Site& site) const {
    y.add_to(parameters, site);
    x.add_to(parameters, site);
    return parameters;
  }
};

void convolve_in_tiles(const Site& site, const ir::Convolution& sizes, Target target) {
  const Stencils stencils(sizes, target);
  const int64_t channels = site.shape(0)[3] / sizes.groups;
  const int64_t outputs = sizes.outputs / sizes.groups;
  ir::GemmSizes product = {.batch = sizes.groups * stencils.y.phases() * stencils.x.phases(),
                           .m = sizes.batch * stencils.y.most_results() * stencils.x.most_results(),
                           .n = target == Target::kInput ? sizes.inputs / sizes.groups : outputs,
                           .k = stencils.y.most_taps() * stencils.x.most_taps() * channels};
  if (target == Target::kFilter) std::swap(product.m, product.k);
  launch_tiles(
      site, {.shader = "convolution",
             .sizes = product,
             .a_has_quads = has_quads(site.operand(0), channels),
             .b_has_quads = has_quads(site.operand(1), outputs),
             .result = site.output(),
             .result_count = site.result_shape().count(),
             .parameters = stencils.after(
                 {Reads{site.operand(0)}, Reads{site.operand(1)}, sizes.batch, sizes.groups, channels}, site),
             .constants = {static_cast<int64_t>(target)}});
}

bool operands_have_quads(const Site& site, int64_t channels) {
  return has_quads(site.operand(0), channels) && has_quads(site.operand(1), channels);
}

double depthwise_flops(const ir::Convolution& sizes) {
  return 2 * static_cast<double>(sizes.output_shape().count()) * static_cast<double>(sizes.taps());
}

void convolve_depthwise(const Site& site, const ir::Convolution& sizes, Target target) {
  constexpr int64_t kInvocations = 128;
  constexpr int64_t kStrip = 4;
  const Stencils stencils(sizes, target);
  const int64_t strips = stencils.x.phases() * divide_up(stencils.x.most_results(), kStrip);
  const int64_t spots = site.result_shape().count(0, 2) * strips * divide_up(sizes.inputs, 4);
  site.launch({.shader = "depthwise",
               .constants = {kInvocations, kStrip, operands_have_quads(site, sizes.inputs)},
               .parameters = stencils.after({site.output(), Reads{site.operand(0)}, Reads{site.operand(1)},
                                             sizes.batch, sizes.inputs, strips},
                                            site),
               .groups = divide_up(spots, kInvocations),
               .flops = depthwise_flops(sizes)});
}

void convolve_depthwise_to_filter(const Site& site, const ir::Convolution& sizes) {
  constexpr int64_t kInvocations = 64;
  constexpr int64_t kTaps = 9;
  constexpr int64_t kLineQuads = 8;  // Of the cache.
  constexpr int64_t kLeastTurns = 8;
  const int64_t quads = divide_up(sizes.inputs, 4);
  const auto wide = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(quads, kLineQuads)));
  const int64_t seats = kInvocations / wide;
  const int64_t groups_in_part = divide_up(quads, wide) * divide_up(sizes.taps(), kTaps);
  const int64_t pixels = sizes.output_shape().count(0, 3);
  const int64_t wanted_parts = divide_up(16 * site.limits().cores, groups_in_part);
  const int64_t part_pixels =
      seats * std::clamp(divide_up(pixels, seats * wanted_parts), kLeastTurns, kMostTurns / kTaps);
  const int64_t parts = divide_up(pixels, part_pixels);
  const int64_t count = sizes.filter_shape().count();
  const Output target = parts == 1 ? site.output() : Output{site.scratch_floats(parts * count)};
  site.launch({.shader = "depthwise_to_filter",
               .constants = {kInvocations, kInvocations, kTaps, operands_have_quads(site, sizes.inputs)},
               .parameters = Stencils(sizes, Target::kFilter)
                                 .after({target, Reads{site.operand(0)}, Reads{site.operand(1)}, pixels,
                                         part_pixels, sizes.inputs, wide},
                                        site),
               .groups = parts * groups_in_part,
               .flops = depthwise_flops(sizes)});
  if (parts > 1) site.add_up(target.plain, {1, parts, count}, site.result());
}

}  // namespace

void plan_convolution(const Site& site) {
  const auto sizes = ir::Convolution::of(site.attributes());
  const Target target = site.node().is(ir::kConvolution) ? Target::kOutput : Target::kInput;
  if (sizes.is_depthwise() && sizes.taps() <= kMostTurns / 4) {
    convolve_depthwise(site, sizes, target);
  } else {
    convolve_in_tiles(site, sizes, target);
  }
}

void plan_convolution_to_filter(const Site& site) {
  const auto sizes = ir::Convolution::of(site.attributes());
  if (sizes.is_depthwise()) {
    convolve_depthwise_to_filter(site, sizes);
  } else {
    convolve_in_tiles(site, sizes, Target::kFilter);
  }
}

}  // namespace wootz::vulkan
