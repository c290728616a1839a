// Resizing, mirrored padding, and ops that move blocks of pixels.

#include "ir/ops/blocks.h"
#include "ir/ops/resampling.h"
#include "ir/ops/slicing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Interpolation;

ir::Attributes resizing(const Site& site, ir::Interpolation interpolation) {
  const bool corners = site.flag("align_corners");
  const bool centres = site.flag("half_pixel_centers");
  decline_unless(!corners || !centres, "it aligns both corners and centres");
  const ir::Alignment otherwise = centres ? ir::Alignment::kCentres : ir::Alignment::kOrigin;
  return {{"interpolation", interpolation}, {"alignment", corners ? ir::Alignment::kCorners : otherwise}};
}

Term bilinear(const Site& site) {
  return call(ir::kResize, {cast(site[0], DType::kFloat32), site[1]}, resizing(site, kBilinear));
}

Term bilinear_gradient(const Site& site) {
  decline_unless(site[1].dtype() == DType::kFloat32, "its result is not float32");
  const Term size =
      call(ir::kSlice, {shape_of(with_rank(site[1], 4)), site[1].indices({1}), site[1].indices({2})});
  return with_shape_of(site[1], call(ir::kResizeGradient, {site[0], size}, resizing(site, kBilinear)));
}

template <const ir::Op& kOp>
Terms nearest(const Site& site) {
  return call(kOp, site.inputs, resizing(site, kNearest));
}

template <const ir::Op& kOp>
Terms mirror(const Site& site) {
  return call(kOp, site.inputs, {{"repeats_edge", site.node.at("mode").string() == "SYMMETRIC"}});
}

template <const ir::Op& kOp>
Terms depth(const Site& site) {
  require_channels_last(site);
  return call(kOp, site.inputs, {{"block", site.integer("block_size")}});
}

}  // namespace

Rules image_rules() {
  return {
      {"ResizeBilinear", "T int32", by<bilinear>},
      {"ResizeBilinearGrad", "float T", by<bilinear_gradient>},
      {"ResizeNearestNeighbor", "T int32", nearest<ir::kResize>},
      {"ResizeNearestNeighborGrad", "T int32", nearest<ir::kResizeGradient>},
      {"MirrorPad", "T Tpaddings?", mirror<ir::kMirrorPad>},
      {"MirrorPadGrad", "T Tpaddings?", mirror<ir::kMirrorPadGradient>},
      {"SpaceToBatchND", "T Tblock_shape? Tpaddings?", same_as<ir::kSpaceToBatch>},
      {"BatchToSpaceND", "T Tblock_shape? Tcrops?", same_as<ir::kBatchToSpace>},
      {"SpaceToDepth", "T", depth<ir::kSpaceToDepth>},
      {"DepthToSpace", "T", depth<ir::kDepthToSpace>},
  };
}

}  // namespace wootz::tensorflow::rules
