#include "nn/layers.h"

#include "api/arguments.h"
#include "nn/losses.h"

using namespace wootz;
using namespace wootz::api;
using nn::Argument;

wootz_status wootz_dense(const char* name, wootz_value* x, int64_t units, wootz_activation activation,
                         bool bias, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    return nn::dense(to_name(name), input, units, to_activation(activation, "activation"), bias);
  });
}

wootz_status wootz_embedding(const char* name, wootz_value* ids, int64_t vocabulary, int64_t size,
                             wootz_value** y) {
  return build_on(__func__, ids, "ids", y, [&](const Argument& input) {
    return nn::embedding(to_name(name), input, vocabulary, size);
  });
}

wootz_status wootz_dropout(wootz_value* x, double rate, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) { return nn::dropout(input, rate); });
}

wootz_status wootz_batch_norm(const char* name, wootz_value* x, double momentum, double epsilon,
                              wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    return nn::batch_norm(to_name(name), input, momentum, epsilon);
  });
}

wootz_status wootz_layer_norm(const char* name, wootz_value* x, double epsilon, wootz_value** y) {
  return build_on(__func__, x, "x", y,
                  [&](const Argument& input) { return nn::layer_norm(to_name(name), input, epsilon); });
}

wootz_status wootz_group_norm(const char* name, wootz_value* x, int64_t groups, double epsilon,
                              wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    return nn::group_norm(to_name(name), input, groups, epsilon);
  });
}

wootz_conv_options wootz_conv_defaults(int64_t filters, int64_t size) {
  return {.filters = filters,
          .size = {size, size},
          .strides = {1, 1},
          .dilations = {1, 1},
          .groups = 1,
          .padding = WOOTZ_VALID,
          .activation = WOOTZ_LINEAR,
          .bias = true,
          .transposed = false};
}

wootz_status wootz_conv(const char* name, wootz_value* x, const wootz_conv_options* options,
                        wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    const wootz_conv_options& chosen = given(options, "options");
    return nn::convolution(to_name(name), input,
                           {.filters = chosen.filters,
                            .size = std::to_array(chosen.size),
                            .strides = std::to_array(chosen.strides),
                            .dilations = std::to_array(chosen.dilations),
                            .groups = chosen.groups,
                            .padding = choice<nn::Padding>(chosen.padding, WOOTZ_SYMMETRIC, "padding"),
                            .activation = to_activation(chosen.activation, "activation"),
                            .has_bias = chosen.bias,
                            .is_transposed = chosen.transposed});
  });
}

wootz_pool_options wootz_pool_defaults(wootz_reduction reduction, int64_t size) {
  return {.reduction = reduction, .size = {size, size}, .strides = {size, size}, .padding = WOOTZ_VALID};
}

wootz_status wootz_pool(wootz_value* x, const wootz_pool_options* options, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    const wootz_pool_options& chosen = given(options, "options");
    require(chosen.reduction == WOOTZ_MAX || chosen.reduction == WOOTZ_MEAN,
            "'reduction' must be the maximum or the mean");
    return nn::pool(input,
                    {.pooling = chosen.reduction == WOOTZ_MAX ? ir::Pooling::kMaximum : ir::Pooling::kAverage,
                     .size = std::to_array(chosen.size),
                     .strides = std::to_array(chosen.strides),
                     .padding = choice<nn::Padding>(chosen.padding, WOOTZ_SYMMETRIC, "padding")});
  });
}

wootz_attention_options wootz_attention_defaults(int64_t heads, int64_t head_size) {
  return {.heads = heads, .head_size = head_size, .dropout = 0, .causal = false};
}

wootz_status wootz_attention(const char* name, wootz_value* x, wootz_value* context, wootz_value* mask,
                             const wootz_attention_options* options, wootz_value** y) {
  return build_on(__func__, x, "x", y, [&](const Argument& input) {
    const wootz_attention_options& chosen = given(options, "options");
    return nn::attention(to_name(name), input,
                         optional_argument(*x->graph, context, "context").value_or(input),
                         optional_argument(*x->graph, mask, "mask"),
                         {chosen.heads, chosen.head_size, chosen.dropout, chosen.causal});
  });
}

wootz_status wootz_loss(wootz_loss_kind kind, wootz_value* predictions, wootz_value* targets,
                        wootz_value** losses) {
  return guarded(__func__, [&] {
    wootz_value*& place = out(losses, "losses");
    wootz_graph& graph = graph_of(predictions, "predictions");
    build(graph, {&place, 1}, [&] {
      return ir::Terms(nn::losses(choice<nn::Loss>(kind, WOOTZ_BINARY_CROSS_ENTROPY, "kind"),
                                  argument(graph, predictions, "predictions"),
                                  argument(graph, targets, "targets")));
    });
  });
}
