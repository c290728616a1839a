#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/tensor.h"

// What a front door may ask of the process's GPU. All of it is harmless where there is none, and on any
// thread.
namespace wootz::runtime::gpu {

// The name of the GPU, if WOOTZ_DEVICE allows one and there is a usable one, hidden or not. The first call
// looks for it.
std::optional<std::string> name();

// Throws kUnsupported, with the reason, unless a computation can be placed on a GPU. Gives its name.
const std::string& demand();

// False if no call can run on a GPU. Unlike `name`, it loads no driver.
bool is_possible();

// While it is hidden, every call runs on the CPU.
void hide(bool hidden);

// While set, a fixed rule chooses the device, and no timing.
void choose_by_rule(bool by_rule);

// Bytes of the GPU's memory that are in use.
struct MemoryUse {
  int64_t current = 0, peak = 0;
};

MemoryUse memory_use();
void reset_peak_memory();

// Lowers the budget to so many bytes.
void limit_memory(int64_t bytes);

// From now until `flush`, the outputs that a Placement calls deferrable may stay on the GPU, and their host
// buffers unfilled. Until then only Computations may read those buffers.
void defer_outputs();

// Fills every such buffer that is still alive, and ends the deferring.
void flush();

// Fills those of the tensors' buffers that are unfilled.
void fetch(std::span<const Tensor> tensors);

// Forgets that the GPU has a copy of an output, so that its only holder may write to it.
void disown(const Tensor& output);

}  // namespace wootz::runtime::gpu
