// Resize, and Upsample before it. The usual cases are the engine's own op; the others gather, axis by axis.

#include <cmath>

#include "formats/onnx/read/rule.h"
#include "ir/ops/resampling.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;

enum Mode { kNearest, kLinear, kCubic, kBilinear };
enum Coordinates { kHalfPixel, kSymmetric, kPyTorch, kCorners, kAsymmetric, kHalfPixelForNearest };
enum Rounding { kHalfDown, kHalfUp, kDown, kUp };

// An axis that may change. All are scalars: two int64 and a float.
struct Stretch {
  int64_t axis;
  Term from, to, scale;
};

class Resizer {
 public:
  explicit Resizer(const Site& in)
      : in_(in),
        is_old_(in.opset < 11 || in.node.op == "Upsample"),
        mode_(in.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        coordinates_(is_old_ ? kAsymmetric
                             : in.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                          "align_corners", "asymmetric", "tf_half_pixel_for_nn"})),
        rounding_(is_old_ ? kDown
                          : in.choice("nearest_mode",
                                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        axes_(normalize_axes(in.integers("axes", count_up(0, rank(in[0]))), rank(in[0]))) {
    if (mode_ == kBilinear) mode_ = kLinear;
    decline_unless(mode_ == kNearest || in[0].dtype() == DType::kFloat32, "on ", in[0].dtype());
  }

  Term run() {
    const bool has_sizes = in_.has(3) && fact(in_[3]).shape != Shape{0};
    const Term x = has_sizes ? measure_by_sizes() : measure_by_scales();
    if (const std::optional<Term> y = by_engine(x)) return *y;
    const Layout layout = Layout::of(x);
    Term y = layout.enter(x);
    // The innermost first, while the image is small.
    for (auto stretch = stretches_.rbegin(); stretch != stretches_.rend(); ++stretch)
      y = along(y, layout.place(stretch->axis), *stretch);
    return layout.leave(y);
  }

 private:
  Term entry(Term vector, int64_t number) const {
    return nn::gather(reshape(vector, {axes_.rank()}), vector.index(number), 0);
  }

  Term measure_by_scales() {
    const Term scales =
        in_.has("scales")
            ? in_.draft.literal(Tensor::of({std::ssize(in_.reals("scales"))}, in_.reals("scales")))
            : in_[is_old_ ? 1 : 2];
    for (int64_t i = 0; i < axes_.rank(); ++i) {
      const Term from = length_of(in_[0], axes_[i]), scale = entry(scales, i);
      if (find_number(scale) != 1)
        stretches_.push_back({axes_[i], from, to_int64(to_float(from) * scale), scale});
    }
    return in_[0];
  }

  Term measure_by_sizes() {
    const Term x = in_[0];
    const int policy = in_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const Term ratios = to_float(in_[3]) / to_float(sizes_of(x, axes_));
    for (int64_t i = 0; i < axes_.rank(); ++i) {
      const Term from = length_of(x, axes_[i]);
      const Term scale =
          policy == 0 ? entry(ratios, i) : reduce(policy == 1 ? kMinimum : kMaximum, ratios, x.index(0));
      const Term to = policy == 0 ? entry(in_[3], i) : to_int64(to_float(from) * scale + 0.5);
      if (find_number(to - from) != 0 || policy != 0) stretches_.push_back({axes_[i], from, to, scale});
    }
    is_exact_ = policy == 0;
    if (policy != 0 || in_.has("axes") || rank(x) != 4) return x;
    // Sizes for all four axes nearly always repeat the batch's and the channels'. That is checked in each
    // run.
    const bool ends_in_channels = stretches_.empty() || stretches_.back().axis != 3;
    Dims kept;
    for (const Stretch& stretch : stretches_) {
      const bool is_pixels = stretch.axis > (ends_in_channels ? 0 : 1);
      if (!is_pixels && !find_number(stretch.to - stretch.from)) kept.push_back(stretch.axis);
    }
    std::erase_if(stretches_,
                  [&](const Stretch& stretch) { return std::ranges::count(kept, stretch.axis) > 0; });
    if (kept.empty()) return x;
    const Layout layout = Layout::of(x);
    Terms sizes;
    for (const int64_t axis : layout.order())
      sizes.push_back(std::ranges::count(kept, axis) > 0 ? entry(in_[3], axis) : length_of(x, axis));
    return layout.leave(with_shape_of(broadcast_to(x.like(0), list_of(sizes)), layout.enter(x)));
  }

  // The engine takes the scale from the sizes, and rounds it. That must not move a nearest pixel.
  bool suits_engine(const Stretch& stretch) const {
    const double scale = find_number(stretch.scale).value_or(0);
    const bool doubles = scale >= 1 && scale == std::exp2(std::round(std::log2(scale)));
    if (mode_ == kNearest) {
      return doubles && (coordinates_ == kAsymmetric ? rounding_ == kDown
                                                     : coordinates_ <= kPyTorch && rounding_ <= kHalfUp);
    }
    if (mode_ != kLinear || coordinates_ == kHalfPixelForNearest || in_.flag("antialias")) return false;
    if (coordinates_ == kCorners || doubles) return true;
    return is_exact_ && (coordinates_ != kPyTorch || is_at_least(stretch.to, 2));
  }

  std::optional<Term> by_engine(Term x) const {
    if (rank(x) != 4 || x.dtype() != DType::kFloat32 || stretches_.empty()) return std::nullopt;
    const auto is_last = [](const Stretch& stretch) { return stretch.axis == 3; };
    const Layout layout =
        std::ranges::any_of(stretches_, is_last) ? Layout::channels_last(4) : Layout({0, 1, 2, 3});
    const Term images = layout.enter(x);
    Terms size = {length_of(images, 1), length_of(images, 2)};
    for (const Stretch& stretch : stretches_) {
      const int64_t place = layout.place(stretch.axis);
      if ((place != 1 && place != 2) || !suits_engine(stretch)) return std::nullopt;
      size[place - 1] = stretch.to;
    }
    const ir::Alignment alignment = coordinates_ == kCorners      ? ir::Alignment::kCorners
                                    : coordinates_ == kAsymmetric ? ir::Alignment::kOrigin
                                                                  : ir::Alignment::kCentres;
    const auto interpolation = mode_ == kNearest ? ir::Interpolation::kNearest : ir::Interpolation::kBilinear;
    return layout.leave(call(ir::kResize, {images, list_of(size)},
                             {{"interpolation", interpolation}, {"alignment", alignment}}));
  }

  // Where each new pixel lies among the old ones.
  Term places_of(const Stretch& stretch) const {
    const Term pixels = to_float(positions(stretch.to)), from = to_float(stretch.from),
               to = to_float(stretch.to);
    const Term centres = (pixels + 0.5) / stretch.scale;
    switch (coordinates_) {
      case kSymmetric: return from / 2 * (1 - to / (from * stretch.scale)) + centres - 0.5;
      case kPyTorch: return select(to > 1, centres - 0.5, pixels);
      case kCorners: return pixels * (from - 1) / maximum(to - 1, to.like(1));
      case kAsymmetric: return pixels / stretch.scale;
      case kHalfPixelForNearest: return centres;
      default: return centres - 0.5;
    }
  }

  Term nearest(Term places, Term scale) const {
    const Term down = compute(kFloor, places), up = compute(kCeil, places);
    if (is_old_) return select(scale < 1, up, down);
    if (rounding_ == kDown || rounding_ == kUp) return rounding_ == kDown ? down : up;
    return rounding_ == kHalfDown ? select(places - down > 0.5, up, down)
                                  : select(places - down < 0.5, down, up);
  }

  Term weight_at(Term distance) const {
    const Term x = compute(kAbs, distance);
    if (mode_ == kLinear) return maximum(1 - x, x.like(0));
    const double a = in_.real("cubic_coeff_a", -0.75);
    const Term inner = (x * (a + 2) - (a + 3)) * square(x) + 1, outer = (((x - 5) * x + 8) * x - 4) * a;
    return select(x < 1, inner, select(x < 2, outer, x.like(0)));
  }

  Term along(Term x, int64_t axis, const Stretch& stretch) const {
    const Term places = places_of(stretch);
    const auto inside = [&](Term ids) { return clamp(ids, x.index(0), stretch.from - 1); };
    if (mode_ == kNearest) return nn::gather(x, inside(to_int64(nearest(places, stretch.scale))), axis);
    // Against aliasing, the kernel widens as the image shrinks.
    const Term narrowing = in_.flag("antialias") ? minimum(stretch.scale, x.like(1)) : x.like(1);
    const Term radius = to_int64(compute(kCeil, (mode_ == kLinear ? 1 : 2) / narrowing));
    const Term column = expand_dims(places, 1);
    const Term ids = to_int64(compute(kFloor, column)) + positions(radius * 2) + 1 - radius;
    Term weights = weight_at((to_float(ids) - column) * narrowing);
    if (in_.flag("exclude_outside")) weights = select(equal(ids, inside(ids)), weights, x.like(0));
    weights = weights / reduce(kAdd, weights, x.index(1), true);
    for (int64_t later = axis + 1; later < rank(x); ++later) weights = expand_dims(weights, -1);
    return reduce(kAdd, nn::gather(x, inside(ids), axis) * weights, x.index(axis + 1));
  }

  const Site& in_;
  bool is_old_;
  int mode_, coordinates_, rounding_;
  Dims axes_;
  std::vector<Stretch> stretches_;
  bool is_exact_ = false;  // The scales are the ratios of the sizes.
};

Term resize(const Site& in) { return Resizer(in).run(); }

}  // namespace

void add_resizing_rules(Rules& rules) {
  rules.add(0, {
                   {"Resize",
                    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                    "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
                    by<resize>},
                   {"Upsample", "mode scales", by<resize>},
               });
}

}  // namespace wootz::formats::onnx::reading
