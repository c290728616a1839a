#include "vulkan/launch.h"

#include "base/error.h"

namespace wootz::vulkan {

uint32_t to_word(int64_t value) {
  if (value < INT32_MIN || value > UINT32_MAX)
    fail(ErrorCode::kUnsupported, "the size ", value, " needs more than 32 bits");
  return static_cast<uint32_t>(value);
}

}  // namespace wootz::vulkan
