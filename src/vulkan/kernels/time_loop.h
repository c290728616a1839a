#pragma once

#include "ir/ops/recurrent.h"
#include "vulkan/site.h"

namespace wootz::vulkan {

// A recurrent layer's time loop in one direction: a shader that is built on shaders/recurrent_loop.glsl.
struct TimeLoop {
  bool is_backward;
  Dims constants;                     // After those of shaders/recurrent_cell.glsl.
  std::vector<Parameter> parameters;  // Likewise.
};

// `site` has the layer's operands.
void run_time_loop(const Site& site, const ir::RecurrentLayer& layer, const TimeLoop& loop);

}  // namespace wootz::vulkan
