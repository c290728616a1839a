#pragma once

#include "ir/builder.h"

// Ops in which each place of the result draws on a few places of the input. Operands in capitals are static.
namespace wootz::ir {

enum class Interpolation { kNearest, kBilinear };

// How the pixels of the two sizes line up: by the first's corner, by the first's and last's, or by centres.
enum class Alignment { kOrigin, kCorners, kCentres };

// (images [batch, height, width, channels], SIZE [2]; "interpolation", "alignment"), on floats.
extern const Op kResize;

// (cotangent, SIZE; the same attributes): the cotangent of images whose height and width were SIZE.
extern const Op kResizeGradient;

// (x, PADDINGS [rank, 2]; "repeats_edge"): x between its reflections.
extern const Op kMirrorPad;

// (cotangent, PADDINGS; "repeats_edge"), on floats.
extern const Op kMirrorPadGradient;

// For each place along an axis of the result, the places of the input that it draws on.
struct Taps {
  Dims starts = {0};  // Place i has the taps [starts[i], starts[i + 1]).
  Dims sources;
  std::vector<float> weights;

  // `axis` is "row" or "column".
  static Taps of(const Attributes& attributes, const std::string& axis);

  int64_t places() const { return starts.rank() - 1; }
};

// The primitive: (images; the Taps of the rows and of the columns, "interpolates"). A pixel is the sum over
// all pairs of taps, times both weights. If it interpolates, each place has two taps a and b, and takes
// a + (b - a) * b's weight, along the columns first; that differs only in rounding and for infinities.
extern const Op kResample;

}  // namespace wootz::ir
