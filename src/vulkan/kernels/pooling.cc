#include "ir/ops/pooling.h"

#include "base/error.h"
#include "vulkan/kernels/kernels.h"

namespace wootz::vulkan {
namespace {

// As in shaders/pool.comp and shaders/pool_gradient.comp.
enum class Forward { kMaximum, kAverage, kTangent, kWinners };
enum class Backward { kAverage, kSearch, kLookUp };

struct Pass {
  const char* shader;
  int64_t kind;
  Shape shape;    // Of the result.
  int64_t reads;  // For each of its elements.
  Extent result, source, other;
};

int64_t area_of(const ir::Pool& pool) {
  const auto places = [](const ir::PoolAxis& axis) { return std::min(axis.size, axis.length); };
  return places(pool.rows) * places(pool.columns);
}

// The most windows that cover a pixel.
int64_t overlap_of(const ir::Pool& pool) {
  const auto windows = [](const ir::PoolAxis& axis) {
    return std::min(divide_up(axis.size, axis.stride), axis.windows);
  };
  return windows(pool.rows) * windows(pool.columns);
}

void launch_pass(const Site& site, const ir::Pool& pool, const Pass& pass) {
  constexpr int64_t kInvocations = 128;
  if (pass.reads > kMostTurns) {
    fail(ErrorCode::kUnsupported, "a pooling window of ", pool.rows.size, " by ", pool.columns.size,
         " pixels is past the GPU's limit of ", kMostTurns);
  }
  Launch launch{
      .shader = pass.shader,
      .constants = {kInvocations,
                    has_quads(pass.result, pool.channels) && has_quads(pass.source) && has_quads(pass.other),
                    pass.kind},
      .parameters = {Writes{pass.result}, Reads{pass.source}, Reads{pass.other}, pool.batch, pool.channels},
      .groups = divide_up(pass.shape.count(0, 3) * divide_up(pool.channels, 4), kInvocations),
      .flops = static_cast<double>(pass.shape.count() * pass.reads)};
  for (const ir::PoolAxis& axis : {pool.rows, pool.columns}) {
    to_word(axis.windows * axis.stride + axis.size + axis.length);  // Refuses places that would overflow.
    launch.parameters.insert(launch.parameters.end(),
                             {axis.length, axis.windows, axis.size, axis.stride, axis.before});
  }
  site.launch(launch);
}

void pool_forward(const Site& site, const ir::Pool& pool, Forward kind, Extent result, Extent other) {
  launch_pass(
      site, pool,
      {"pool", static_cast<int64_t>(kind), pool.pooled(), area_of(pool), result, site.operand(0), other});
}

void pool_backward(const Site& site, const ir::Pool& pool, Backward kind, Extent other) {
  launch_pass(site, pool,
              {"pool_gradient", static_cast<int64_t>(kind), pool.images(), overlap_of(pool), site.result(),
               site.operands().back(), other});
}

}  // namespace

void plan_pool(const Site& site) {
  const auto pool = ir::Pool::of(site.shape(0), site.attributes());
  const Forward kind = site.node().is(ir::kMaxPoolTangent)     ? Forward::kTangent
                       : pool.pooling == ir::Pooling::kMaximum ? Forward::kMaximum
                                                               : Forward::kAverage;
  pool_forward(site, pool, kind, site.result(), site.operands().back());
}

void plan_pool_gradient(const Site& site) {
  // Past this many reads for a pixel, a launch that finds each window's maximum just once pays.
  constexpr int64_t kMostSearched = 9;
  const auto pool = ir::Pool::of(site.result_shape(), site.attributes());
  if (pool.pooled().count() == 0) {
    site.fill_zeros(site.result());
  } else if (site.node().is(ir::kSpreadAverage)) {
    pool_backward(site, pool, Backward::kAverage, site.operand(0));
  } else if (overlap_of(pool) * area_of(pool) <= kMostSearched) {
    pool_backward(site, pool, Backward::kSearch, site.operand(0));
  } else {
    const Extent winners = site.scratch_floats(pool.pooled().count());
    pool_forward(site, pool, Forward::kWinners, winners, site.operand(0));
    pool_backward(site, pool, Backward::kLookUp, winners);
  }
}

}  // namespace wootz::vulkan
