// What libwootz exports to the stub and to the Python package. None of it is public.

#include <cstdlib>
#include <cstring>

#include "base/messages.h"
#include "runtime/report.h"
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

// The caller frees these strings with wootz_private_free.
char* wootz_private_report() {
  return contained([] { return copy_or_null(wootz::runtime::report::json()); });
}

char* wootz_private_take_messages() {
  return contained([] { return copy_or_null(wootz::messages::take()); });
}

void wootz_private_free(char* string) { std::free(string); }

}  // extern "C"
#pragma GCC visibility pop
