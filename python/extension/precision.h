// The library's private calls on a model's precision, which _precision.py makes.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "../../src/api/private_calls.h"
#include "arrays.h"

namespace wootz::python {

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

inline void add_precision(nb::module_& m) {
  constexpr nb::call_guard<nb::gil_scoped_release> kReleases;
  m.def("halve", halve, kReleases);
  m.def("widen", widen, kReleases);
  m.def("float32_layers", float32_layers, kReleases);
}

}  // namespace wootz::python
