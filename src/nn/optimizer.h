#pragma once

#include <vector>

#include "ir/term.h"

namespace wootz::nn {

// How weights follow their gradients. wootz_optimizer, in the C API, explains the members.
struct Optimizer {
  enum class Method { kSgd, kAdam, kAdamW, kRmsProp };
  enum class Schedule { kConstant, kExponential, kStaircase, kLinear, kCosine };

  static Optimizer with_defaults(Method method, double learning_rate);

  // Throws if a member is out of its range.
  void check() const;

  // How many tensors of a weight's shape it keeps for each weight. They start as zeros.
  int slot_count() const;

  // All that changes from step to step but the weights and their slots: the scalars that `apply` takes.
  std::vector<Tensor> rates_at(int64_t step) const;

  struct State {
    ir::Term weight;
    ir::Terms slots;
  };

  // The states after a step.
  std::vector<State> apply(std::vector<State> states, ir::Terms gradients, const ir::Terms& rates) const;

  Method method = Method::kSgd;
  double learning_rate = 0, momentum = 0, rho = 0, epsilon = 0, weight_decay = 0;
  bool nesterov = false;
  double clip_value = 0, clip_norm = 0;
  Schedule schedule = Schedule::kConstant;
  int64_t warmup_steps = 0, decay_steps = 0;
  double decay_factor = 1;
};

}  // namespace wootz::nn
