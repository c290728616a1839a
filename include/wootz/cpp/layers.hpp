// Layers and losses. An empty name gets one such as "dense_2".
#pragma once

#include <optional>
#include <string>

#include "graph.hpp"

namespace wootz {
inline namespace v1 {

inline Value dense(const Value& x, int64_t units, wootz_activation activation = WOOTZ_LINEAR,
                   const std::string& name = {}, bool bias = true) {
  return internal::build(x, wootz_dense, internal::name_or_null(name), x.get(), units, activation, bias);
}

inline Value embedding(const Value& ids, int64_t vocabulary, int64_t size, const std::string& name = {}) {
  return internal::build(ids, wootz_embedding, internal::name_or_null(name), ids.get(), vocabulary, size);
}

inline Value dropout(const Value& x, double rate) { return internal::build(x, wootz_dropout, x.get(), rate); }

inline Value batch_norm(const Value& x, const std::string& name = {}, double momentum = 0.99,
                        double epsilon = 1e-3) {
  return internal::build(x, wootz_batch_norm, internal::name_or_null(name), x.get(), momentum, epsilon);
}

inline Value layer_norm(const Value& x, const std::string& name = {}, double epsilon = 1e-3) {
  return internal::build(x, wootz_layer_norm, internal::name_or_null(name), x.get(), epsilon);
}

inline Value group_norm(const Value& x, int64_t groups, const std::string& name = {}, double epsilon = 1e-3) {
  return internal::build(x, wootz_group_norm, internal::name_or_null(name), x.get(), groups, epsilon);
}

// One number stands for both.
struct Size {
  Size(int64_t both) : height(both), width(both) {}
  Size(int64_t rows, int64_t columns) : height(rows), width(columns) {}

  int64_t height, width;
};

struct ConvOptions {
  Size strides = 1;
  wootz_padding padding = WOOTZ_VALID;
  Size dilations = 1;
  int64_t groups = 1;
  bool bias = true;
  bool transposed = false;
};

inline Value conv(const Value& x, int64_t filters, Size size, wootz_activation activation = WOOTZ_LINEAR,
                  const ConvOptions& options = {}, const std::string& name = {}) {
  const wootz_conv_options all{filters,
                               {size.height, size.width},
                               {options.strides.height, options.strides.width},
                               {options.dilations.height, options.dilations.width},
                               options.groups,
                               options.padding,
                               activation,
                               options.bias,
                               options.transposed};
  return internal::build(x, wootz_conv, internal::name_or_null(name), x.get(), &all);
}

// Without `strides`, windows do not overlap.
inline Value pool(wootz_reduction reduction, const Value& x, Size size = 2, std::optional<Size> strides = {},
                  wootz_padding padding = WOOTZ_VALID) {
  const Size step = strides.value_or(size);
  const wootz_pool_options all{reduction, {size.height, size.width}, {step.height, step.width}, padding};
  return internal::build(x, wootz_pool, x.get(), &all);
}

struct AttentionOptions {
  bool causal = false;
  double dropout = 0;
  Value context{}, mask{};
};

inline Value attention(const Value& x, int64_t heads, int64_t head_size, const AttentionOptions& options = {},
                       const std::string& name = {}) {
  const wootz_attention_options all{heads, head_size, options.dropout, options.causal};
  return internal::build(x, wootz_attention, internal::name_or_null(name), x.get(), options.context.get(),
                         options.mask.get(), &all);
}

struct RecurrentOptions {
  bool sequences = false;
  wootz_direction direction = WOOTZ_FORWARD;
  double dropout = 0, recurrent_dropout = 0;
  wootz_activation activation = WOOTZ_TANH, gate_activation = WOOTZ_SIGMOID;
  Value mask{}, h{}, c{};  // `h` and `c` are the first states.
};

struct Recurrence {
  Value y, h, c;  // `h` and `c` are the last states.
};

inline Recurrence recurrent(wootz_cell cell, const Value& x, int64_t units,
                            const RecurrentOptions& options = {}, const std::string& name = {}) {
  const wootz_recurrent_options all{cell,
                                    units,
                                    options.direction,
                                    options.activation,
                                    options.gate_activation,
                                    options.dropout,
                                    options.recurrent_dropout,
                                    options.sequences};
  const wootz_states first{options.h.get(), options.c.get()};
  wootz_states last{};
  wootz_value* y = nullptr;
  check(wootz_recurrent(internal::name_or_null(name), x.get(), options.mask.get(), &first, &all, &y, &last));
  return {x.adopt(y), x.adopt(last.h), x.adopt(last.c)};
}

inline Value lstm(const Value& x, int64_t units, const RecurrentOptions& options = {},
                  const std::string& name = {}) {
  return recurrent(WOOTZ_LSTM, x, units, options, name).y;
}

inline Value gru(const Value& x, int64_t units, const RecurrentOptions& options = {},
                 const std::string& name = {}) {
  return recurrent(WOOTZ_GRU, x, units, options, name).y;
}

inline Value simple_rnn(const Value& x, int64_t units, const RecurrentOptions& options = {},
                        const std::string& name = {}) {
  return recurrent(WOOTZ_SIMPLE_RNN, x, units, options, name).y;
}

inline Value loss(wootz_loss_kind kind, const Value& predictions, const Value& targets) {
  return internal::build(predictions, wootz_loss, kind, predictions.get(), targets.get());
}

}  // namespace v1
}  // namespace wootz
