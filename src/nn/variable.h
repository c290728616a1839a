#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace wootz::nn {

// The current value of a weight, which networks and models share. A write puts another tensor in its place,
// so one that has been read never changes. Its buffer may be unfilled while the GPU has the content: whatever
// is not a Computation must call runtime::gpu::fetch first.
class Variable {
 public:
  explicit Variable(Tensor value) : shape_(value.shape()), value_(std::move(value)) {}

  const Shape& shape() const { return shape_; }
  Tensor read() const;
  void write(Tensor value);

  // Since it was made.
  bool has_changed() const { return has_changed_; }

  // These see, or change, all the variables at one moment.
  static std::vector<Tensor> read_all(std::span<Variable* const> variables);

  // One that no longer holds what it did `before` has been set meanwhile, and keeps that.
  static void advance_all(std::span<Variable* const> variables, std::span<const Tensor> before,
                          std::span<const Tensor> after);

 private:
  const Shape shape_;
  Tensor value_;
  std::atomic<bool> has_changed_ = false;
};

// A variable, as one network or model knows it.
struct Weight {
  std::string name;
  std::shared_ptr<Variable> variable;
  bool is_trainable = true;
  bool is_frozen = false;
};

std::vector<Variable*> variables_of(const std::vector<Weight>& weights);

}  // namespace wootz::nn
