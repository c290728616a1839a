// Making models, running them, and their files.

#include "api/model_handle.h"
#include "formats/model_file.h"

using namespace wootz;
using namespace wootz::api;

namespace wootz::api {

void require_room(const nn::Model& model, size_t output_count) {
  require(output_count == model.outputs().size(), "'output_count' is ", output_count, ", but the model has ",
          model.outputs().size());
}

void hand_over(const std::vector<Tensor>& tensors, std::span<wootz_tensor*> places) {
  std::vector<std::unique_ptr<wootz_tensor>> handles;
  for (const Tensor& tensor : tensors) {
    from_dims(tensor.shape());  // Refuses too many axes now, where there is a status to say so.
    handles.push_back(std::make_unique<wootz_tensor>(wootz_tensor{tensor}));
  }
  for (size_t i = 0; i < places.size(); ++i) places[i] = handles[i].release();
}

}  // namespace wootz::api

namespace {

std::vector<std::string> to_output_names(const char* const* names, size_t count) {
  std::vector<std::string> found;
  for (size_t i = 0; i < count; ++i) {
    const std::string usual = count == 1 ? "output" : text("output_", i + 1);
    found.push_back(names != nullptr ? to_text(names[i], text("output_names[", i, "]")) : usual);
  }
  return found;
}

std::vector<nn::Port> ports_of(const nn::Model& model, wootz_role role) {
  if (role == WOOTZ_INPUTS) return model.inputs();
  return role == WOOTZ_OUTPUTS ? model.outputs() : model.loss_inputs();
}

size_t count_of(const nn::Model& model, wootz_role role) {
  choice<int>(role, WOOTZ_LOSS_INPUTS, "role");
  return role == WOOTZ_WEIGHTS ? model.weight_count() : ports_of(model, role).size();
}

}  // namespace

wootz_status wootz_model_create(wootz_value* const* inputs, size_t input_count, wootz_value* const* outputs,
                                size_t output_count, const char* const* output_names, wootz_device device,
                                wootz_model** model) {
  return guarded(__func__, [&] {
    wootz_model*& place = out(model, "model");
    wootz_graph& graph = graph_of(outputs, output_count, "outputs");
    const nn::Device chosen = to_device(device);
    place = new wootz_model(graph.network.extract(terms(graph, inputs, input_count, "inputs"),
                                                  terms(graph, outputs, output_count, "outputs"),
                                                  to_output_names(output_names, output_count)),
                            chosen);
  });
}

void wootz_model_free(wootz_model* model) { delete model; }

wootz_status wootz_call(const char* name, wootz_model* model, wootz_value* const* inputs, size_t input_count,
                        wootz_value** outputs, size_t output_count) {
  return guarded(__func__, [&] {
    const std::span<wootz_value*> places = out(outputs, output_count, "outputs");
    require_room(model_of(model), output_count);
    wootz_graph& graph = graph_of(inputs, input_count, "inputs");
    build(graph, places, [&] {
      return nn::call(graph.network, model_of(model), terms(graph, inputs, input_count, "inputs"),
                      to_name(name));
    });
  });
}

wootz_status wootz_model_predict(wootz_model* model, wootz_tensor* const* inputs, size_t input_count,
                                 wootz_tensor** outputs, size_t output_count) {
  return guarded(__func__, [&] {
    const std::span<wootz_tensor*> places = out(outputs, output_count, "outputs");
    require_room(model_of(model), output_count);
    hand_over(model_of(model).predict(to_tensors(inputs, input_count, "inputs")), places);
  });
}

wootz_device wootz_model_device(const wootz_model* model) {
  const nn::Device device = model != nullptr ? model->model->device() : std::nullopt;
  return static_cast<wootz_device>(device.value_or(settings::Device::kAuto));
}

size_t wootz_model_count(const wootz_model* model, wootz_role role) {
  size_t count = 0;
  guarded(__func__, [&] { count = count_of(model_of(model), role); });
  return count;
}

wootz_status wootz_model_info(const wootz_model* model, wootz_role role, size_t index, wootz_info* info) {
  return guarded(__func__, [&] {
    given(info, "info");
    const size_t count = count_of(model_of(model), role);
    require(index < count, "'index' is ", index, ", but there are only ", count);
    if (role == WOOTZ_WEIGHTS) {
      const nn::Weight weight = model_of(model).weight(index);
      *info = {model->keep(weight.name), WOOTZ_FLOAT32, from_dims(weight.variable->shape()),
               weight.is_frozen};
    } else {
      const nn::Port port = ports_of(model_of(model), role).at(index);
      *info = {model->keep(port.name), from_dtype(port.dtype), from_dims(port.shape), false};
    }
  });
}

wootz_status wootz_model_get_weight(const wootz_model* model, const char* name, wootz_tensor** value) {
  return guarded(__func__, [&] {
    wootz_tensor*& place = out(value, "value");
    hand_over({model_of(model).get_weight(to_text(name, "name"))}, {&place, 1});
  });
}

wootz_status wootz_model_set_weight(wootz_model* model, const char* name, const wootz_tensor* value) {
  return guarded(__func__,
                 [&] { model_of(model).set_weight(to_text(name, "name"), to_tensor(value, "value")); });
}

wootz_status wootz_model_set_metadata(wootz_model* model, const char* key, const char* text) {
  return guarded(__func__, [&] {
    model_of(model).set_metadata(to_text(key, "key"),
                                 text != nullptr ? std::optional<std::string>(text) : std::nullopt);
  });
}

wootz_status wootz_model_get_metadata(const wootz_model* model, const char* key, const char** text) {
  thread_local std::optional<std::string> found;
  return guarded(__func__, [&] {
    const char*& place = out(text, "text");
    found = model_of(model).metadata(to_text(key, "key"));
    if (found) place = found->c_str();
  });
}

wootz_status wootz_model_save(const wootz_model* model, const char* path, bool optimizer) {
  return guarded(__func__,
                 [&] { formats::write_model(model_of(model).snapshot(optimizer), to_text(path, "path")); });
}

wootz_status wootz_model_load(const char* path, wootz_device device, wootz_model** model) {
  return guarded(__func__, [&] {
    wootz_model*& place = out(model, "model");
    const nn::Device chosen = to_device(device);
    place = new wootz_model(formats::read_model(to_text(path, "path")), chosen);
  });
}
