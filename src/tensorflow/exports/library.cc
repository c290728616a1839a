// What libwootz exports to the stub and to the Python package. None of it is public.

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "base/messages.h"
#include "runtime/gpu.h"
#include "runtime/inventory.h"
#include "runtime/report.h"
#include "tensorflow/binding/caller.h"
#include "tensorflow/binding/plugin.h"
#include "tensorflow/offer.h"

namespace {

// An exception must not cross into C. These functions fail only for want of memory, and then do nothing.
template <typename Work>
auto contained(const Work& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (...) {
    return decltype(work())();
  }
}

char* copy_or_null(const std::string& content) { return content.empty() ? nullptr : strdup(content.c_str()); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void wootz_private_init_graph(wootz::tensorflow::TP_OptimizerRegistrationParams* registration) {
  contained([&] { wootz::tensorflow::start_plugin(*registration); });
}

int wootz_private_plugin_state() { return static_cast<int>(wootz::tensorflow::plugin_state()); }

void wootz_private_suggest_threads(int count) { wootz::tensorflow::note_intra_op_threads(count); }

void wootz_private_leave_to_tensorflow(const char* op, const char* reason) {
  contained([&] { wootz::runtime::report::leave_to_tensorflow(op, reason); });
}

// The bytes are the caller's, until it offers none.
void wootz_private_offer_graph(const char* bytes, size_t size) {
  wootz::tensorflow::offer_graph({bytes, size});
}

void wootz_private_hold_messages(int held) {
  contained([&] { wootz::messages::hold(held != 0); });
}

void wootz_private_pin_thread(int pinned) { wootz::tensorflow::caller::pin_thread(pinned != 0); }

void wootz_private_count_pinned_call(int change) { wootz::tensorflow::caller::count_pinned_call(change); }

void wootz_private_note_train_step(int inside) { wootz::tensorflow::caller::note_train_step(inside != 0); }

void wootz_private_note_determinism(int enabled) {
  contained([&] { wootz::tensorflow::caller::note_determinism(enabled != 0); });
}

int wootz_private_gpu_is_possible() { return static_cast<int>(contained(wootz::runtime::gpu::is_possible)); }

void wootz_private_hide_gpu(int hidden) {
  contained([&] { wootz::runtime::gpu::hide(hidden != 0); });
}

void wootz_private_gpu_memory(int64_t* current, int64_t* peak) {
  const wootz::runtime::gpu::MemoryUse use = contained(wootz::runtime::gpu::memory_use);
  *current = use.current;
  *peak = use.peak;
}

void wootz_private_reset_peak_gpu_memory() { contained(wootz::runtime::gpu::reset_peak_memory); }

void wootz_private_limit_gpu_memory(int64_t bytes) {
  contained([&] { wootz::runtime::gpu::limit_memory(bytes); });
}

void wootz_private_defer_outputs() { contained(wootz::runtime::gpu::defer_outputs); }

// Gives 0 if some outputs may still be unfilled.
int wootz_private_flush_outputs() {
  return contained([] {
    wootz::runtime::gpu::flush();
    return 1;
  });
}

// The caller frees these strings with wootz_private_free.
char* wootz_private_gpu_name() {
  return contained([] { return copy_or_null(wootz::runtime::gpu::name().value_or("")); });
}

char* wootz_private_cpu_inventory() {
  return contained([] { return copy_or_null(wootz::runtime::inventory::cpu()); });
}

char* wootz_private_gpu_inventory() {
  return contained([] { return copy_or_null(wootz::runtime::inventory::gpus()); });
}

char* wootz_private_report() {
  return contained([] { return copy_or_null(wootz::runtime::report::json()); });
}

char* wootz_private_take_messages() {
  return contained([] { return copy_or_null(wootz::messages::take()); });
}

void wootz_private_free(char* string) { std::free(string); }

}  // extern "C"
#pragma GCC visibility pop
