#pragma once

#include "vulkan/pipelines.h"
#include "vulkan/queue.h"

namespace wootz::vulkan {

// What shaders report of a run: see shaders/common.glsl.
struct Status {
  uint32_t has_faulted = 0;
  uint32_t overflowed_layer = 0;  // Among the plan's `half_layers`, from 1.
};

// The process's GPU, ready for work. It is never destroyed: a step may be running at exit.
struct Device {
  // The first call opens it. Throws kUnsupported, with the reason, if there is none.
  static Device& shared();

  // Null until then, and in a forked process.
  static Device* if_open();

  explicit Device(const Adapter& adapter) : connection(adapter) {}

  const Limits& limits() const { return connection.adapter().limits; }

  Connection connection;
  BlockPool pool{connection};
  Pipelines pipelines{connection};
  Queue queue{connection, pool};

  // A Status, and after it the bytes that a window stands on when it is not used.
  Block status{connection, Block::Kind::kStaging, 2 * kAreaAlignment};

  // How fast it gets through a Dispatch's work: a slow GPU's figure, until a long run has been timed.
  std::atomic<double> work_per_second = 2e11;

  std::atomic<int64_t> executables = 0;
};

}  // namespace wootz::vulkan
