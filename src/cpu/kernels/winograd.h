#pragma once

#include "cpu/kernel.h"
#include "cpu/kernels/reduction.h"
#include "cpu/winograd_routines.h"
#include "ir/ops/convolution.h"

// Convolutions in Winograd's forms. Their differences would turn an infinity into NaN, so each kernel
// keeps the direct one, for operands that are not finite. Larger tiles would be faster still, but give
// neither exact zeros where a window is all zeros nor equal outputs for equal windows, on which ReLU and
// pooling turn.
namespace wootz::cpu {

// The form that applies, if it saves more than its transforms cost. Null otherwise.
const WinogradRoutines* choose_winograd(const Site& site, const ir::Convolution& sizes);

// With no stride, the gradient by the input is a convolution too, with tiles of the input. With one, or if
// the output has many fewer tiles, it takes those, and adds up their patches.
bool scatters_patches(const Site& site, const ir::Convolution& sizes);

// Whether whole images keep the threads evenly busy. Patches overlap, so a task that adds them up from the
// middle of an image has to redo the row of tiles above.
bool shares_whole_images(const Site& site, const ir::Convolution& sizes);

// The first is also for the gradient by the input.
std::unique_ptr<Kernel> make_winograd(const Site& site, const ir::Convolution& sizes,
                                      const WinogradRoutines& transforms, std::unique_ptr<Kernel> direct);
std::unique_ptr<Kernel> make_winograd_to_filter(const Site& site, const ir::Convolution& sizes,
                                                const WinogradRoutines& transforms,
                                                std::unique_ptr<Kernel> direct);

// The grid of the tiles of `target`, over `images`.
TileGrid grid_over(const Shape& images, const Shape& target, int64_t top = 0, int64_t left = 0);

// Short rows are better close together.
inline int64_t row_stride_for(int64_t floats) { return floats < 128 ? floats : spread_stride(floats); }

// Planes in scratch memory.
class ScratchPlanes {
 public:
  ScratchPlanes() = default;
  ScratchPlanes(int64_t planes, int64_t rows, int64_t row_stride, Layout& layout)
      : plane_stride_(spread_stride(rows * row_stride)),
        row_stride_(row_stride),
        offset_(layout.add_floats(planes * plane_stride_)) {}

  Planes in(std::byte* memory) const {
    return {reinterpret_cast<float*>(memory + offset_), plane_stride_, row_stride_};
  }

 private:
  int64_t plane_stride_ = 0, row_stride_ = 0, offset_ = 0;
};

// Tells from their sum that floats are all finite. It errs only for those so large that the sum overflows.
class FiniteCheck {
 public:
  FiniteCheck(const Site& site, int64_t count, Layout& scratch)
      : sum_(site, ir::Function::kAdd, DType::kFloat32, {1, count, 1}, scratch) {}

  bool passes(const Invocation& call, const float* values) const;

 private:
  Reduction sum_;
};

// The direct kernel, in scratch memory of its own, which stays untouched as long as it is not needed.
class Fallback {
 public:
  Fallback(std::unique_ptr<Kernel> kernel, Layout& scratch);

  // Takes no epilogue.
  void run(const Invocation& call) const;

 private:
  std::unique_ptr<Kernel> kernel_;
  int64_t scratch_, prepared_;
};

}  // namespace wootz::cpu
