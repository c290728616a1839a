#include "ir/ops/recurrent.h"

#include <array>
#include <cmath>

#include "engine/harness.h"
#include "runtime/computation.h"

namespace wootz::test {
namespace {

using namespace ir;
using namespace ir::recurrent;

constexpr std::array kCells = {Cell::kSimple, Cell::kGru, Cell::kGruResetBefore, Cell::kLstm};

// Each activation is good to 4 units, and a state passes through a few for each step.
constexpr Tolerance kTolerance = {.absolute = 16 * kEpsilon, .of_largest = 64 * kEpsilon};

RecurrentLayer layer_of(Cell cell, int64_t batch, int64_t steps, int64_t inputs, int64_t units) {
  RecurrentLayer layer{{.cell = cell}, batch, steps, inputs, units};
  layer.gates = cell == Cell::kSimple ? 1 : cell == Cell::kLstm ? 4 : 3;
  layer.input_bias = true;
  layer.recurrent_bias = cell == Cell::kGru;
  return layer;
}

// The ten operands, then the three cotangents.
Tensors operands_of(const RecurrentLayer& layer) {
  const auto maybe = [](bool present, const Shape& shape, double lowest = -1, double highest = 1) {
    return random(present ? shape : Shape{0}, lowest, highest);
  };
  const auto weights = [&](int64_t rows) {
    const double limit = 1.5 / std::sqrt(static_cast<double>(layer.inputs + layer.units));
    return random({rows, layer.gates * layer.units}, -limit, limit);
  };
  const Shape state = {layer.batch, layer.units};
  const bool has_carry = layer.cell == Cell::kLstm;
  return {random({layer.batch, layer.steps, layer.inputs}),
          weights(layer.inputs),
          weights(layer.units),
          maybe(layer.input_bias, {layer.gates * layer.units}),
          maybe(layer.recurrent_bias, {layer.gates * layer.units}),
          random(state),
          maybe(has_carry, state),
          random(layer.masked ? Shape{layer.batch, layer.steps} : Shape{0}, 0, 1, DType::kBool),
          maybe(layer.input_masks > 0, {layer.input_masks, layer.batch, layer.inputs}, 0, 2),
          maybe(layer.recurrent_masks > 0, {layer.recurrent_masks, layer.batch, layer.units}, 0, 2),
          random(layer.sequences ? Shape{layer.batch, layer.steps, layer.units} : state),
          random(state),
          maybe(has_carry, state)};
}

Recipe forward(const RecurrentOptions& options) {
  return [=](Builder& builder, const Values& inputs) {
    Values results = builder.add_all(kRecurrent, {inputs.begin(), inputs.begin() + kForwardOperands},
                                     options.attributes());
    results.pop_back();
    return results;
  };
}

// The three results, then the seven gradients.
Recipe both_ways(const RecurrentOptions& options) {
  return [=](Builder& builder, Values operands) {
    Values results = builder.add_all(kRecurrent, {operands.begin(), operands.begin() + kForwardOperands},
                                     options.attributes());
    operands.insert(operands.begin() + kSavedReserve, results[kReserve]);
    results.pop_back();
    for (const Value gradient : builder.add_all(kRecurrentGradient, operands, options.attributes()))
      results.push_back(gradient);
    return results;
  };
}

testing::AssertionResult works(const RecurrentLayer& layer) {
  const Tensors operands = operands_of(layer);
  auto result = agrees(operands, both_ways(layer), kTolerance);
  if (result) result = agrees(operands, forward(layer), kTolerance);
  return result << text(", cell ", static_cast<int>(layer.cell), ' ',
                        Shape{layer.batch, layer.steps, layer.inputs, layer.units});
}

TEST(Recurrent, ASimpleCellByHand) {
  RecurrentLayer layer = layer_of(Cell::kSimple, 1, 4, 1, 1);
  layer.activation = Activation::kLinear;
  layer.sequences = layer.masked = true;
  Tensors operands = operands_of(layer);
  operands[kX] = Tensor::of<float>({1, 4, 1}, {9, 1, 9, 2});
  operands[kKernel] = Tensor::of<float>({1, 1}, {1});
  operands[kRecurrentKernel] = Tensor::of<float>({1, 1}, {10});
  operands[kInputBias] = list<float>({0});
  operands[kH0] = Tensor::of<float>({1, 1}, {3});
  operands[kMask] = Tensor::of<bool>({1, 4}, {false, true, false, true});
  const auto output = [&] { return plainly(operands, forward(layer))[kOutput]; };
  EXPECT_TRUE(near(output(), Tensor::of<float>({1, 4, 1}, {0, 31, 31, 312})));
  layer.zero_masked = layer.reverse = true;
  EXPECT_TRUE(near(output(), Tensor::of<float>({1, 4, 1}, {32, 0, 321, 0})));
}

TEST(Recurrent, EveryCombinationOfOptions) {
  for (const Cell cell : kCells) {
    for (int bits = 0; bits < 32 * 9; ++bits) {
      if (bits >= 32 && bits % 7 != 0) continue;  // With dropout, a sample of the other options.
      RecurrentLayer layer = layer_of(cell, 5, 4, 3, 11);
      layer.masked = (bits & 1) != 0;
      layer.reverse = (bits & 2) != 0;
      layer.sequences = (bits & 4) != 0;
      layer.zero_masked = (bits & 8) != 0;
      if ((bits & 16) != 0) layer.input_bias = layer.recurrent_bias = false;
      const std::array<int64_t, 3> masks = {0, 1, layer.gates};
      layer.input_masks = masks[bits / 32 % 3];
      layer.recurrent_masks = masks[bits / 32 / 3];
      ASSERT_TRUE(works(layer)) << ", options " << bits;
    }
  }
}

TEST(Recurrent, EveryActivation) {
  for (const Cell cell : kCells) {
    for (int i = 0; i < kActivationCount; ++i) {
      // A second step of exponentials overflows a float, but not the reference's double.
      const int64_t steps = static_cast<Activation>(i) == Activation::kExponential ? 1 : 2;
      RecurrentLayer layer = layer_of(cell, 3, steps, 4, 9);
      layer.activation = static_cast<Activation>(i);
      EXPECT_TRUE(works(layer)) << ", activation " << i;
      layer.activation = Activation::kTanh;
      layer.gate_activation = static_cast<Activation>(i);
      EXPECT_TRUE(works(layer)) << ", gate activation " << i;
    }
  }
}

TEST(Recurrent, SlopesAreTheDerivatives) {
  constexpr double kStep = 1e-6;
  for (int i = 0; i < kActivationCount; ++i) {
    const auto at = [&](double x) { return activate(static_cast<Activation>(i), x); };
    for (const double x : {-4.0, -0.7, 0.3, 2.0, 7.0}) {
      EXPECT_NEAR(at(x).slope, (at(x + kStep).value - at(x - kStep).value) / (2 * kStep), 1e-6)
          << i << " at " << x;
    }
  }
}

TEST(Recurrent, SizesBlocksChunksAndSharedColumns) {
  const Shapes sizes = {{0, 2, 3, 4},  {2, 3, 0, 5},   {1, 1, 1, 1},    {2, 3, 5, 16},  {110, 9, 3, 5},
                        {7, 70, 9, 8}, {1, 3, 6, 128}, {2, 2, 30, 190}, {3, 2, 128, 17}};
  for (const Cell cell : kCells) {
    for (const Shape& size : sizes) {
      RecurrentLayer layer = layer_of(cell, size[0], size[1], size[2], size[3]);
      EXPECT_TRUE(works(layer));
      layer.masked = layer.sequences = true;
      layer.input_masks = layer.recurrent_masks = layer.gates;
      EXPECT_TRUE(works(layer));
    }
  }
  RecurrentLayer wide = layer_of(Cell::kSimple, 26, 2, 20, 330);
  wide.masked = wide.sequences = true;
  EXPECT_TRUE(works(wide));
}

TEST(Recurrent, MoreStepsThanOneLaunchTakes) {
  for (const Cell cell : kCells) {
    RecurrentLayer layer = layer_of(cell, 2, 1500, 2, 5);
    layer.masked = layer.reverse = layer.sequences = true;
    EXPECT_TRUE(works(layer));
  }
}

// On a GPU: rows that share a workgroup; streamed weights over several launches; tiles of one, four and eight
// rows; and a product for each step. The reference would take minutes, so the back ends are held to one
// another.
TEST(Recurrent, WideLayersAndLargeBatches) {
  const std::vector<std::pair<Cell, Shapes>> sizes = {
      {Cell::kLstm, {{67, 2, 20}, {17, 2, 70}, {1, 55, 190}, {5, 2, 210}, {161, 2, 210}}},
      {Cell::kGru, {{1, 2, 210}}},
      {Cell::kGruResetBefore, {{25, 1, 210}}},
      {Cell::kSimple, {{67, 2, 50}, {3, 2, 421}, {313, 1, 421}}}};
  for (const auto& [cell, list] : sizes) {
    for (const Shape& size : list) {
      RecurrentLayer layer = layer_of(cell, size[0], size[1], 3, size[2]);
      layer.masked = layer.sequences = true;
      layer.recurrent_masks = layer.gates;
      const std::vector<Tensors> all = quickly(operands_of(layer), both_ways(layer));
      for (const Tensors& outputs : all) {
        for (size_t i = 0; i < outputs.size(); ++i)
          EXPECT_TRUE(near(outputs[i], all[0][i], kTolerance))
              << text(static_cast<int>(cell), size, " output ", i);
      }
    }
  }
}

TEST(Recurrent, RepeatedInputsAndStates) {
  constexpr int64_t kInputs = 130;
  for (const Cell cell : {Cell::kSimple, Cell::kGru, Cell::kLstm}) {
    for (const int64_t masks : {0, 1}) {
      RecurrentLayer layer = layer_of(cell, 12, 3, kInputs, cell == Cell::kSimple ? 129 : 75);
      layer.input_masks = masks;
      layer.masked = layer.reverse = masks > 0;
      Tensors operands = operands_of(layer);
      for (const int state : {kH0, kC0}) std::ranges::fill(operands[state].values<float>(), 0.5F);
      // Tokens of a small vocabulary, two of which differ only in their last element.
      const Tensor table = random({3, kInputs});
      std::copy_n(table.data<float>(), kInputs - 1, table.data<float>() + kInputs);
      float* x = operands[kX].data<float>();
      for (const int64_t token : random({layer.batch, layer.steps}, 0, 3, DType::kInt64).indices()) {
        x = std::copy_n(table.data<float>() + token * kInputs, kInputs, x);
      }
      EXPECT_TRUE(agrees(operands, both_ways(layer), kTolerance)) << static_cast<int>(cell) << ' ' << masks;
    }
  }
}

TEST(Recurrent, AbsentCotangentsAndUnwantedGradients) {
  for (const Cell cell : kCells) {
    const RecurrentLayer layer = layer_of(cell, 4, 3, 2, 6);
    for (int wanted = 0; wanted < kGradientResults; ++wanted) {
      Tensors operands = operands_of(layer);
      operands[kForwardOperands + wanted % 3] = random({0});
      const auto one = [&](Builder& builder, const Values& inputs) {
        return Values{both_ways(layer)(builder, inputs)[kReserve + wanted]};
      };
      EXPECT_TRUE(agrees(operands, one, kTolerance)) << wanted;
    }
  }
}

TEST(Recurrent, NanStaysInItsRowAndAMaskHidesIt) {
  for (const Cell cell : kCells) {
    RecurrentLayer layer = layer_of(cell, 3, 2, 1, 5);
    layer.masked = true;
    Tensors operands = operands_of(layer);
    operands[kX] = Tensor::of<float>({3, 2, 1}, {kNan, 1, kNan, kInfinity, 1, 1});
    operands[kMask] = Tensor::of<bool>({3, 2}, {true, true, false, true, false, false});
    EXPECT_TRUE(agrees(operands, forward(layer), kTolerance));
    const Tensor output = plainly(operands, forward(layer))[kOutput];
    EXPECT_TRUE(std::isnan(output.number(0)));
    EXPECT_TRUE(std::isfinite(output.number(5)));
    EXPECT_EQ(output.number(10), 0);
  }
}

// As under an eager tape.
TEST(Recurrent, TheGradientMayBeAnotherProgramOnAnotherDevice) {
  if (!gpu_limits()) GTEST_SKIP() << "there is no Vulkan device";
  using settings::Device;
  RecurrentLayer layer = layer_of(Cell::kLstm, 5, 4, 3, 11);
  layer.masked = layer.sequences = true;
  const Tensors operands = operands_of(layer);
  const Tensors expected = plainly(operands, both_ways(layer));
  const auto call = [&](const Op& op, const Tensors& inputs, Device device) {
    const auto recipe = [&](Builder& builder, const Values& in) {
      return builder.add_all(op, in, layer.attributes());
    };
    return runtime::Computation("layer", generic_graph(inputs, recipe), {}, {device})(inputs);
  };
  for (const auto& [first, second] : {std::pair{Device::kGpu, Device::kCpu}, {Device::kCpu, Device::kGpu}}) {
    Tensors inputs = operands;
    inputs.insert(inputs.begin() + kSavedReserve,
                  call(kRecurrent, {operands.begin(), operands.begin() + kForwardOperands}, first)[kReserve]);
    const Tensors gradients = call(kRecurrentGradient, inputs, second);
    for (int i = 0; i < kGradientResults; ++i)
      EXPECT_TRUE(near(gradients[i], expected[kReserve + i], kTolerance)) << i;
  }
}

TEST(Recurrent, MismatchedInput) {
  const RecurrentLayer layer = layer_of(Cell::kLstm, 2, 3, 4, 5);
  Tensors operands = operands_of(layer);
  operands[kX] = random({2, 3, 7});
  EXPECT_EQ(rejection(operands, forward(layer)),
            "recurrent 'layer': the kernel is [4,20], but the input [2,3,7] and 5 units need [7,20]");
}

}  // namespace
}  // namespace wootz::test
