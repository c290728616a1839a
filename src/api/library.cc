// The version, and the GPU.

#include "api/boundary.h"
#include "runtime/gpu.h"

const char* wootz_version() { return WOOTZ_VERSION; }

const char* wootz_gpu_name() {
  const char* name = nullptr;
  wootz::api::guarded(__func__, [&] { name = wootz::runtime::gpu::demand().c_str(); });
  return name;
}
