#include "tensorflow/binding/caller.h"

#include <strings.h>

#include <atomic>
#include <cstdlib>

#include "runtime/gpu.h"

namespace wootz::tensorflow::caller {
namespace {

thread_local bool thread_is_pinned = false;
thread_local bool thread_is_training = false;
std::atomic<int> pinned_calls = 0;
std::atomic<bool> determinism_is_set = false;

}  // namespace

void pin_thread(bool pinned) { thread_is_pinned = pinned; }

void count_pinned_call(int change) { pinned_calls += change; }

void note_train_step(bool inside) { thread_is_training = inside; }

void note_determinism(bool enabled) {
  determinism_is_set = true;
  runtime::gpu::choose_by_rule(enabled);
}

void follow_determinism_variable() {
  const char* value = std::getenv("TF_DETERMINISTIC_OPS");
  if (value != nullptr && !determinism_is_set)
    note_determinism(strcasecmp(value, "1") == 0 || strcasecmp(value, "true") == 0);
}

bool wants_cpu() { return thread_is_pinned || (pinned_calls > 0 && !thread_is_training); }

bool is_train_step() { return thread_is_training; }

}  // namespace wootz::tensorflow::caller
