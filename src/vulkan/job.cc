#include "vulkan/job.h"

#include <cstring>

#include "base/error.h"
#include "ir/ops/reduction.h"
#include "vulkan/codes.h"
#include "vulkan/launch.h"

namespace wootz::vulkan {
namespace {

constexpr int kGroupBits = codes::kGroupBits;

}  // namespace

Job::Job(Chain work, const Limits& limits) : chain(std::move(work)) {
  if (chain.shape.count() > INT32_MAX) fail(ErrorCode::kUnsupported, "a tensor has more than 2^31 elements");
  const int64_t length = chain.shape[1];
  const int64_t quads_across = divide_up(chain.shape[2], 4);
  const int64_t unit = chain.shape[2] == 1 ? 4 : 1;
  const bool reduces = !chain.totals.empty();

  // 16 quads side by side are two whole cache lines. An invocation with a few terms of its own saves a
  // barrier.
  along_bits = std::min(bits_for(divide_up(length, reduces ? 2 * unit : unit)),
                        kGroupBits - std::min(bits_for(quads_across), 4));
  across_bits = std::min(bits_for(quads_across), kGroupBits - along_bits);
  strips = divide_up(quads_across, int64_t{1} << across_bits);

  // Each invocation takes several quads once the device is full. A second pass is not worth a few more.
  const int64_t all_runs = divide_up(length, unit << along_bits);
  const int64_t share = all_runs * groups() / (8 * limits.cores);
  const int64_t runs = reduces ? std::clamp<int64_t>(share, 32, 128) : std::clamp<int64_t>(share, 1, 4);
  chunk_length = (unit << along_bits) * std::clamp<int64_t>(kMostTurns / turns_of(chain), 1, runs);
  chunks = std::max<int64_t>(divide_up(length, chunk_length), 1);
}

int64_t Job::groups() const {
  return divide_up(chain.shape[0], int64_t{1} << (kGroupBits - across_bits - along_bits)) * chunks * strips;
}

uint32_t Job::describe(Table& table, const Windows& windows) const {
  std::array<uint32_t, 2> identity{};
  visit_dtype(chain.dtype, [&]<typename T>(T) {
    const T value = ir::identity_of<T>(chain.function);
    std::memcpy(identity.data(), &value, sizeof value);
  });
  const uint32_t place = table.add({chain.shape[0], chain.shape[1], chain.shape[2], chunk_length});
  table.add({strips, chunks, across_bits, along_bits});
  table.add({std::ssize(chain.totals), static_cast<int>(chain.function) | static_cast<int>(chain.dtype) << 8,
             identity[0], identity[1]});
  for (const Extent& total : chain.totals) table.add({windows.ref(total)});
  return place;
}

}  // namespace wootz::vulkan
