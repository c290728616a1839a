#include <future>

#include "api/model_handle.h"

using namespace wootz;
using namespace wootz::api;

struct wootz_future {
  std::shared_ptr<nn::Model> model;
  std::shared_future<std::shared_ptr<std::vector<Tensor>>> outputs;  // The last of these waits for the run.
  std::atomic<bool> is_taken = false;
};

wootz_status wootz_model_predict_async(wootz_model* model, wootz_tensor* const* inputs, size_t input_count,
                                       wootz_future** future) {
  return guarded(__func__, [&] {
    wootz_future*& place = out(future, "future");
    std::vector<Tensor> arguments = to_tensors(inputs, input_count, "inputs");
    nn::check_arguments(model_of(model).inputs(), arguments);
    auto run = [runner = model->model, tensors = std::move(arguments)]() mutable {
      return std::make_shared<std::vector<Tensor>>(runner->predict(std::move(tensors)));
    };
    place = new wootz_future{model->model, std::async(std::launch::async, std::move(run))};
  });
}

bool wootz_future_is_ready(const wootz_future* future) {
  return future != nullptr && future->outputs.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

wootz_status wootz_future_wait(wootz_future* future, wootz_tensor** outputs, size_t output_count) {
  return guarded(__func__, [&] {
    const std::span<wootz_tensor*> places = out(outputs, output_count, "outputs");
    require_room(*given(future, "future").model, output_count);
    std::vector<Tensor>& tensors = *future->outputs.get();
    require(!future->is_taken.exchange(true), "'future' has given its outputs already");
    hand_over(std::exchange(tensors, {}), places);
  });
}

void wootz_future_free(wootz_future* future) { delete future; }
