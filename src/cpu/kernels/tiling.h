#pragma once

#include "ir/ops/window.h"

namespace wootz::cpu {

// How the elements of a fused op are cut into tiles. A tile holds whole periods, such as the channels of
// pixels, and lies within one section, such as an image. So a vector that is broadcast over a section looks
// the same in all its tiles, and a sum over a section is a sum of tiles.
struct Tiling {
  explicit Tiling(const ir::Graph& body);

  // Whether a collapsed window gives the same elements in each tile of a section.
  bool repeats(const ir::Window& window) const;

  int64_t count = 0, section = 0, period = 1, tile = 0;
};

}  // namespace wootz::cpu
