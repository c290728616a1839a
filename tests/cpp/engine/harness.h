#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <limits>

#include "base/error.h"
#include "ir/builder.h"
#include "vulkan/plan.h"

// Runs a graph on every instruction set that this processor has, alone and on several threads, and on
// Vulkan, and holds the results to the plain references. _WOOTZ_TEST_DEVICE=cpu or gpu leaves the other out.
namespace wootz::test {

inline constexpr float kEpsilon = std::numeric_limits<float>::epsilon();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Sizes on and off every vector's width, and past a tile.
inline const Dims kSizes = {0, 1, 3, 8, 17, 64, 100, 1031};

using Tensors = std::vector<Tensor>;
using Recipe = std::function<ir::Values(ir::Builder&, const ir::Values& inputs)>;

// A float may be off by `relative * |expected| + absolute + of_largest * (the result's largest magnitude)`.
// Other types, NaN and infinity must always be exact.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  double of_largest = 0;
};

// Uniform in [lowest, highest), from a stream that each test starts afresh. Bools are fair.
Tensor random(const Shape& shape, double lowest = -1, double highest = 1, DType dtype = DType::kFloat32);

template <typename T>
Tensor list(const std::vector<T>& values) {
  return Tensor::of(Shape{std::ssize(values)}, values);
}

ir::Graph generic_graph(const Tensors& inputs, const Recipe& recipe);

// The references' results.
Tensors plainly(const Tensors& inputs, const Recipe& recipe);

// The CPU back end's results, for each instruction set and thread count, and then Vulkan's. Verifies the
// graph after each pass, and fails on a read past an input's end, a write outside a result, bits that differ
// between two runs, or any message of the validation layer.
std::vector<Tensors> quickly(const Tensors& inputs, const Recipe& recipe);

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance = {});

testing::AssertionResult agrees(const Tensors& inputs, const Recipe& recipe, const Tolerance& tolerance = {});

// The message of the kInvalidArgument that the references and the CPU back end both throw, and that Vulkan
// leaves to the CPU.
std::string rejection(const Tensors& inputs, const Recipe& recipe);

// Those of the device that `quickly` uses, if it uses one.
std::optional<vulkan::Limits> gpu_limits();

// While one lives, Vulkan may refuse a valid graph, or hand its run to the CPU. At other times that is a
// failure.
class MayLeaveGpu {
 public:
  MayLeaveGpu() { ++count; }
  ~MayLeaveGpu() { --count; }
  MayLeaveGpu(const MayLeaveGpu&) = delete;
  MayLeaveGpu& operator=(const MayLeaveGpu&) = delete;

  static inline int count = 0;
};

}  // namespace wootz::test
