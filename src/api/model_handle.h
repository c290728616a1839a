#pragma once

#include <set>

#include "api/boundary.h"
#include "nn/model.h"

struct wootz_model {
  template <typename Source>
  wootz_model(Source&& source, wootz::nn::Device device)
      : model(std::make_shared<wootz::nn::Model>(std::forward<Source>(source), device)) {}

  // The same text, for as long as the handle lives.
  const char* keep(const std::string& name) const {
    const std::lock_guard lock(mutex);
    return names.insert(name).first->c_str();
  }

  const std::shared_ptr<wootz::nn::Model> model;  // A run may outlive the handle.
  mutable std::mutex mutex;
  mutable std::set<std::string> names;
};

namespace wootz::api {

inline nn::Model& model_of(const wootz_model* model) { return *given(model, "model").model; }

// Throws unless `output_count` is the model's.
void require_room(const nn::Model& model, size_t output_count);

// Fills `places`, all or none.
void hand_over(const std::vector<Tensor>& tensors, std::span<wootz_tensor*> places);

}  // namespace wootz::api
