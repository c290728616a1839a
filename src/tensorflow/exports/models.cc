// The calls on models that only the Python package makes.

#include "api/model_handle.h"
#include "api/private_calls.h"
#include "nn/layer_times.h"
#include "tensorflow/traced_model.h"

using namespace wootz;
using namespace wootz::api;

wootz_status wootz_private_import(const char* graph_def, size_t size, wootz_tensor* const* weights,
                                  size_t weight_count, wootz_device device, wootz_model** model) {
  return guarded(nullptr, [&] {
    wootz_model*& place = out(model, "model");
    const nn::Device chosen = to_device(device);
    place = new wootz_model(tensorflow::import_model(tensorflow::GraphDef::parse({graph_def, size}),
                                                     to_tensors(weights, weight_count, "weights")),
                            chosen);
  });
}

wootz_status wootz_private_layers(wootz_model* model, bool is_timed, wootz_tensor* const* inputs,
                                  size_t input_count, wootz_private_layer_note note, void* context) {
  return guarded(nullptr, [&] {
    const std::vector<nn::LayerTime> layers =
        is_timed ? nn::time_layers(model_of(model), to_tensors(inputs, input_count, "inputs"))
                 : nn::list_layers(model_of(model).forward().function);
    for (const nn::LayerTime& layer : layers)
      note(context, layer.name.c_str(), layer.seconds.value_or(-1), layer.fused_into.c_str());
  });
}
