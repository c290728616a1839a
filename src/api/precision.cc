// A model's precision, for the Python package.

#include "api/model_handle.h"
#include "api/private_calls.h"
#include "nn/halving.h"

using namespace wootz;
using namespace wootz::api;

wootz_status wootz_private_halve(const wootz_model* model, wootz_tensor* const* samples, size_t batch_count,
                                 wootz_private_kept_note note, void* context, double* drift,
                                 wootz_model** copy) {
  return guarded(nullptr, [&] {
    const size_t width = model_of(model).inputs().size();
    std::vector<nn::Batch> batches(batch_count);
    for (size_t i = 0; i < batch_count; ++i) batches[i] = to_tensors(samples + i * width, width, "samples");
    nn::Halving halving = nn::halve(model_of(model).snapshot(false), batches);
    for (const nn::Halving::Kept& kept : halving.kept) note(context, kept.layer.c_str(), kept.reason.c_str());
    *drift = halving.drift;
    *copy = new wootz_model(std::move(halving.snapshot), settings::Device::kCpu);
  });
}

wootz_status wootz_private_widen(const wootz_model* model, wootz_model** copy) {
  return guarded(nullptr, [&] {
    nn::Snapshot snapshot = model_of(model).snapshot(false);
    snapshot.precision = {};
    *copy = new wootz_model(std::move(snapshot), settings::Device::kCpu);
  });
}

wootz_status wootz_private_precision(const wootz_model* model, wootz_private_kept_note note, void* context,
                                     bool* has_halves) {
  return guarded(nullptr, [&] {
    const nn::Precision precision = model_of(model).precision();
    for (const std::string& layer : precision.float32_layers) note(context, layer.c_str(), "");
    *has_halves = precision.has_halves;
  });
}
