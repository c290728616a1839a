#include "nn/optimizer.h"

#include <numbers>

#include "base/error.h"

namespace wootz::nn {
namespace {

using enum ir::Function;
using ir::Term;
using ir::Terms;
using Method = Optimizer::Method;
using Schedule = Optimizer::Schedule;

// The scalars of a step. Adam's step size has its corrections for the slots' start at zero.
enum Rate { kLearningRate, kStepSize };

bool is_adam(Method method) { return method == Method::kAdam || method == Method::kAdamW; }

void require_within(const char* name, double value, double limit = std::numeric_limits<float>::max()) {
  require(0 <= value && value < limit, "the optimizer's '", name, "' is ", value, ", but must be ",
          limit == 1 ? "in [0, 1)" : "finite, and not negative");
}

double scheduled_factor(const Optimizer& optimizer, int64_t step) {
  if (step < optimizer.warmup_steps)
    return static_cast<double>(step) / static_cast<double>(optimizer.warmup_steps);
  if (optimizer.schedule == Schedule::kConstant) return 1;
  const double t =
      static_cast<double>(step - optimizer.warmup_steps) / static_cast<double>(optimizer.decay_steps);
  const double factor = optimizer.decay_factor;
  switch (optimizer.schedule) {
    case Schedule::kExponential: return std::pow(factor, t);
    case Schedule::kStaircase: return std::pow(factor, std::floor(t));
    case Schedule::kLinear: return std::lerp(1.0, factor, std::min(t, 1.0));
    default: return std::lerp(factor, 1.0, (1 + std::cos(std::numbers::pi * std::min(t, 1.0))) / 2);
  }
}

void clip_elements(Terms& gradients, double bound) {
  for (Term& gradient : gradients)
    gradient =
        compute(kMinimum, {compute(kMaximum, {gradient, gradient.like(-bound)}), gradient.like(bound)});
}

void clip_together(Terms& gradients, double bound) {
  Term squares = gradients[0].like(0);
  for (const Term gradient : gradients)
    squares = squares + reduce(kAdd, square(gradient), axes_of(gradient, 0, 0));
  const Term scale = bound / compute(kMaximum, {compute(kSqrt, squares), squares.like(bound)});
  for (Term& gradient : gradients) gradient = gradient * scale;
}

// Each of these advances the slots, and gives what is taken from the weight.

Term sgd(const Optimizer& optimizer, Terms& slots, Term gradient, const Terms& rates) {
  const Term step = gradient * rates[kLearningRate];
  if (slots.empty()) return step;
  Term& velocity = slots[0];
  velocity = velocity * optimizer.momentum + step;
  return optimizer.nesterov ? velocity * optimizer.momentum + step : velocity;
}

Term adam(const Optimizer& optimizer, Terms& slots, Term gradient, const Terms& rates) {
  Term& mean = slots[0];
  Term& mean_square = slots[1];
  mean = mean + (gradient - mean) * (1 - optimizer.momentum);
  mean_square = mean_square + (square(gradient) - mean_square) * (1 - optimizer.rho);
  return mean * rates[kStepSize] / (compute(kSqrt, mean_square) + optimizer.epsilon);
}

Term rms_prop(const Optimizer& optimizer, Terms& slots, Term gradient, const Terms& rates) {
  Term& mean_square = slots[0];
  mean_square = mean_square * optimizer.rho + square(gradient) * (1 - optimizer.rho);
  const Term step = gradient * rates[kLearningRate] / compute(kSqrt, mean_square + optimizer.epsilon);
  if (slots.size() == 1) return step;
  Term& velocity = slots[1];
  return velocity = velocity * optimizer.momentum + step;
}

}  // namespace

Optimizer Optimizer::with_defaults(Method method, double learning_rate) {
  return {.method = method,
          .learning_rate = learning_rate,
          .momentum = is_adam(method) ? 0.9 : 0,
          .rho = is_adam(method) ? 0.999 : 0.9,
          .epsilon = 1e-7,
          .weight_decay = method == Method::kAdamW ? 0.004 : 0};
}

void Optimizer::check() const {
  require_within("learning_rate", learning_rate);
  require_within("momentum", momentum, 1);
  require_within("rho", rho, 1);
  require_within("epsilon", epsilon);
  require_within("weight_decay", weight_decay);
  require_within("clip_value", clip_value);
  require_within("clip_norm", clip_norm);
  require_within("warmup_steps", static_cast<double>(warmup_steps));
  require_within("decay_factor", decay_factor);
  require(method == Method::kSgd || static_cast<float>(epsilon) >= std::numeric_limits<float>::min(),
          "the optimizer's 'epsilon' is ", epsilon,
          ", but must be above 0, or a gradient of 0 would give NaN");
  require(!nesterov || method == Method::kSgd, "the optimizer's 'nesterov' is for SGD only");
  require(schedule == Schedule::kConstant ? decay_steps == 0 : decay_steps > 0,
          "the optimizer's 'decay_steps' is ", decay_steps, ", but must be ",
          schedule == Schedule::kConstant ? "0 while there is no 'schedule'" : "above 0 for its 'schedule'");
}

int Optimizer::slot_count() const {
  if (is_adam(method)) return 2;
  return (method == Method::kRmsProp ? 1 : 0) + (momentum > 0 ? 1 : 0);
}

std::vector<Tensor> Optimizer::rates_at(int64_t step) const {
  const double rate = learning_rate * scheduled_factor(*this, step);
  std::vector<Tensor> rates = {Tensor::filled(DType::kFloat32, {}, rate)};
  if (is_adam(method)) {
    const auto steps = static_cast<double>(step + 1);
    const double correction = std::sqrt(1 - std::pow(rho, steps)) / (1 - std::pow(momentum, steps));
    rates.push_back(Tensor::filled(DType::kFloat32, {}, rate * correction));
  }
  return rates;
}

std::vector<Optimizer::State> Optimizer::apply(std::vector<State> states, Terms gradients,
                                               const Terms& rates) const {
  if (clip_value > 0) clip_elements(gradients, clip_value);
  if (clip_norm > 0) clip_together(gradients, clip_norm);
  const auto rule = is_adam(method) ? adam : method == Method::kSgd ? sgd : rms_prop;
  for (size_t i = 0; i < states.size(); ++i) {
    Term& weight = states[i].weight;
    if (weight_decay > 0) weight = weight - weight * (rates[kLearningRate] * weight_decay);
    weight = weight - rule(*this, states[i].slots, gradients[i], rates);
  }
  return states;
}

}  // namespace wootz::nn
