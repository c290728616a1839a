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

// Each layer's name, seconds and host. With no inputs, nothing is run.
using Layers = std::vector<std::tuple<std::string, double, std::string>>;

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

}  // namespace wootz::python
