// The C API's enumerators, under the names that Python's users give as strings.
#pragma once

#include <nanobind/nanobind.h>

#include <initializer_list>
#include <utility>

#include "wootz/wootz.h"

namespace wootz::python {

template <typename Enum>
void add_enum(nanobind::module_& m, const char* name,
              std::initializer_list<std::pair<const char*, Enum>> members) {
  nanobind::enum_<Enum> type(m, name);
  for (const auto& [member, value] : members) type.value(member, value);
}

inline void add_enums(nanobind::module_& m) {
  add_enum<wootz_device>(m, "Device", {{"auto", WOOTZ_AUTO}, {"cpu", WOOTZ_CPU}, {"gpu", WOOTZ_GPU}});
  add_enum<wootz_dtype>(
      m, "DType",
      {{"float32", WOOTZ_FLOAT32}, {"int32", WOOTZ_INT32}, {"int64", WOOTZ_INT64}, {"bool", WOOTZ_BOOL}});
  add_enum<wootz_unary_op>(m, "Unary",
                           {{"negate", WOOTZ_NEGATE},
                            {"abs", WOOTZ_ABS},
                            {"sign", WOOTZ_SIGN},
                            {"sqrt", WOOTZ_SQRT},
                            {"exp", WOOTZ_EXP},
                            {"expm1", WOOTZ_EXPM1},
                            {"log", WOOTZ_LOG},
                            {"log1p", WOOTZ_LOG1P},
                            {"erf", WOOTZ_ERF},
                            {"sin", WOOTZ_SIN},
                            {"cos", WOOTZ_COS},
                            {"atan", WOOTZ_ATAN},
                            {"floor", WOOTZ_FLOOR},
                            {"ceil", WOOTZ_CEIL},
                            {"round", WOOTZ_ROUND},
                            {"logical_not", WOOTZ_NOT},
                            {"softmax", WOOTZ_SOFTMAX},
                            {"log_softmax", WOOTZ_LOG_SOFTMAX},
                            {"stop_gradient", WOOTZ_STOP_GRADIENT}});
  add_enum<wootz_binary_op>(m, "Binary",
                            {{"add", WOOTZ_ADD},
                             {"subtract", WOOTZ_SUBTRACT},
                             {"multiply", WOOTZ_MULTIPLY},
                             {"divide", WOOTZ_DIVIDE},
                             {"power", WOOTZ_POWER},
                             {"maximum", WOOTZ_MAXIMUM},
                             {"minimum", WOOTZ_MINIMUM},
                             {"equal", WOOTZ_EQUAL},
                             {"not_equal", WOOTZ_NOT_EQUAL},
                             {"less", WOOTZ_LESS},
                             {"less_equal", WOOTZ_LESS_EQUAL},
                             {"greater", WOOTZ_GREATER},
                             {"greater_equal", WOOTZ_GREATER_EQUAL},
                             {"logical_and", WOOTZ_AND},
                             {"logical_or", WOOTZ_OR},
                             {"matmul", WOOTZ_MATMUL}});
  add_enum<wootz_activation>(m, "Activation",
                             {{"linear", WOOTZ_LINEAR},
                              {"tanh", WOOTZ_TANH},
                              {"sigmoid", WOOTZ_SIGMOID},
                              {"relu", WOOTZ_RELU},
                              {"relu6", WOOTZ_RELU6},
                              {"leaky_relu", WOOTZ_LEAKY_RELU},
                              {"hard_sigmoid", WOOTZ_HARD_SIGMOID},
                              {"elu", WOOTZ_ELU},
                              {"selu", WOOTZ_SELU},
                              {"softsign", WOOTZ_SOFTSIGN},
                              {"softplus", WOOTZ_SOFTPLUS},
                              {"silu", WOOTZ_SILU},
                              {"gelu", WOOTZ_GELU},
                              {"mish", WOOTZ_MISH}});
  add_enum<wootz_reduction>(
      m, "Reduction", {{"sum", WOOTZ_SUM}, {"mean", WOOTZ_MEAN}, {"max", WOOTZ_MAX}, {"min", WOOTZ_MIN}});
  add_enum<wootz_interpolation>(m, "Interpolation",
                                {{"nearest", WOOTZ_NEAREST}, {"bilinear", WOOTZ_BILINEAR}});
  add_enum<wootz_distribution>(m, "Distribution", {{"uniform", WOOTZ_UNIFORM}, {"normal", WOOTZ_NORMAL}});
  add_enum<wootz_padding>(m, "Padding",
                          {{"valid", WOOTZ_VALID}, {"same", WOOTZ_SAME}, {"symmetric", WOOTZ_SYMMETRIC}});
  add_enum<wootz_cell>(m, "Cell",
                       {{"simple_rnn", WOOTZ_SIMPLE_RNN}, {"gru", WOOTZ_GRU}, {"lstm", WOOTZ_LSTM}});
  add_enum<wootz_direction>(
      m, "Direction",
      {{"forward", WOOTZ_FORWARD}, {"backward", WOOTZ_BACKWARD}, {"bidirectional", WOOTZ_BIDIRECTIONAL}});
  add_enum<wootz_loss_kind>(m, "Loss",
                            {{"squared_error", WOOTZ_SQUARED_ERROR},
                             {"absolute_error", WOOTZ_ABSOLUTE_ERROR},
                             {"huber", WOOTZ_HUBER},
                             {"cross_entropy", WOOTZ_CROSS_ENTROPY},
                             {"binary_cross_entropy", WOOTZ_BINARY_CROSS_ENTROPY}});
  add_enum<wootz_method>(
      m, "Method",
      {{"sgd", WOOTZ_SGD}, {"adam", WOOTZ_ADAM}, {"adamw", WOOTZ_ADAMW}, {"rmsprop", WOOTZ_RMSPROP}});
  add_enum<wootz_schedule>(m, "Schedule",
                           {{"constant", WOOTZ_CONSTANT_RATE},
                            {"exponential", WOOTZ_EXPONENTIAL_DECAY},
                            {"staircase", WOOTZ_STAIRCASE_DECAY},
                            {"linear", WOOTZ_LINEAR_DECAY},
                            {"cosine", WOOTZ_COSINE_DECAY}});
  add_enum<wootz_role>(m, "Role",
                       {{"inputs", WOOTZ_INPUTS},
                        {"outputs", WOOTZ_OUTPUTS},
                        {"weights", WOOTZ_WEIGHTS},
                        {"loss_inputs", WOOTZ_LOSS_INPUTS}});
}

}  // namespace wootz::python
