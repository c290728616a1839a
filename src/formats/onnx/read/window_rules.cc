// Ops that slide a window over images: convolutions, pools and the local response norm. All work with the
// channels last, and the engine's take one dimension as two.

#include <cmath>

#include "formats/onnx/read/rule.h"
#include "ir/ops/convolution.h"
#include "ir/ops/pooling.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;

enum AutoPad { kAsGiven, kValid, kSameUpper, kSameLower };

// Vectors with a number for each axis of an image.
struct Margins {
  Term before, after;
};

// The attributes that these ops share.
struct Windows {
  Windows(const Site& in, Term extent)
      : axes(rank(in[0]) - 2),
        auto_pad(in.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
        strides(list(in, "strides", axes, 1)),
        dilations(list(in, "dilations", axes, 1)),
        pads(auto_pad == kValid ? Dims(2 * axes, 0) : list(in, "pads", 2 * axes, 0)),
        reach((extent - 1) * extent.indices(dilations) + 1) {}

  // `lowest` is also the default.
  static Dims list(const Site& in, const char* name, int64_t length, int64_t lowest) {
    require(length > 0, "its input has only ", rank(in[0]), " axes");
    Dims numbers = in.integers(name, Dims(length, lowest));
    const auto fits = [&](int64_t number) { return lowest <= number && number <= INT32_MAX; };
    require(numbers.rank() == length && std::ranges::all_of(numbers, fits), "its ", name, " must be ", length,
            " numbers in [", lowest, ", 2^31)");
    return numbers;
  }

  bool is_same() const { return auto_pad == kSameUpper || auto_pad == kSameLower; }
  Term steps() const { return reach.indices(strides); }
  Term pixels_of(Term x) const { return sizes_of(x, 1, 1 + axes); }

  Margins given() const {
    return {reach.indices(pads.slice(0, axes)), reach.indices(pads.slice(axes, 2 * axes))};
  }

  Margins shared_out(Term total) const {
    const Term before =
        quotient(maximum(total, total.like(0)) + (auto_pad == kSameUpper ? 0 : 1), total.like(2));
    return {before, total - before};
  }

  Margins margins(Term x) const {
    if (!is_same()) return given();
    const Term last = std::ranges::max(strides) == 1 ? steps() : modulo(pixels_of(x) - 1, steps()) + 1;
    return shared_out(maximum(reach - last, x.index(0)));
  }

  // The engine's attributes.
  Dims flat(const Dims& numbers) const { return Dims(2 - axes, 1) + numbers; }
  Dims flat(const Margins& margins) const {
    const Dims before = known_integers(margins.before, "pads"), after = known_integers(margins.after, "pads");
    Dims paddings(4 - 2 * axes, 0);
    for (int64_t i = 0; i < axes; ++i) {
      require(std::max(before[i], after[i]) <= INT32_MAX, "its window is too large");
      paddings.insert(paddings.end(), {before[i], after[i]});
    }
    return paddings;
  }
  Term in_two_dimensions(Term x, FunctionRef<Term(Term)> apply) const {
    return axes == 2 ? apply(x) : nn::squeeze(apply(expand_dims(x, 1)), 1);
  }

  int64_t axes;
  int auto_pad;
  Dims strides, dilations, pads;
  Term reach;
};

bool are_known(const Margins& margins) {
  return fact(margins.before).is_constant() && fact(margins.after).is_constant();
}

Term with_margins(Term x, const Margins& margins, double value) {
  const auto on_pixels = [&](Term numbers) { return spread(numbers, count_up(1, rank(x) - 1), rank(x), 0); };
  return padded(x, on_pixels(margins.before), on_pixels(margins.after), x.like(value));
}

// What the two convolutions share.
struct Filtering {
  explicit Filtering(const Site& in)
      : layout(Layout::channels_last(rank(in[0]))),
        x(layout.enter(in[0])),
        windows(in, sizes_of(in[1], 2, rank(in[0]))),
        groups(in.integer("group", 1)),
        filter(transposed(in[1], count_up(2, rank(x)) + Dims{1, 0})) {
    decline_unless(windows.axes <= 2, "in ", windows.axes, " dimensions");
    require(0 < groups && groups <= INT32_MAX, "it has ", groups, " groups");
    if (windows.axes == 1) filter = expand_dims(filter, 0);
  }

  ir::Attributes options(const Dims& paddings) const {
    return ir::ConvolutionOptions{windows.flat(windows.strides), windows.flat(windows.dilations), paddings}
        .attributes();
  }

