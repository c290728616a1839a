#include "nn/initializers.h"

#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/philox.h"

namespace wootz::nn {
namespace {

class Draws {
 public:
  Draws(uint64_t seed, const std::string& name) : stream_(Philox::from_seed(seed, stable_hash(name))) {}

  uint32_t bits() {
    if (position_ % block_.size() == 0) block_ = stream_.block(position_ / block_.size());
    return block_[position_++ % block_.size()];
  }

  // In [-1, 1).
  double signed_unit() { return 2.0 * Philox::to_uniform(bits()) - 1; }

  // The cosine and the sine of a uniform angle.
  std::pair<float, float> rotation() {
    while (true) {
      const double x = signed_unit();
      const double y = signed_unit();
      const double radius = std::sqrt(x * x + y * y);
      if (0 < radius && radius < 1) return {static_cast<float>(x / radius), static_cast<float>(y / radius)};
    }
  }

 private:
  const Philox stream_;
  Philox::Block block_{};
  uint64_t position_ = 0;
};

}  // namespace

Term WeightMaker::given(const std::string& name, Tensor initial, bool is_trainable) const {
  return network_.weight(path(name), std::move(initial), is_trainable);
}

Term WeightMaker::filled(const std::string& name, const Shape& shape, double value, bool is_trainable) const {
  return given(name, Tensor::filled(DType::kFloat32, shape, value), is_trainable);
}

Term WeightMaker::uniform(const std::string& name, const Shape& shape, double limit) const {
  Draws draws(network_.seed(), path(name));
  const Tensor weight(DType::kFloat32, shape);
  for (float& element : weight.values<float>()) element = static_cast<float>(draws.signed_unit() * limit);
  return given(name, weight);
}

Term WeightMaker::glorot(const std::string& name, const Shape& shape, int64_t fans) const {
  return uniform(name, shape, std::sqrt(6 / static_cast<double>(fans)));
}

// Kac's walk: from the identity, each round pairs the columns at random, and turns each pair by a random
// angle. A few times log(columns) rounds mix it well, at a small part of the cost of a QR factorisation.
Term WeightMaker::orthogonal(const std::string& name, int64_t rows, int64_t columns) const {
  Draws draws(network_.seed(), path(name));
  const Tensor transposed = Tensor::filled(DType::kFloat32, {columns, rows}, 0);
  const auto column = [&](int64_t index) { return transposed.data<float>() + index * rows; };
  for (int64_t i = 0; i < rows; ++i) column(i)[i] = draws.signed_unit() < 0 ? -1 : 1;
  Dims order(columns);
  std::iota(order.begin(), order.end(), 0);
  for (int round = 0; round < 4 * bits_for(columns); ++round) {
    for (int64_t i = columns - 1; i > 0; --i) std::swap(order[i], order[draws.bits() % (i + 1)]);
    for (int64_t pair = 0; pair + 1 < columns; pair += 2) {
      const auto [cosine, sine] = draws.rotation();
      float* first = column(order[pair]);
      float* second = column(order[pair + 1]);
      for (int64_t i = 0; i < rows; ++i) {
        const float turned = cosine * first[i] - sine * second[i];
        second[i] = sine * first[i] + cosine * second[i];
        first[i] = turned;
      }
    }
  }
  const Tensor weight(DType::kFloat32, {rows, columns});
  for (int64_t i = 0; i < weight.count(); ++i) weight.data<float>()[i] = column(i % columns)[i / columns];
  return given(name, weight);
}

}  // namespace wootz::nn
