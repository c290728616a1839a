#include "cpu/kernels/stencil.h"

namespace wootz::cpu {

Range outputs_inside(const ir::Convolution::Axis& axis, int64_t tap) {
  const auto count_before = [&](int64_t position) {
    return std::min(divide_up(std::max<int64_t>(position - axis.source(0, tap), 0), axis.stride),
                    axis.output);
  };
  return {count_before(0), count_before(axis.input)};
}

PixelBlocks::PixelBlocks(const Shape& images, int64_t pixels, int threads)
    : height_(images[1]), width_(images[2]) {
  const auto cut = [&](int64_t length, int64_t most, int64_t copies) {
    const int64_t parts = divide_up(length, std::max<int64_t>(most, 1));
    return Split(length, parts > 1 && copies % threads != 0 ? round_up(parts, threads) : parts);
  };
  images_ = cut(images[0], pixels / (height_ * width_), 1);
  rows_ = cut(height_, pixels / width_, images[0]);
  columns_ = cut(width_, pixels, images[0] * height_);
}

PixelBlock PixelBlocks::operator[](int64_t index) const {
  const auto next = [&](const Split& split) {
    const int64_t part = index % split.parts();
    index /= split.parts();
    return split[part];
  };
  const Range columns = next(columns_);
  const Range rows = next(rows_);
  return {next(images_), rows, columns};
}

std::vector<Panel> cut_into_panels(int64_t groups, int64_t columns, const Routines& routines) {
  std::vector<Panel> panels;
  int64_t padded = 0;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t left = columns / groups; left > 0;) {
      // A panel of one vector is bound by its loads, so the last two share more evenly.
      const bool leaves_one = round_up(left, routines.lanes) == routines.panel + routines.lanes;
      const int64_t width = std::min(left, routines.panel - (leaves_one ? routines.lanes : 0));
      panels.push_back({group, (group + 1) * (columns / groups) - left, width, padded});
      padded += round_up(width, routines.lanes);
      left -= width;
    }
  }
  return panels;
}

Stencil::Axis::Axis(const ir::Convolution::Axis& sizes, bool goes_back)
    : step(goes_back ? sizes.stride : 1), source_step(goes_back ? 1 : sizes.stride) {
  const int64_t targets = goes_back ? sizes.input : sizes.output;
  const int64_t sources = goes_back ? sizes.output : sizes.input;
  std::vector<Tap> taps;
  for (int64_t remainder = 0; remainder < std::min(step, targets); ++remainder) {
    for (int64_t position = remainder; position < targets; position += step) {
      taps.clear();
      for (int64_t tap = 0; tap < sizes.taps; ++tap) {
        const int64_t scaled = goes_back ? position - sizes.source(0, tap) : sizes.source(position, tap);
        if (scaled >= 0 && scaled % step == 0 && scaled / step < sources)
          taps.push_back({tap, scaled / step});
      }
      if (position == remainder ||
          !std::ranges::equal(taps, spans.back().taps, {}, &Tap::number, &Tap::number))
        spans.push_back({position, 0, taps});
      ++spans.back().count;
    }
  }
}

Range Stencil::Axis::clip(const Span& span, Range range) const {
  const auto count_before = [&](int64_t position) {
    return std::min(divide_up(std::max<int64_t>(position - span.first, 0), step), span.count);
  };
  return {count_before(range.first), count_before(range.last)};
}

Stencil::Stencil(const ir::Convolution& sizes, bool goes_back)
    : source_(goes_back ? sizes.output_shape() : sizes.input_shape()),
      target_(goes_back ? sizes.input_shape() : sizes.output_shape()),
      filter_width_(sizes.x.taps),
      y_(sizes.y, goes_back),
      x_(sizes.x, goes_back) {}

std::vector<Segment> Stencil::taps_of(int64_t pixel_class) const {
  std::vector<Segment> taps;
  for (const Tap y : y_.spans[pixel_class / std::ssize(x_.spans)].taps) {
    for (const Tap x : x_.spans[pixel_class % std::ssize(x_.spans)].taps)
      taps.push_back(
          {(y.source * source_[2] + x.source) * source_[3], y.number * filter_width_ + x.number, 1});
  }
  return taps;
}

std::span<const RowPlace> Stencil::list_pixels(int64_t pixel_class, const PixelBlock& block,
                                               RowPlace* rows) const {
  const Span& down = y_.spans[pixel_class / std::ssize(x_.spans)];
  const Span& across = x_.spans[pixel_class % std::ssize(x_.spans)];
  const Range ys = y_.clip(down, block.rows);
  if (ys.size() == 0) return {};
  const Range xs = x_.clip(across, block.columns);
  const RowPlace step = {x_.source_step * source_[3], x_.step * target_[3]};
  RowPlace* next = rows;
  for (int64_t image = block.images.first; image < block.images.last; ++image) {
    for (int64_t y = ys.first; y < ys.last; ++y) {
      const int64_t source = (image * source_[1] + y * y_.source_step) * source_[2] * source_[3];
      const int64_t target =
          ((image * target_[1] + down.first + y * y_.step) * target_[2] + across.first) * target_[3];
      for (int64_t x = xs.first; x < xs.last; ++x)
        *next++ = {source + x * step.source, target + x * step.target};
    }
  }
  return {rows, next};
}

}  // namespace wootz::cpu
