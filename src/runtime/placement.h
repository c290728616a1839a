#pragma once

#include <optional>
#include <vector>

#include "base/settings.h"
#include "ir/precision.h"

namespace wootz::runtime {

// Where a computation may run, and where its outputs may stay.
struct Placement {
  std::optional<settings::Device> device = std::nullopt;  // In place of WOOTZ_DEVICE.

  // Marks the outputs that are state: nothing reads them but later calls of Computations, so that they can
  // stay on the GPU while `gpu::defer_outputs` holds. One does so only after it has come back, in its own
  // buffer, as an input of this computation. It may be empty.
  std::vector<bool> deferrable = {};

  // For the native library, which is no guest in someone else's program: Wootz does not announce itself, and
  // state may always stay on the GPU, since the caller uses `gpu::fetch` before it reads any.
  bool is_native = false;

  // On a GPU that has float16, the products of the half layers take their operands in it.
  ir::Precision precision = {};
};

}  // namespace wootz::runtime
