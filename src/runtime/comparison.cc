#include "runtime/comparison.h"

#include <bit>
#include <cmath>

#include "base/error.h"

namespace wootz::runtime {
namespace {

// An output of pure rounding error passes this many times the movement that noise causes, in one of so many
// runs, all but a few times in 100,000; and that only if it is a single number.
constexpr double kMargin = 32;
constexpr uint32_t kNoisyRuns = 3;

struct Distance {
  double norm = 0;     // Between the finite floats.
  double unequal = 0;  // The number of other elements that differ. All floats that are not finite are alike.

  bool is_within(const Distance& allowed) const { return norm <= allowed.norm && unequal <= allowed.unequal; }
};

Distance distance(const Tensor& a, const Tensor& b) {
  Distance found;
  visit_dtype(a.dtype(), [&]<typename T>(T) {
    for (int64_t i = 0; i < a.count(); ++i) {
      const T x = a.data<T>()[i];
      const T y = b.data<T>()[i];
      if constexpr (std::is_same_v<T, float>) {
        const double difference = double{x} - y;
        if (std::isfinite(difference)) found.norm += difference * difference;
        if (std::isfinite(x) != std::isfinite(y)) ++found.unequal;
      } else if (x != y) {
        ++found.unequal;
      }
    }
  });
  found.norm = std::sqrt(found.norm);
  return found;
}

double norm_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::kFloat32) return 0;
  double sum = 0;
  for (const double value : tensor.values<float>()) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum);
}

// The noise follows from the value, so ties stay ties. Small whole numbers may be ids, and stay as they are.
Tensor with_noise(const Tensor& tensor, float noise, uint32_t seed) {
  Tensor noisy = tensor.clone();
  for (float& value : noisy.values<float>()) {
    uint32_t bits = (std::bit_cast<uint32_t>(value) + seed * 0x632be5abU) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    if (value != std::trunc(value) || std::abs(value) > 0x1p24F)
      value *= 1 + noise * (static_cast<float>(bits) * 0x1p-31F - 1);
  }
  return noisy;
}

}  // namespace

std::optional<std::string> find_mismatch(ir::Operands inputs, const std::vector<bool>& fixed,
                                         ir::Operands outputs,
                                         FunctionRef<std::vector<Tensor>(ir::Operands)> reference,
                                         Rounding rounding) {
  struct Doubt {
    size_t output;
    Distance found;
    double norm;
  };
  const std::vector<Tensor> expected = reference(inputs);
  std::vector<Doubt> doubts;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == expected[i]) continue;
    const Doubt doubt = {i, distance(outputs[i], expected[i]), norm_of(expected[i])};
    if (!doubt.found.is_within({rounding.closeness * doubt.norm})) doubts.push_back(doubt);
  }

  for (uint32_t run = 0; run < kNoisyRuns && !doubts.empty(); ++run) {
    std::vector<Tensor> varied(inputs.begin(), inputs.end());
    for (size_t i = 0; i < varied.size(); ++i) {
      if (!fixed[i] && varied[i].dtype() == DType::kFloat32)
        varied[i] = with_noise(varied[i], rounding.noise, run);
    }
    std::vector<Tensor> moved;
    try {
      moved = reference(varied);
    } catch (const Error& error) {  // Noise can push a value out of its range.
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      continue;
    }
    std::erase_if(doubts, [&](const Doubt& doubt) {
      const Distance honest = distance(moved[doubt.output], expected[doubt.output]);
      return doubt.found.is_within(
          {rounding.closeness * doubt.norm + kMargin * honest.norm, kMargin * honest.unequal});
    });
  }

  if (doubts.empty()) return std::nullopt;
  const Doubt& first = doubts.front();
  const std::string which =
      text("output ", first.output, ", ", outputs[first.output].dtype(), outputs[first.output].shape(), ", ");
  return first.found.unequal > 0 ? text(which, "has ", first.found.unequal, " other elements")
                                 : text(which, "is off by ", first.found.norm, " in a norm of ", first.norm);
}

}  // namespace wootz::runtime
