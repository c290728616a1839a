#include "cpu/kernels/scattered_rows.h"

#include <bit>

namespace wootz::cpu {

ScatteredRows::ScatteredRows(const Site& site, int ids_operand, int64_t tile, Layout& scratch)
    : routines_(site.routines),
      ids_(CheckedIds::of_segments(site).at(ids_operand)),
      rows_(site.shape(0)[0]),
      width_(site.result_shape()[1]),
      bucket_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max(tile, width_) / 2)))),
      buckets_((site.result_shape().count() >> bucket_bits_) + 1),
      heads_(scratch.add_bytes(buckets_ * int64_t{sizeof(int64_t)})),
      links_(scratch.add_bytes(rows_ * int64_t{sizeof(Link)})) {}

void ScatteredRows::link(const Invocation& call) const {
  const Ids ids = ids_.read(call);
  auto* heads = call.scratch_at<int64_t>(heads_);
  auto* links = call.scratch_at<Link>(links_);
  std::fill_n(heads, buckets_, kEnd);
  for (int64_t row = rows_ - 1; row >= 0; --row) {
    if (ids[row] < 0) continue;
    const int64_t start = ids[row] * width_;
    links[row] = {start, std::exchange(heads[start >> bucket_bits_], row)};
  }
}

void ScatteredRows::make_tile(const Invocation& call, const float* values, int64_t first, int64_t count,
                              float* tile) const {
  const auto* heads = call.scratch_at<const int64_t>(heads_);
  const auto* links = call.scratch_at<const Link>(links_);
  std::fill_n(tile, count, 0.0F);
  const int64_t last_bucket = (first + count - 1) >> bucket_bits_;
  for (int64_t bucket = std::max<int64_t>(first - width_ + 1, 0) >> bucket_bits_; bucket <= last_bucket;
       ++bucket) {
    for (int64_t row = heads[bucket]; row != kEnd; row = links[row].next) {
      const int64_t start = links[row].start;
      const Range part = Range{start, start + width_} & Range{first, first + count};
      if (part.size() == 0) continue;
      routines_.move_rows({values + row * width_ + (part.first - start)}, {}, {tile + (part.first - first)},
                          1, part.size(), true);
    }
  }
}

}  // namespace wootz::cpu
