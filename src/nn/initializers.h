#pragma once

#include "nn/network.h"

namespace wootz::nn {

// Makes the weights of one layer, with Keras's initializers. A weight's numbers follow from the network's
// seed and its own name. They need only arithmetic that IEEE 754 rounds exactly, so every platform has the
// same.
class WeightMaker {
 public:
  // Opens a layer of the network.
  WeightMaker(Network& network, const std::string& name, const std::string& kind)
      : network_(network), layer_(network.open_layer(name, kind)) {}

  Term given(const std::string& name, Tensor initial, bool is_trainable = true) const;
  Term filled(const std::string& name, const Shape& shape, double value, bool is_trainable = true) const;

  // In [-limit, limit).
  Term uniform(const std::string& name, const Shape& shape, double limit) const;

  // Glorot's, where `fans` is the inputs of each output plus the outputs of each input.
  Term glorot(const std::string& name, const Shape& shape, int64_t fans) const;

  // With orthonormal rows, of which there are no more than columns.
  Term orthogonal(const std::string& name, int64_t rows, int64_t columns) const;

 private:
  std::string path(const std::string& name) const { return layer_ + '/' + name; }

  Network& network_;
  const std::string layer_;
};

}  // namespace wootz::nn
