#include "nn/recurrent.h"

#include "api/arguments.h"

using namespace wootz;
using namespace wootz::api;

namespace {

nn::Recurrence to_recurrence(const wootz_recurrent_options* options) {
  static constexpr std::array kCells = {ir::Cell::kSimple, ir::Cell::kGru, ir::Cell::kLstm};
  const wootz_recurrent_options& chosen = given(options, "options");
  return {.cell = kCells[choice<size_t>(chosen.cell, WOOTZ_LSTM, "cell")],
          .units = chosen.units,
          .direction = choice<nn::Direction>(chosen.direction, WOOTZ_BIDIRECTIONAL, "direction"),
          .activation = to_activation(chosen.activation, "activation"),
          .gate_activation = to_activation(chosen.gate_activation, "gate_activation"),
          .dropout = chosen.dropout,
          .recurrent_dropout = chosen.recurrent_dropout,
          .sequences = chosen.sequences};
}

const Tensor* optional_tensor(const wootz_tensor* handle) {
  return handle != nullptr ? &handle->tensor : nullptr;
}

nn::RecurrentCall::Operands to_operands(const wootz_recurrent_operands* operands, const char* name) {
  const auto& [x, kernel, recurrent_kernel, bias, h, c] = given(operands, name);
  return {optional_tensor(x),    optional_tensor(kernel), optional_tensor(recurrent_kernel),
          optional_tensor(bias), optional_tensor(h),      optional_tensor(c)};
}

nn::RecurrentCall::Results to_results(const wootz_recurrent_results* results, const char* name) {
  const auto& [y, h, c] = given(results, name);
  return {optional_tensor(y), optional_tensor(h), optional_tensor(c)};
}

nn::RecurrentCall to_call(const wootz_recurrent_options* options, wootz_device device,
                          const wootz_recurrent_operands* operands, const wootz_tensor* mask) {
  return {to_recurrence(options), to_device(device), to_operands(operands, "operands"),
          mask != nullptr ? &to_tensor(mask, "mask") : nullptr};
}

}  // namespace

wootz_recurrent_options wootz_recurrent_defaults(wootz_cell cell, int64_t units) {
  return {.cell = cell,
          .units = units,
          .direction = WOOTZ_FORWARD,
          .activation = WOOTZ_TANH,
          .gate_activation = WOOTZ_SIGMOID,
          .dropout = 0,
          .recurrent_dropout = 0,
          .sequences = false};
}

wootz_status wootz_recurrent(const char* name, wootz_value* x, wootz_value* mask, const wootz_states* first,
                             const wootz_recurrent_options* options, wootz_value** y, wootz_states* last) {
  const wootz_states states = first != nullptr ? *first : wootz_states{};  // `last` may be `first`.
  if (last != nullptr) *last = {};
  return guarded(__func__, [&] {
    wootz_value*& place = out(y, "y");
    wootz_graph& graph = graph_of(x, "x");
    const nn::Recurrence recurrence = to_recurrence(options);
    std::array<wootz_value*, 3> results{};
    build(graph, {results.data(), recurrence.has_carry() ? 3U : 2U}, [&] {
      return nn::recurrent(to_name(name), argument(graph, x, "x"), optional_argument(graph, mask, "mask"),
                           optional_argument(graph, states.h, "first.h"),
                           optional_argument(graph, states.c, "first.c"), recurrence);
    });
    place = results[0];
    if (last != nullptr) *last = {results[1], results[2]};
  });
}

wootz_status wootz_recurrent_forward(const wootz_recurrent_options* options, wootz_device device,
                                     const wootz_recurrent_operands* operands, const wootz_tensor* mask,
                                     const wootz_recurrent_results* results) {
  return guarded(__func__,
                 [&] { to_call(options, device, operands, mask).forward(to_results(results, "results")); });
}

wootz_status wootz_recurrent_backward(const wootz_recurrent_options* options, wootz_device device,
                                      const wootz_recurrent_operands* operands, const wootz_tensor* mask,
                                      const wootz_recurrent_results* result_gradients,
                                      const wootz_recurrent_operands* gradients) {
  return guarded(__func__, [&] {
    to_call(options, device, operands, mask)
        .backward(to_results(result_gradients, "result_gradients"), to_operands(gradients, "gradients"));
  });
}
