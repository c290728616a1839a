#include "nn/derived_weights.h"

#include "passes/passes.h"
#include "runtime/device.h"
#include "runtime/gpu.h"

namespace wootz::nn {

std::vector<Tensor> DerivedWeights::operator()(const std::vector<Tensor>& weights) {
  if (once_.outputs().empty()) return {};
  const std::lock_guard lock(mutex_);
  const auto is_held = [&](const Tensor& held, int64_t source) {
    return held.data() == weights[source].data();
  };
  if (results_.empty() || !std::ranges::equal(held_, sources_, is_held)) {
    std::vector<Tensor> sources;
    for (const int64_t source : sources_) sources.push_back(weights[source]);
    runtime::gpu::fetch(sources);
    if (!program_)
      program_.emplace(passes::specialize(once_, sources), runtime::cpu_backend(),
                       std::vector<bool>(sources.size()));
    Store store;
    results_ = program_->run(sources, store, *std::make_shared<runtime::BufferPool>());
    held_ = std::move(sources);
  }
  return results_;
}

}  // namespace wootz::nn
