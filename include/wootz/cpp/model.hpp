#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph.hpp"

namespace wootz {
inline namespace v1 {

// The device that WOOTZ_GPU stands for, if there is one.
inline std::optional<std::string> gpu_name() {
  const char* name = wootz_gpu_name();
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

using Optimizer = wootz_optimizer;

inline Optimizer sgd(double learning_rate = 0.01) {
  return wootz_optimizer_defaults(WOOTZ_SGD, learning_rate);
}
inline Optimizer adam(double learning_rate = 1e-3) {
  return wootz_optimizer_defaults(WOOTZ_ADAM, learning_rate);
}
inline Optimizer adamw(double learning_rate = 1e-3) {
  return wootz_optimizer_defaults(WOOTZ_ADAMW, learning_rate);
}
inline Optimizer rmsprop(double learning_rate = 1e-3) {
  return wootz_optimizer_defaults(WOOTZ_RMSPROP, learning_rate);
}

namespace internal {

// Calls a C function that gives `count` tensors.
template <typename Function, typename... Arguments>
Tensors receive(size_t count, Function function, Arguments... arguments) {
  std::vector<wootz_tensor*> handles(count);
  Tensors tensors(count);
  check(function(arguments..., handles.data(), count));
  std::transform(handles.begin(), handles.end(), tensors.begin(), Tensor::adopt);
  return tensors;
}

}  // namespace internal

// A prediction under way. Its destructor waits for the end.
class Future {
 public:
  bool is_ready() const { return wootz_future_is_ready(handle_.get()); }

  // Gives the outputs, once, or throws the run's failure.
  Tensors wait() { return internal::receive(output_count_, wootz_future_wait, handle_.get()); }

 private:
  friend class Model;
  Future(wootz_future* future, size_t output_count)
      : handle_(future, wootz_future_free), output_count_(output_count) {}

  std::unique_ptr<wootz_future, void (*)(wootz_future*)> handle_;
  size_t output_count_;
};

// An input, an output or a weight.
struct Info {
  std::string name;
  wootz_dtype dtype;
  Dims shape;
  bool frozen;
};

class Model {
 public:
  Model(const Values& inputs, const Values& outputs, wootz_device device = WOOTZ_AUTO,
        const std::vector<std::string>& output_names = {}) {
    if (!output_names.empty() && output_names.size() != outputs.size()) {
      internal::refuse("Model: 'output_names' has " + std::to_string(output_names.size()) + " names for " +
                       std::to_string(outputs.size()) + " outputs");
    }
    std::vector<const char*> names(output_names.size());
    for (size_t i = 0; i < names.size(); ++i) names[i] = internal::text(output_names[i], "output_names");
    wootz_model* model = nullptr;
    check(wootz_model_create(internal::pointers(inputs).data(), inputs.size(),
                             internal::pointers(outputs).data(), outputs.size(),
                             names.empty() ? nullptr : names.data(), device, &model));
    handle_.reset(model, wootz_model_free);
  }

  static Model load(const std::string& path, wootz_device device = WOOTZ_AUTO) {
    wootz_model* model = nullptr;
    check(wootz_model_load(internal::text(path, "path"), device, &model));
    return Model(model);
  }

  // Takes over a handle from the C API.
  static Model adopt(wootz_model* model) { return Model(model); }

  // With `optimizer`, the file also holds what training needs to go on.
  void save(const std::string& path, bool optimizer = false) const {
    check(wootz_model_save(get(), internal::text(path, "path"), optimizer));
  }

  wootz_model* get() const { return handle_.get(); }

  // ---- Running

  Tensors predict(const Tensors& inputs) const {
    return internal::receive(output_count(), wootz_model_predict, get(), internal::pointers(inputs).data(),
                             inputs.size());
  }

  // The inputs must not change until the run has ended.
  [[nodiscard]] Future predict_async(const Tensors& inputs) const {
    wootz_future* future = nullptr;
    check(wootz_model_predict_async(get(), internal::pointers(inputs).data(), inputs.size(), &future));
    return {future, output_count()};
  }

  // Uses the model as a layer.
  Values call(const Values& inputs, const std::string& name = {}) const {
    std::vector<wootz_value*> outputs(output_count());
    check(wootz_call(internal::name_or_null(name), get(), internal::pointers(inputs).data(), inputs.size(),
                     outputs.data(), outputs.size()));
    return internal::adopt_all(internal::first_of(inputs), outputs.data(), outputs.size());
  }

  wootz_device device() const { return wootz_model_device(get()); }

  // ---- Training

  void compile(const Values& inputs, const Value& loss, const Optimizer& optimizer) {
    check(
        wootz_model_compile(get(), internal::pointers(inputs).data(), inputs.size(), loss.get(), &optimizer));
  }

  // One step. Gives the loss before it.
  float train(const Tensors& batch) { return loss_of(wootz_model_train, batch); }
  float evaluate(const Tensors& batch) const { return loss_of(wootz_model_evaluate, batch); }

  void set_learning_rate(double learning_rate) { check(wootz_model_set_learning_rate(get(), learning_rate)); }
  int64_t steps() const { return wootz_model_steps(get()); }

  // ---- Contents

  std::vector<Info> list(wootz_role role) const {
    std::vector<Info> all(wootz_model_count(get(), role));
    for (size_t i = 0; i < all.size(); ++i) {
      wootz_info info{};
      check(wootz_model_info(get(), role, i, &info));
      all[i] = {info.name, info.dtype, internal::from_c(info.shape), info.frozen};
    }
    return all;
  }

  Tensor weight(const std::string& name) const {
    wootz_tensor* value = nullptr;
    check(wootz_model_get_weight(get(), internal::text(name, "name"), &value));
    return Tensor::adopt(value);
  }

  void set_weight(const std::string& name, const Tensor& value) {
    check(wootz_model_set_weight(get(), internal::text(name, "name"), value.get()));
  }

  // `name` is a weight's, a layer's, or empty for all.
  void freeze(const std::string& name = {}, bool frozen = true) {
    check(wootz_model_freeze(get(), internal::text(name, "name"), frozen));
  }

  std::optional<std::string> metadata(const std::string& key) const {
    const char* text = nullptr;
    check(wootz_model_get_metadata(get(), internal::text(key, "key"), &text));
    return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
  }

  // No text removes the key.
  void set_metadata(const std::string& key, const std::optional<std::string>& text) {
    check(wootz_model_set_metadata(get(), internal::text(key, "key"),
                                   text ? internal::text(*text, "text") : nullptr));
  }

 private:
  explicit Model(wootz_model* model) : handle_(model, wootz_model_free) {}

  size_t output_count() const { return wootz_model_count(get(), WOOTZ_OUTPUTS); }

  template <typename Function>
  float loss_of(Function function, const Tensors& batch) const {
    float loss = 0;
    check(function(get(), internal::pointers(batch).data(), batch.size(), &loss));
    return loss;
  }

  std::shared_ptr<wootz_model> handle_;
};

}  // namespace v1
}  // namespace wootz
