#include "ir/ops/resampling.h"

#include "engine/harness.h"

namespace wootz::test {
namespace {

using namespace ir;

Attributes resizing(Interpolation interpolation, Alignment alignment) {
  return {{"interpolation", interpolation}, {"alignment", alignment}};
}

TEST(Resampling, KnownAnswers) {
  const auto recipe = [](Builder& b, const Values& in) {
    const Value paddings = b.constant(Tensor::of<int32_t>({4, 2}, {0, 0, 0, 0, 1, 1, 0, 0}));
    return Values{
        b.add(kResize, {in[0], b.indices({1, 4})}, resizing(Interpolation::kBilinear, Alignment::kCentres)),
        b.add(kMirrorPad, {in[0], paddings}, {{"repeats_edge", false}})};
  };
  const Tensors outputs = plainly({Tensor::of<float>({1, 1, 2, 1}, {4, 8})}, recipe);
  EXPECT_TRUE(near(outputs[0], Tensor::of<float>({1, 1, 4, 1}, {4, 5, 7, 8})));
  EXPECT_TRUE(near(outputs[1], Tensor::of<float>({1, 1, 4, 1}, {8, 4, 8, 4})));
}

TEST(Resampling, ResizingAndItsGradient) {
  for (const Interpolation interpolation : {Interpolation::kNearest, Interpolation::kBilinear}) {
    for (const Alignment alignment : {Alignment::kOrigin, Alignment::kCorners, Alignment::kCentres}) {
      const auto recipe = [&](Builder& b, const Values& in) {
        const Values operands = {in[0], b.indices({19, 4})};
        return Values{b.add(kResize, operands, resizing(interpolation, alignment)),
                      b.add(kResizeGradient, operands, resizing(interpolation, alignment))};
      };
      for (const Shape& shape : Shapes{{2, 1, 1, 1}, {3, 7, 9, 31}, {1, 25, 6, 3}, {0, 2, 2, 2}}) {
        const Tensor images = random(shape);
        if (images.count() > 50) images.data<float>()[50] = kInfinity;
        EXPECT_TRUE(agrees({images}, recipe, {.absolute = 16 * kEpsilon})) << text(shape);
      }
    }
  }
}

TEST(Resampling, TheGradientOfAGreatEnlargement) {
  const auto recipe = [](Builder& b, const Values& in) {
    return b.add_all(kResizeGradient, {in[0], b.indices({2, 3})},
                     resizing(Interpolation::kBilinear, Alignment::kCentres));
  };
  // Each result is a sum of about a thousand terms.
  for (const int64_t channels : {3, 8})
    EXPECT_TRUE(agrees({random({2, 40, 50, channels})}, recipe, {.of_largest = 24 * kEpsilon}));
}

}  // namespace
}  // namespace wootz::test
