// What wootz.hpp adds to the C API: operators, typed access, lifetimes and exceptions.

#include <array>

#include "support.h"

namespace wootz::test {
namespace {

TEST(Header, OperatorsMixValuesAndNumbers) {
  const Value x = Graph().input("x", {3});  // The value keeps its graph.
  Value y = 8 / x;
  ((y += x) -= 1) *= -x;
  y /= 2;
  const Value inside = (x > 1 && x <= 2) || !(x < 4), ends = (x == 1) != (x >= 4);
  const Tensors results = Model({x}, {y, inside, where(ends, 1, 0), where(ends, 0, 5 - x)}, WOOTZ_CPU)
                              .predict({Tensor({3}, {1, 2, 4})});
  EXPECT_THAT(results[0].to_vector(), ElementsAre(-4, -5, -10));
  EXPECT_THAT(results[1].to_vector<bool>(), ElementsAre(false, true, true));
  EXPECT_THAT(results[2].to_vector(), ElementsAre(1, 0, 1));
  EXPECT_THAT(results[3].to_vector(), ElementsAre(0, 3, 0));
}

TEST(Header, MistakesThrow) {
  const Tensor ids({2}, std::vector<int32_t>{1, 2});
  EXPECT_THAT(failure([&] { ids.data(); }), HasSubstr("holds int32, and cannot be read as float32"));
  EXPECT_THAT(failure([&] { ids.item<int32_t>(); }), HasSubstr("one element, not 2"));
  EXPECT_THAT(failure([] { return Tensor({2, 2}, {1, 2, 3}); }), HasSubstr("has 3, but 'shape' needs 4"));
  EXPECT_THAT(failure([] { Tensor::zeros(Dims(9, 1)); }), HasSubstr("'shape'"));
  EXPECT_THAT(failure([] { return Value() + 1; }), HasSubstr("NULL"));
  EXPECT_THAT(failure([] { concat({}, 0); }), HasSubstr("'parts'"));
  const Value x = Graph().input("x", {});
  EXPECT_THAT(failure([&] { return Model({x}, {x}, WOOTZ_CPU, {"a", "b"}); }), HasSubstr("2 names for 1"));
}

TEST(Header, ACustomOpIsMadeOfLambdasThatMayThrow) {
  register_op({.name = "header_inverse",
               .shapes = [](const std::vector<Dims>& inputs) { return inputs; },
               .compute =
                   [](const Tensors& inputs, const Tensors& outputs) {
                     if (inputs[0].item() == 0) throw std::domain_error("zero has none");
                     *outputs[0].data() = 1 / inputs[0].item();
                   },
               .gradient = [](const Values& /*inputs*/, const Values& outputs,
                              const Values& by) { return Values{-outputs[0] * outputs[0] * by[0]}; }});
  const Value x = Graph().input("x", {});
  const Model slope({x}, gradients(custom("header_inverse", {x})[0], {x}), WOOTZ_CPU);
  EXPECT_EQ(slope.predict({Tensor({}, {2})})[0].item(), -0.25F);
  EXPECT_THAT(failure([&] { slope.predict({Tensor({}, {0})}); }), HasSubstr("zero has none"));
}

TEST(Header, MatricesTakeTheirTypeFromTheirElements) {
  const std::array<double, 4> a{1, 2, 3, 4};
  std::array<double, 4> product{};
  linalg::matmul(linalg::row_major(a.data(), 2, 2), linalg::column_major(a.data(), 2, 2),
                 linalg::row_major(product.data(), 2, 2));
  EXPECT_THAT(product, ElementsAre(5, 11, 11, 25));
}

}  // namespace
}  // namespace wootz::test
