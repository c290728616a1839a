#pragma once

#include <atomic>

#include "ir/backend.h"

// The devices that the process has.
namespace wootz::runtime {

const ir::Backend& cpu_backend();

// The first call tells the user that Wootz is on, and on what.
void announce(bool is_on_gpu);

// Such as "the GPU (Apple M1 Pro)". There must be one.
std::string gpu_description();

// What `gpu::hide` and `gpu::choose_by_rule` have set.
extern std::atomic<bool> is_gpu_hidden, is_choice_by_rule;

// One warning serves all computations.
extern std::atomic<bool> has_warned_of_memory;

}  // namespace wootz::runtime