  Term finish(const Site& in, Term y) const { return layout.leave(in.has(2) ? y + in[2] : y); }

  Layout layout;
  Term x;
  Windows windows;
  int64_t groups;
  Term filter;
};

Term convolve(const Site& in) {
  const Filtering work(in);
  const Windows& windows = work.windows;
  // The engine finds the groups from the channels, and would take a wrong number of those for other groups.
  const Term channels = length_of(work.filter, 2) * work.x.index(work.groups);
  const std::optional<double> excess = find_number(length_of(work.x, -1) - channels);
  require(excess.value_or(0) == 0, "its input ", nn::shape_text(known_shape(in[0])),
          " does not fit its filter ", nn::shape_text(known_shape(in[1])), " in ", work.groups, " groups");
  Term x = excess ? work.x : reshaped(work.x, list_of({sizes_of(work.x, 0, rank(work.x) - 1), channels}));
  Dims paddings;
  if (const Margins margins = windows.margins(x); are_known(margins)) {
    paddings = windows.flat(margins);
  } else if (windows.auto_pad != kSameUpper) {
    x = with_margins(x, margins, 0);
    paddings = {0, 0, 0, 0};
  }
  return work.finish(in, windows.in_two_dimensions(x, [&](Term images) {
    return call(ir::kConvolve, {images, work.filter}, work.options(paddings));
  }));
}

Term convolve_transposed(const Site& in) {
  const Filtering work(in);
  const Windows& windows = work.windows;
  const Term x = work.x, extra = x.indices(Windows::list(in, "output_padding", windows.axes, 0));
  const Term whole = (windows.pixels_of(x) - 1) * windows.steps() + windows.reach;
  Margins cut =
      windows.is_same() ? windows.shared_out(windows.reach + extra - windows.steps()) : windows.given();
  if (in.has("output_shape")) {
    const Dims sizes = in.integers("output_shape");
    require(sizes.rank() >= windows.axes, "its output_shape is ", sizes);
    cut =
        windows.shared_out(whole + extra - x.indices(sizes.slice(sizes.rank() - windows.axes, sizes.rank())));
  }
  cut.after = cut.after - extra;
  // The engine cuts what is known, and lets the result run on by less than a stride.
  const bool is_direct = are_known(cut) && is_at_least(cut.after + windows.steps(), 1);
  const Term none = extra * 0;
  const Dims paddings =
      windows.flat(is_direct ? Margins{cut.before, maximum(cut.after, none)} : Margins{none, none});
  const Term shape = list_of({length_of(x, 0), x.indices(Dims(2 - windows.axes, 1)),
                              is_direct ? whole - cut.before - cut.after : whole,
                              length_of(work.filter, 2) * x.index(work.groups)});
  const Term y = windows.in_two_dimensions(x, [&](Term images) {
    return call(ir::kConvolveToInput, {images, work.filter, shape}, work.options(paddings));
  });
  return work.finish(in, is_direct ? y : with_margins(y, {-cut.before, -cut.after}, 0));
}

// Combines the taps of windows along one axis, which has been padded.
Term slide(ir::Function function, Term x, int64_t axis, int64_t taps, int64_t dilation, int64_t stride) {
  constexpr int64_t kMostTaps = 256;
  decline_unless(taps <= kMostTaps, "with such a window of more than ", kMostTaps, " taps");
  const auto tap = [&](int64_t number) {
    return nn::slice(x, axis, number * dilation,
                     number + 1 < taps ? (number + 1 - taps) * dilation : INT64_MAX, stride);
  };
  Term total = tap(0);
  for (int64_t number = 1; number < taps; ++number) total = compute(function, {total, tap(number)});
  return total;
}

class Pooler {
 public:
  explicit Pooler(const Site& in)
      : layout_(Layout::channels_last(rank(in[0]))),
        x_(layout_.enter(in[0])),
        taps_(Windows::list(in, "kernel_shape", rank(x_) - 2, 1)),
        windows_(in, x_.indices(taps_)),
        margins_(windows_.margins(x_)),
        overhang_(x_.indices(Dims(taps_.size(), 0))) {
    require(in.has("kernel_shape"), "it has no kernel_shape");
    // Rounding up adds a last window if it starts before the image ends.
    if (in.flag("ceil_mode") && !windows_.is_same())
      overhang_ = clamp(windows_.reach - 1 - margins_.after, overhang_, windows_.steps() - 1);
  }

