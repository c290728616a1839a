// The library's private calls on models.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "../../src/api/private_calls.h"
#include "arrays.h"

namespace wootz::python {

inline Model import_traced(const nb::bytes& graph_def, const Tensors& weights, wootz_device device) {
  const std::string_view bytes(graph_def.c_str(), graph_def.size());
  const nb::gil_scoped_release released;
  wootz_model* model = nullptr;
  check(wootz_private_import(bytes.data(), bytes.size(), internal::pointers(weights).data(), weights.size(),
                             device, &model));
  return Model::adopt(model);
}

// Each layer's name, its seconds, and the layer that it is fused into.
using Layers = std::vector<std::tuple<std::string, double, std::string>>;

// With no inputs, nothing is run.
inline Layers list_layers(const Model& model, const std::optional<Tensors>& inputs) {
  const auto note = [](void* layers, const char* name, double seconds, const char* fused_into) {
    static_cast<Layers*>(layers)->emplace_back(name, seconds, fused_into);
  };
  const Tensors tensors = inputs.value_or(Tensors());
  Layers layers;
  check(wootz_private_layers(model.get(), inputs.has_value(), internal::pointers(tensors).data(),
                             tensors.size(), note, &layers));
  return layers;
}

// The layers that stay in float32, each with the reason.
using KeptLayers = std::vector<std::tuple<std::string, std::string>>;

inline void note_kept(void* kept, const char* layer, const char* reason) {
  static_cast<KeptLayers*>(kept)->emplace_back(layer, reason);
}

inline std::tuple<Model, KeptLayers, double> halve(const Model& model, const Tensors& samples,
                                                   size_t batch_count) {
  KeptLayers kept;
  double drift = 0;
  wootz_model* copy = nullptr;
  check(wootz_private_halve(model.get(), internal::pointers(samples).data(), batch_count, note_kept, &kept,
                            &drift, &copy));
  return {Model::adopt(copy), std::move(kept), drift};
}

inline Model widen(const Model& model) {
  wootz_model* copy = nullptr;
  check(wootz_private_widen(model.get(), &copy));
  return Model::adopt(copy);
}

inline std::optional<KeptLayers> float32_layers(const Model& model) {
  KeptLayers kept;
  bool has_halves = false;
  check(wootz_private_precision(model.get(), note_kept, &kept, &has_halves));
  return has_halves ? std::optional(std::move(kept)) : std::nullopt;
}

}  // namespace wootz::python
