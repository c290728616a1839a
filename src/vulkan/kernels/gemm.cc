#include "vulkan/kernels/gemm.h"

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/tiling.h"

namespace wootz::vulkan {
namespace {

// Adds the shader's Factor for matrices of [lines, depth], and says whether they can be read in quads.
bool add_factor(std::vector<Parameter>& parameters, const Matrices& matrices, int64_t lines, int64_t depth) {
  const bool runs_deep = matrices.column_stride == 1 && (matrices.row_stride != 1 || depth >= lines);
  const int64_t stride = runs_deep ? matrices.row_stride : matrices.column_stride;
  parameters.insert(parameters.end(), {Reads{matrices.memory}, matrices.item_stride, stride, runs_deep});
  const bool is_one_line = (runs_deep ? lines : depth) == 1;
  return has_quads(matrices.memory, is_one_line ? 0 : stride) && matrices.item_stride % 4 == 0 &&
         (runs_deep ? depth : lines) % 4 == 0;
}

Matrices operand_matrices(const Site& site, int operand, const char* transposition) {
  const Shape& shape = site.shape(operand);
  const Matrices matrices = {site.operand(operand), shape[0] == 1 ? 0 : shape.count(1, 3), shape[2], 1};
  return site.attributes().get<bool>(transposition) ? matrices.transposed() : matrices;
}

}  // namespace

void multiply(const Site& site, const Product& product) {
  std::vector<Parameter> parameters = {product.k};
  const bool a_has_quads = add_factor(parameters, product.a, product.m, product.k);
  const bool b_has_quads = add_factor(parameters, product.b.transposed(), product.n, product.k);
  launch_tiles(site, {.shader = "gemm",
                      .sizes = {product.batch, product.m, product.n, product.k},
                      .a_has_quads = a_has_quads,
                      .b_has_quads = b_has_quads,
                      .result = product.result,
                      .result_count = product.batch * product.m * product.n,
                      .parameters = std::move(parameters)});
}

void plan_gemm(const Site& site) {
  const auto sizes = ir::GemmSizes::of(site.shape(0), site.shape(1), site.attributes());
  multiply(site, {sizes.batch, sizes.m, sizes.n, sizes.k, operand_matrices(site, 0, "transpose_a"),
                  operand_matrices(site, 1, "transpose_b"), site.output()});
}

}  // namespace wootz::vulkan
