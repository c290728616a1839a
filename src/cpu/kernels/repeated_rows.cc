#include "cpu/kernels/repeated_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace wootz::cpu {

RepeatedRows::RepeatedRows(const Routines& routines, Rows<float> rows, int64_t count, int64_t width,
                           int64_t* places)
    : routines_(routines), count_(count), distinct_(0), places_(places) {
  // A row is compared with one other at most: the last distinct one whose first elements hash alike.
  constexpr int kHashBits = 9;
  constexpr int64_t kHashedElements = 4;
  std::array<int32_t, 1 << kHashBits> last_with_hash;
  last_with_hash.fill(-1);
  for (int32_t row = 0; row < count; ++row) {
    uint32_t hash = 0;
    for (int64_t i = 0; i < std::min(width, kHashedElements); ++i) {
      hash = (hash ^ std::bit_cast<uint32_t>(rows[row][i])) * 0x9E3779B1;
    }
    int32_t& other = last_with_hash[hash >> (32 - kHashBits)];
    if (other >= 0 && std::memcmp(rows[other], rows[row], width * sizeof(float)) == 0) {
      places[row] = places[other];
    } else {
      other = row;
      places[row] = distinct_++;
    }
  }
  // Moving the results about costs about a tenth of the product.
  if (8 * distinct_ > 7 * count) distinct_ = count;
  if (distinct_ < count) compact(rows, rows, width, false);
}

void RepeatedRows::spread(Rows<float> rows, int64_t width) const {
  if (distinct_ == count_) return;
  for (int64_t row = count_ - 1; row >= 0; --row) {
    if (places_[row] < row) routines_.move_rows(rows.from(places_[row]), {}, rows.from(row), 1, width, false);
  }
}

const float* RepeatedRows::sum(const float* rows, float* spare, int64_t stride, int64_t width) const {
  if (distinct_ == count_) return rows;
  compact({rows, stride}, {spare, stride}, width, true);
  return spare;
}

// No row's place is after it, so this also works in place.
void RepeatedRows::compact(Rows<const float> source, Rows<float> target, int64_t width, bool adds) const {
  for (int64_t row = 0, seen = 0; row < count_; ++row) {
    const bool repeats = places_[row] < seen;
    if (!repeats) ++seen;
    if (adds || !repeats)
      routines_.move_rows(source.from(row), {}, target.from(places_[row]), 1, width, repeats);
  }
}

}  // namespace wootz::cpu
