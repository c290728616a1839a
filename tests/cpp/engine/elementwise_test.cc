#include "ir/ops/elementwise.h"

#include <cmath>

#include "engine/harness.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"

namespace wootz::test {
namespace {

using namespace ir;
using enum Function;

const std::vector<DType> kComputable = {DType::kFloat32, DType::kInt32, DType::kInt64, DType::kBool};
const std::vector<float> kSpecial = {0,     -0.0F, 1,     -1,     0.5F,      -0.5F,      1.5F, 2,
                                     -2,    2.5F,  3,     -3,     8,         20,         -20,  88.5F,
                                     89,    -87,   -110,  1e-7F,  -1e-7F,    1e-30F,     4e4F, 3e9F,
                                     -3e9F, 1e19F, 3e38F, -3e38F, kInfinity, -kInfinity, kNan};

Recipe applying(Function function) {
  return
      [function](Builder& builder, const Values& inputs) { return Values{apply(builder, function, inputs)}; };
}

// Arithmetic is rounded correctly. The other functions are approximations, of a few units in the last place.
Tolerance tolerance_of(Function function) {
  if (function == kSin || function == kCos) return {.absolute = 4 * kEpsilon};
  // Without a fused multiply-add, the rounding of x² costs up to x² / 2 units.
  if (function == kErfc) return {.relative = 50 * kEpsilon};
  const bool is_exact =
      function == kSqrt || function >= kDivide || (kFloor <= function && function <= kRound);
  return {.relative = is_exact ? 0 : 4 * kEpsilon};
}

std::vector<Function> functions_of(DType dtype) {
  std::vector<Function> functions;
  for (int i = 0; i < static_cast<int>(kSelect); ++i) {
    if (info(static_cast<Function>(i)).accepts(dtype)) functions.push_back(static_cast<Function>(i));
  }
  return functions;
}

TEST(Elementwise, EveryFunctionOnEveryTypeAndSize) {
  for (const DType dtype : kComputable) {
    for (const Function function : functions_of(dtype)) {
      for (const int64_t size : {0, 1, 17, 1031}) {
        Tensors inputs = {random({size}, -9, 9, dtype), random({size}, 1, 9, dtype)};
        inputs.resize(info(function).arity);
        EXPECT_TRUE(agrees(inputs, applying(function), tolerance_of(function))) << function << ' ' << dtype;
      }
    }
  }
}

TEST(Elementwise, EveryPairOfSpecialFloats) {
  const auto count = std::ssize(kSpecial);
  for (const Function function : functions_of(DType::kFloat32)) {
    Tensors inputs = {Tensor::of({count, 1}, kSpecial), list(kSpecial)};
    inputs.resize(info(function).arity);
    EXPECT_TRUE(agrees(inputs, applying(function), tolerance_of(function))) << function;
  }
}

TEST(Elementwise, ApproximationsHoldOverTheWholeRange) {
  std::vector<float> sweep;
  for (int step = -60000; step < 16000; ++step) {
    sweep.push_back(std::exp2(static_cast<float>(step) / 1500) * (step % 2 == 0 ? 1.0F : -1.0F));
  }
  for (const Function function : functions_of(DType::kFloat32)) {
    if (info(function).arity > 1) continue;
    EXPECT_TRUE(agrees({list(sweep)}, applying(function), tolerance_of(function))) << function;
  }
}

TEST(Elementwise, TanhNeverPassesOne) {
  for (const Tensors& outputs : quickly({random({200000}, 6, 10)}, applying(kTanh))) {
    EXPECT_LE(std::ranges::max(outputs[0].values<float>()), 1);
  }
}

TEST(Elementwise, IntegersWrapAndFloor) {
  const std::vector<int64_t> values = {INT64_MIN,        INT64_MAX,          -7, -1, 1, 2, 7,
                                       int64_t{3} << 40, -(int64_t{1} << 32)};
  for (const Function function : functions_of(DType::kInt64)) {
    Tensors inputs = {Tensor::of({std::ssize(values), 1}, values), list(values)};
    inputs.resize(info(function).arity);
    EXPECT_TRUE(agrees(inputs, applying(function))) << function;
  }
  const Tensors operands = {list<int32_t>({-7, 7, -6}), list<int32_t>({2, -2, 2})};
  EXPECT_EQ(plainly(operands, applying(kFloorDivide))[0].indices(), (Dims{-4, -4, -3}));
  EXPECT_EQ(plainly(operands, applying(kFloorModulo))[0].indices(), (Dims{1, -1, 0}));
}

TEST(Elementwise, CastsAndSelects) {
  for (const DType from : kComputable) {
    const Tensor x = from == DType::kFloat32 ? list(kSpecial) : random({131}, -3, 3, from);
    for (const DType to : kComputable) {
      EXPECT_TRUE(agrees({x}, [&](Builder& b, const Values& in) { return Values{cast(b, in[0], to)}; }))
          << from << to;
    }
    EXPECT_TRUE(agrees({random({5, 1}, 0, 1, DType::kBool), x, random({}, -3, 3, from)}, applying(kSelect)))
        << from;
  }
}

TEST(Elementwise, BitsOfFloats) {
  EXPECT_EQ(plainly({list<float>({-0.0F, 1})}, applying(kBits))[0].indices(), (Dims{INT32_MIN, 0x3f800000}));
  EXPECT_TRUE(agrees({list(kSpecial)}, applying(kBits)));
}

TEST(Elementwise, Broadcasts) {
  const std::vector<std::pair<Shape, Shape>> pairs = {{{}, {}},
                                                      {{700, 3}, {3}},
                                                      {{700, 30}, {700, 1}},
                                                      {{2, 1, 600}, {5, 1}},
                                                      {{0, 3}, {1, 3}},
                                                      {{3, 1, 4, 1, 5}, {2, 1, 6, 1}},
                                                      {{90000}, {}}};
  for (const auto& [a, b] : pairs)
    EXPECT_TRUE(agrees({random(a), random(b)}, applying(kSubtract))) << text(a, b);
}

TEST(Elementwise, AChainWithSlicesSharedValuesAndSeveralResults) {
  const auto recipe = [](Builder& b, const Values& in) {
    const Values halves = b.add_all(kSplit, {in[0], b.indices({}), b.index(1)}, {{"parts", 2}});
    const Value row = b.add(kSlice, {in[0], b.indices({3, 0}), b.indices({1, 70})});
    const Value sum = apply(b, kAdd, {halves[0], halves[1]});
    const Value flat = b.add(kReshape, {apply(b, kMultiply, {sum, sum}), b.indices({-1})});
    const Value positive = apply(b, kLess, {row, sum});
    return Values{apply(b, kSelect, {positive, sum, halves[1]}),
                  apply(b, kSqrt, {flat}),
                  sum,
                  sum,
                  cast(b, positive, DType::kInt64),
                  apply(b, kNegate, {row}),
                  in[0]};
  };
  EXPECT_TRUE(agrees({random({900, 140})}, recipe));
}

TEST(Elementwise, Errors) {
  EXPECT_EQ(rejection({random({2, 3}), random({4})}, applying(kAdd)),
            "apply 'layer': Incompatible shapes: [2,3] vs. [4]");
  EXPECT_EQ(rejection({list<int32_t>({5}), list<int32_t>({0})}, applying(kFloorModulo)),
            "elementwise 'layer': Integer division by zero: 5 / 0");
  EXPECT_EQ(rejection({list<int32_t>({5})}, applying(kExp)), "apply 'layer': exp does not take int32");
}

TEST(Elementwise, RefusesANumberThatItsIntegerTypeCannotHold) {
  EXPECT_EQ(Tensor::filled(DType::kInt32, {}, 2147483647).number(0), 2147483647);
  EXPECT_EQ(Tensor::filled(DType::kInt64, {}, -0x1p63).number(0), -0x1p63);
  for (const double number : {0x1p31, -0x1p31 - 1, HUGE_VAL, std::nan("")})
    EXPECT_THROW(Tensor::filled(DType::kInt32, {}, number), Error) << number;
  EXPECT_THROW(Tensor::filled(DType::kInt64, {}, 0x1p63), Error);
}

}  // namespace
}  // namespace wootz::test
