#pragma once

#include <vector>

#include "cpu/convolution_routines.h"
#include "cpu/kernel.h"
#include "ir/ops/convolution.h"

// The geometry that the convolution kernels share. They copy no patches and pad nothing: pixels are sorted
// into classes by the taps that fall inside the image, and each class is a product over just those taps.
namespace wootz::cpu {

// The outputs for which a tap falls inside the input.
Range outputs_inside(const ir::Convolution::Axis& axis, int64_t tap);

// Pixels that follow one another in memory: some images, some rows of one, or a part of a row.
struct PixelBlock {
  Range images, rows, columns;

  int64_t size() const { return images.size() * rows.size() * columns.size(); }
};

// About the part of a tensor of `count` elements that goes with `pixels` of all the `total` pixels of
// another.
inline Lookahead share_of(const float* tensor, int64_t count, Range pixels, int64_t total) {
  const double each = static_cast<double>(count) / static_cast<double>(total);
  const auto at = [&](int64_t pixel) {
    return static_cast<int64_t>(each * static_cast<double>(std::min(pixel, total)));
  };
  return {tensor + at(pixels.first), at(pixels.last) - at(pixels.first)};
}

// A batch of images, cut into nearly equal blocks.
class PixelBlocks {
 public:
  // The blocks have about `pixels` at most. Where that is easy, their number is a multiple of `threads`.
  PixelBlocks(const Shape& images, int64_t pixels, int threads);

  int64_t count() const { return images_.parts() * rows_.parts() * columns_.parts(); }
  int64_t most_rows() const { return images_.largest() * rows_.largest(); }
  int64_t most_pixels() const { return most_rows() * columns_.largest(); }
  PixelBlock operator[](int64_t index) const;
  int64_t first_pixel(const PixelBlock& block) const {
    return (block.images.first * height_ + block.rows.first) * width_ + block.columns.first;
  }

 private:
  int64_t height_, width_;
  Split images_, rows_, columns_;
};

// Columns of the weights that a product takes at once, all of one group.
struct Panel {
  int64_t group, first, width;  // `first` counts the columns of all groups.
  int64_t padded_before;        // The widths of the earlier panels, each in whole vectors.
};

std::vector<Panel> cut_into_panels(int64_t groups, int64_t columns, const Routines& routines);

// What each pixel of the target reads of the source. Going back, from the output's gradient to the input's,
// is a stencil too: with a stride, its pixels have a class for each remainder.
class Stencil {
 public:
  Stencil(const ir::Convolution& sizes, bool goes_back);

  const Shape& source() const { return source_; }
  const Shape& target() const { return target_; }
  int64_t class_count() const { return std::ssize(y_.spans) * std::ssize(x_.spans); }

  // For each of a class's taps, a segment of one row, which is the tap's number in the filter.
  std::vector<Segment> taps_of(int64_t pixel_class) const;

  // Lists the pixels of a class that are in `block`, from `rows` on.
  std::span<const RowPlace> list_pixels(int64_t pixel_class, const PixelBlock& block, RowPlace* rows) const;

 private:
  struct Tap {
    int64_t number, source;  // What it reads for the span's first position.
  };

  // Positions along an axis, `Axis::step` apart, that have the same taps.
  struct Span {
    int64_t first, count;
    std::vector<Tap> taps;
  };

  struct Axis {
    Axis(const ir::Convolution::Axis& sizes, bool goes_back);

    // Which of a span's positions are within `range`.
    Range clip(const Span& span, Range range) const;

    int64_t step, source_step;
    std::vector<Span> spans;
  };

  Shape source_, target_;
  int64_t filter_width_;
  Axis y_, x_;
};

}  // namespace wootz::cpu
