#pragma once

#include "ir/backend.h"

namespace wootz::runtime {

// The back end that WOOTZ_DEVICE asks for. The first choice tells the user that Wootz is on, and on what.
// Throws kUnsupported if that device cannot be had.
const ir::Backend& choose_backend();

}  // namespace wootz::runtime
