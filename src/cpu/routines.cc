#include "cpu/routines.h"

#include "base/error.h"

namespace wootz::cpu {

#if defined(__x86_64__)
namespace avx512 {
Routines routines();
}
namespace avx2 {
Routines routines();
}
namespace sse4 {
Routines routines();
}
#else
namespace neon {
Routines routines();
}
#endif

namespace {

std::vector<Routines> detect() {
#if defined(__x86_64__)
  // These also ask whether the operating system saves the wide registers.
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw");
  if (!__builtin_cpu_supports("sse4.2")) fail(ErrorCode::kUnsupported, "Wootz needs a processor with SSE4.2");
  std::vector<Routines> found;
  if (has_avx512) found.push_back(avx512::routines());
  if (has_avx2) found.push_back(avx2::routines());
  found.push_back(sse4::routines());
  return found;
#else
  return {neon::routines()};
#endif
}

}  // namespace

const std::vector<Routines>& supported_routines() {
  static const auto* const found =
      new std::vector(detect());  // Never destroyed: a step may be running at exit.
  return *found;
}

}  // namespace wootz::cpu
