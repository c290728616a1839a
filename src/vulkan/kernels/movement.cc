// The primitives that are a chain of two steps: a load, and a store or a reduction.

#include "vulkan/kernels/movement.h"

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/transposition.h"
#include "vulkan/planner.h"

namespace wootz::vulkan {

Chain copying(const View& source, const View& target, int64_t count) {
  return {.steps = {Step::load(source), Step::store(target)}, .shape = {1, count, 1}};
}

Chain reducing(ir::Function function, const View& source, const Shape& outer_length_inner, Extent target) {
  return {{Step::load(source), {Step::Code::kReduce, source.dtype}},
          1,
          outer_length_inner,
          {target},
          function,
          source.dtype};
}

void plan_window(const Site& site) {
  if (plan_transposition(site)) return;
  site.copy({site.operand(0), site.dtype(0), ir::Window::of(site.attributes())},
            {site.result(), site.dtype(0)}, site.result_shape().count());
}

void plan_embed(const Site& site) {
  const DType dtype = site.dtype(0);
  const int64_t count = site.result_shape().count();
  int64_t covered = 0;
  std::vector<Chain> parts;
  for (const ir::Window& window : ir::Window::all_of(site.attributes())) {
    parts.push_back(copying({site.operands()[parts.size()], dtype}, {site.result(), dtype, window},
                            window.shape.count()));
    covered += window.shape.count();
  }
  if (covered < count)
    site.copy({site.operands().back(), dtype, ir::Window{{count}, {0}}}, {site.result(), dtype}, count);
  site.planner().run(std::move(parts));
}

void plan_join(const Site& site) {
  const DType dtype = site.dtype(0);
  std::vector<Chain> parts;
  int64_t column = 0;
  for (int i = 0; i < std::ssize(site.operands()); ++i) {
    const ir::Window place = {site.shape(i), {site.result_shape()[1], 1}, column};
    parts.push_back(copying({site.operand(i), dtype}, {site.result(), dtype, place}, place.shape.count()));
    column += place.shape[1];
  }
  site.planner().run(std::move(parts));
}

void plan_reduce(const Site& site) {
  site.reduce(site.attributes().get<ir::Function>("function"), {site.operand(0), site.dtype(0)},
              site.shape(0), site.result());
}

void plan_uniform(const Site& site) {
  const Step draw = {.code = Step::Code::kLoad,
                     .operand = Step::Operand::kUniform,
                     .view = {site.operand(0), DType::kUint64},
                     .extra = site.operand(1)};
  site.run({.steps = {draw, Step::store({site.result()})}, .shape = {1, site.result_shape().count(), 1}});
}

}  // namespace wootz::vulkan
