#pragma once

#include "ir/ops/convolution.h"
#include "vulkan/site.h"

namespace wootz::vulkan {

// Along one axis, which places of a source image each place of a result draws on, and through which taps.
//
// The gradient by the input reads the output's gradient. With a stride, only some taps reach a given place,
// and which they are depends on its remainder by the stride: its phase. Each phase is a dense convolution.
class Stencil {
 public:
  static Stencil to_output(const ir::Convolution::Axis& axis);
  static Stencil to_input(const ir::Convolution::Axis& axis);

  int64_t phases() const { return std::ssize(phases_); }
  int64_t most_results() const { return phases_[0].count; }  // In a phase.
  int64_t most_taps() const;

  // Adds the Axis of shaders/stencil.glsl.
  void add_to(std::vector<Parameter>& parameters, const Site& site) const;

 private:
  struct Phase {
    int32_t count, first_tap, taps, origin;
  };

  // Throws kUnsupported if places could overflow in the shaders.
  explicit Stencil(const ir::Convolution::Axis& axis);

  std::vector<Phase> phases_;
  int64_t sources_, results_, taps_, source_step_, tap_step_, tap_period_ = 1;
};

}  // namespace wootz::vulkan
