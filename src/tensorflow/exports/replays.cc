// The calls that `wootz verify` makes. They need no TensorFlow, and fail as the C API's do.

#include <cstring>

#include "api/boundary.h"
#include "base/stopwatch.h"
#include "runtime/gpu.h"
#include "tensorflow/importer.h"
#include "tensorflow/replay.h"

using namespace wootz;
using namespace wootz::tensorflow;

namespace {

settings::Device device_of(bool on_gpu) { return on_gpu ? settings::Device::kGpu : settings::Device::kCpu; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// A tensor in someone else's memory. `type` is TensorFlow's number.
struct wootz_private_array {
  int type, rank;
  const int64_t* sizes;
  const void* data;
};

// Runs a function that is spelled as a cluster's body is, and shows each output to `take`.
wootz_status wootz_private_run_body(const char* body, size_t size, bool on_gpu,
                                    const wootz_private_array* inputs, size_t input_count,
                                    void (*take)(const wootz_private_array*)) {
  return api::guarded(nullptr, [&] {
    std::vector<Tensor> copies;
    for (const wootz_private_array& input : std::span(inputs, input_count)) {
      const Tensor& copy = copies.emplace_back(to_dtype(static_cast<DataType>(input.type)),
                                               Shape(input.sizes, input.sizes + input.rank));
      if (copy.bytes() > 0) std::memcpy(copy.data(), input.data, copy.bytes());
    }
    const ir::Graph graph = import_function(GraphDef::parse({body, size}));
    for (const Tensor& output : run_unchecked(graph, copies, device_of(on_gpu))) {
      const wootz_private_array array = {static_cast<int>(to_data_type(output.dtype())),
                                         static_cast<int>(output.shape().rank()), output.shape().data(),
                                         output.data()};
      take(&array);
    }
  });
}

// Takes a dumped step, once it is warm, for as long as `note` asks for more. That gets each step's time.
wootz_status wootz_private_time_dump(const char* file, bool on_gpu, bool (*note)(double seconds)) {
  return api::guarded(nullptr, [&] {
    runtime::gpu::defer_outputs();
    Replay replay(Dump::read(file), device_of(on_gpu));
    for (bool wants_more = true; wants_more;) {
      const Stopwatch watch;
      replay.step();
      const double seconds = watch.seconds();
      require(replay.was_on_gpu() == on_gpu, "it went back to the CPU");
      wants_more = note(seconds);
    }
  });
}

}  // extern "C"
#pragma GCC visibility pop
