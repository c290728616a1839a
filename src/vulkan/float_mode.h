#pragma once

#include <cfenv>

namespace wootz::vulkan {

// While it lives, this thread computes as IEEE 754 says. A driver's compiler needs that: where denormals
// count as zero, as on our threads and TensorFlow's, Mesa's takes the bits of a small integer for those of
// 0.0.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace wootz::vulkan
