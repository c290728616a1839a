#include "api/model_handle.h"
#include "ir/ops/reduction.h"

using namespace wootz;
using namespace wootz::api;

namespace {

nn::Optimizer to_optimizer(const wootz_optimizer& given) {
  return {
      .method = choice<nn::Optimizer::Method>(given.method, WOOTZ_RMSPROP, "optimizer->method"),
      .learning_rate = given.learning_rate,
      .momentum = given.momentum,
      .rho = given.rho,
      .epsilon = given.epsilon,
      .weight_decay = given.weight_decay,
      .nesterov = given.nesterov,
      .clip_value = given.clip_value,
      .clip_norm = given.clip_norm,
      .schedule = choice<nn::Optimizer::Schedule>(given.schedule, WOOTZ_COSINE_DECAY, "optimizer->schedule"),
      .warmup_steps = given.warmup_steps,
      .decay_steps = given.decay_steps,
      .decay_factor = given.decay_factor};
}

}  // namespace

wootz_optimizer wootz_optimizer_defaults(wootz_method method, double learning_rate) {
  const auto usual = nn::Optimizer::with_defaults(static_cast<nn::Optimizer::Method>(method), learning_rate);
  return {.method = method,
          .learning_rate = learning_rate,
          .momentum = usual.momentum,
          .rho = usual.rho,
          .epsilon = usual.epsilon,
          .weight_decay = usual.weight_decay,
          .decay_factor = usual.decay_factor};
}

wootz_status wootz_model_compile(wootz_model* model, wootz_value* const* inputs, size_t input_count,
                                 wootz_value* loss, const wootz_optimizer* optimizer) {
  return guarded(__func__, [&] {
    nn::Model& target = model_of(model);
    wootz_graph& graph = graph_of(loss, "loss");
    const nn::Optimizer chosen = to_optimizer(given(optimizer, "optimizer"));
    const ir::Term losses = loss->term;
    require(losses.dtype() == DType::kFloat32, "'loss' is ", losses.dtype(), ", but must be float32");
    const ir::Term mean = call(ir::kMean, {losses, axes_of(losses, 0, 0)}, {{"keep_dims", false}});
    target.compile(graph.network.extract(terms(graph, inputs, input_count, "inputs"), mean, {"loss"}),
                   chosen);
  });
}

wootz_status wootz_model_train(wootz_model* model, wootz_tensor* const* batch, size_t count, float* loss) {
  return guarded(__func__, [&] {
    const float value = model_of(model).train(to_tensors(batch, count, "batch"));
    if (loss != nullptr) *loss = value;
  });
}

wootz_status wootz_model_evaluate(wootz_model* model, wootz_tensor* const* batch, size_t count, float* loss) {
  return guarded(__func__, [&] {
    float& place = given(loss, "loss");
    place = model_of(model).evaluate(to_tensors(batch, count, "batch"));
  });
}

wootz_status wootz_model_set_learning_rate(wootz_model* model, double learning_rate) {
  return guarded(__func__, [&] { model_of(model).set_learning_rate(learning_rate); });
}

int64_t wootz_model_steps(const wootz_model* model) { return model != nullptr ? model->model->steps() : 0; }

wootz_status wootz_model_freeze(wootz_model* model, const char* name, bool frozen) {
  return guarded(__func__, [&] { model_of(model).freeze(to_text(name, "name"), frozen); });
}
