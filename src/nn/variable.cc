#include "nn/variable.h"

#include <mutex>
#include <utility>

namespace wootz::nn {
namespace {

// One for all variables, since models share them in any way. It is held only to copy references.
std::mutex& mutex() {
  static auto* const instance = new std::mutex;  // Never destroyed: a step may be running at exit.
  return *instance;
}

}  // namespace

Tensor Variable::read() const {
  const std::lock_guard lock(mutex());
  return value_;
}

void Variable::write(Tensor value) {
  const std::lock_guard lock(mutex());
  std::swap(value_, value);
  has_changed_ = true;
}

std::vector<Tensor> Variable::read_all(std::span<Variable* const> variables) {
  std::vector<Tensor> values;
  values.reserve(variables.size());
  const std::lock_guard lock(mutex());
  for (const Variable* variable : variables) values.push_back(variable->value_);
  return values;
}

void Variable::advance_all(std::span<Variable* const> variables, std::span<const Tensor> before,
                           std::span<const Tensor> after) {
  const std::lock_guard lock(mutex());
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i]->value_.data() != before[i].data()) continue;
    variables[i]->value_ = after[i];
    variables[i]->has_changed_ = true;
  }
}

std::vector<Variable*> variables_of(const std::vector<Weight>& weights) {
  std::vector<Variable*> variables;
  variables.reserve(weights.size());
  for (const Weight& weight : weights) variables.push_back(weight.variable.get());
  return variables;
}

}  // namespace wootz::nn