  Term maximum() const {
    const std::optional<Term> y = by_engine(ir::Pooling::kMaximum, x_, all_margins());
    return layout_.leave(y ? *y : by_taps(kMaximum, with_margins(x_, all_margins(), -kInfinity)));
  }

  Term average(bool counts_margins) const {
    const std::optional<Term> y =
        counts_margins
            ? by_engine(ir::Pooling::kAverage, with_margins(x_, margins_, 0), {overhang_ * 0, overhang_})
            : by_engine(ir::Pooling::kAverage, x_, all_margins());
    if (y) return layout_.leave(*y);
    // ONNX's reference then counts the overhang, and onnxruntime does not.
    decline_unless(!counts_margins || std::ranges::max(windows_.dilations) == 1 || is_at_least(-overhang_, 0),
                   "with dilations, ceil_mode and count_include_pad at once");
    const Term ones = broadcast_to(x_.like(1), list_of({x_.index(1), windows_.pixels_of(x_), x_.index(1)}));
    const Term counted =
        with_margins(with_margins(ones, margins_, counts_margins ? 1 : 0), {overhang_ * 0, overhang_}, 0);
    return layout_.leave(sum(x_) / by_taps(kAdd, counted));
  }

  Term length(double order) const {
    const Term total = sum(compute(kPow, {compute(kAbs, x_), x_.like(order)}));
    return layout_.leave(compute(kPow, {total, x_.like(1 / order)}));
  }

 private:
  Margins all_margins() const { return {margins_.before, margins_.after + overhang_}; }
  Term sum(Term x) const { return by_taps(kAdd, with_margins(x, all_margins(), 0)); }

  // It leaves the margins out, and has no dilations or third dimension.
  std::optional<Term> by_engine(ir::Pooling pooling, Term x, const Margins& margins) const {
    const bool is_given =
        is_at_least(windows_.reach - margins.before, 1) && is_at_least(windows_.reach - margins.after, 1);
    const bool is_same = windows_.auto_pad == kSameUpper && !are_known(margins);
    if (windows_.axes > 2 || std::ranges::max(windows_.dilations) > 1 || !(is_given || is_same))
      return std::nullopt;
    return windows_.in_two_dimensions(x, [&](Term images) {
      return call(ir::kPool, images,
                  {{"pooling", pooling},
                   {"sizes", windows_.flat(taps_)},
                   {"strides", windows_.flat(windows_.strides)},
                   {"paddings", is_given ? windows_.flat(margins) : Dims{}}});
    });
  }

  Term by_taps(ir::Function function, Term x) const {
    for (int64_t i = 0; i < windows_.axes; ++i)
      x = slide(function, x, 1 + i, taps_[i], windows_.dilations[i], windows_.strides[i]);
    return x;
  }

  Layout layout_;
  Term x_;
  Dims taps_;
  Windows windows_;
  Margins margins_;
  Term overhang_;  // Past the margins, where nothing counts.
};

Term local_response_norm(const Site& in) {
  const int64_t size = in.integer("size");
  require(size > 0, "its size is ", size);
  const Layout layout = Layout::of(in[0]);
  const Term x = layout.enter(in[0]);
  const auto margin = [&](int64_t channels) {
    return spread(x.index(channels), {layout.place(1)}, rank(x), 0);
  };
  const Term squares = padded(square(x), margin((size - 1) / 2), margin(size / 2), x.like(0));
  const Term energy = slide(kAdd, squares, layout.place(1), size, 1, 1);
  const Term base = energy * (in.real("alpha", 1e-4) / static_cast<double>(size)) + in.real("bias", 1);
  return layout.leave(x / compute(kPow, {base, x.like(in.real("beta", 0.75))}));
}

}  // namespace

void add_window_rules(Rules& rules) {
  rules.add(
      kOnFloats,
      {
          {"Conv", "auto_pad dilations group kernel_shape pads strides", by<convolve>},
          {"ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
           by<convolve_transposed>},
          {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
           [](const Site& in) { return Pooler(in).average(in.flag("count_include_pad")); }},
          {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides",
           [](const Site& in) { return Pooler(in).length(static_cast<double>(in.integer("p", 2))); }},
          {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
           [](const Site& in) { return Pooler(in).maximum(); }},
          {"LRN", "alpha beta bias size", by<local_response_norm>},
      });
}

}  // namespace wootz::formats::onnx::reading
