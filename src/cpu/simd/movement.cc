// Routines that move elements: transposition, windows, and rows picked by ids.

#include <array>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

HWY_INLINE void transpose_four_by_four(const float* source, int64_t source_stride, float* target,
                                       int64_t target_stride) {
  constexpr hn::FixedTag<float, 4> kFour;
  const auto row0 = hn::LoadU(kFour, source);
  const auto row1 = hn::LoadU(kFour, source + source_stride);
  const auto row2 = hn::LoadU(kFour, source + 2 * source_stride);
  const auto row3 = hn::LoadU(kFour, source + 3 * source_stride);
  const auto even_left = hn::InterleaveLower(kFour, row0, row2);
  const auto even_right = hn::InterleaveUpper(kFour, row0, row2);
  const auto odd_left = hn::InterleaveLower(kFour, row1, row3);
  const auto odd_right = hn::InterleaveUpper(kFour, row1, row3);
  hn::StoreU(hn::InterleaveLower(kFour, even_left, odd_left), kFour, target);
  hn::StoreU(hn::InterleaveUpper(kFour, even_left, odd_left), kFour, target + target_stride);
  hn::StoreU(hn::InterleaveLower(kFour, even_right, odd_right), kFour, target + 2 * target_stride);
  hn::StoreU(hn::InterleaveUpper(kFour, even_right, odd_right), kFour, target + 3 * target_stride);
}

// Calls `visit(place, done, length)` for each piece of the innermost axis in elements [first, first + count).
template <typename Visitor>
HWY_INLINE void for_each_run(const ir::Window& window, int64_t first, int64_t count, const Visitor& visit) {
  if (count == 0) return;
  const int64_t inner = window.shape.rank() - 1;
  const int64_t* shape = window.shape.data();
  const int64_t* strides = window.strides.data();
  std::array<int64_t, 64> index;  // A collapsed window's axes have at least two elements each.
  int64_t place = window.offset;
  for (int64_t axis = inner; axis >= 0; --axis) {
    index[axis] = axis > 0 ? first % shape[axis] : first;
    if (axis > 0) first /= shape[axis];
    place += index[axis] * strides[axis];
  }
  for (int64_t done = 0;;) {
    const int64_t length = std::min(shape[inner] - index[inner], count - done);
    visit(place, done, length);
    done += length;
    if (done == count) return;
    place -= std::exchange(index[inner], 0) * strides[inner];
    for (int64_t axis = inner - 1; place += strides[axis], ++index[axis] == shape[axis]; --axis) {
      place -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
}

// Elements are moved as unsigned integers of their size, whatever their type.
template <typename T>
HWY_INLINE void copy_run(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                         int64_t length) {
  using Bits [[gnu::may_alias]] = T;
  const auto* from = static_cast<const Bits*>(source);
  auto* to = static_cast<Bits*>(target);
  if (source_stride == 1 && target_stride == 1) return copy_bytes(source, target, length * sizeof(T));
  if (source_stride == 0 && target_stride == 1 && length >= kLanesOf<T>) {
    const VectorOf<T> value = splat<T>(*from);
    for (int64_t i = 0; i + kLanesOf<T> < length; i += kLanesOf<T>) store<T>(value, to + i);
    return store<T>(value, to + length - kLanesOf<T>);
  }
  for (int64_t i = 0; i < length; ++i) to[i * target_stride] = from[i * source_stride];
}

template <typename T, bool kReads>
void move_window(const ir::Window& window, const void* source, void* target, int64_t first, int64_t count) {
  const int64_t stride = window.strides.back();
  // A value for each row, as a layer norm has them.
  if (const int64_t width = window.shape.back(); kReads && width > 0 && stride == 0 &&
                                                 window.shape.rank() == 2 && first % width == 0 &&
                                                 count % width == 0) {
    const T* values = static_cast<const T*>(source) + window.offset + first / width * window.strides[0];
    for (int64_t done = 0; done < count; done += width, values += window.strides[0])
      copy_run<T>(values, 0, static_cast<T*>(target) + done, 1, width);
    return;
  }
  for_each_run(window, first, count, [&](int64_t place, int64_t done, int64_t length) HWY_ATTR {
    copy_run<T>(static_cast<const T*>(source) + (kReads ? place : done), kReads ? stride : 1,
                static_cast<T*>(target) + (kReads ? done : place), kReads ? 1 : stride, length);
  });
}

template <bool kReads>
void move_any_window(const ir::Window& window, int64_t size, const void* source, void* target, int64_t first,
                     int64_t count) {
  if (size == 4) return move_window<uint32_t, kReads>(window, source, target, first, count);
  if (size == 8) return move_window<uint64_t, kReads>(window, source, target, first, count);
  move_window<uint8_t, kReads>(window, source, target, first, count);
}

template <typename T>
int64_t find_outside(const T* ids, int64_t count, int64_t lowest, int64_t limit) {
  T least = std::numeric_limits<T>::max();
  T most = std::numeric_limits<T>::min();
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, ids[i]);
    most = std::max(most, ids[i]);
  }
  if (lowest <= least && most < limit) return count;
  int64_t i = 0;
  while (i < count && lowest <= ids[i] && ids[i] < limit) ++i;
  return i;
}

int64_t find_bad_id(Ids ids, int64_t count, int64_t lowest, int64_t limit) {
  return ids.wide ? find_outside(static_cast<const int64_t*>(ids.data), count, lowest, limit)
                  : find_outside(static_cast<const int32_t*>(ids.data), count, lowest, limit);
}

void take_rows(const std::byte* table, int64_t row_bytes, Ids ids, int64_t count, std::byte* result) {
  for (int64_t i = 0; i < count; ++i)
    copy_bytes(table + ids[i] * row_bytes, result + i * row_bytes, row_bytes);
}

void scatter_rows(const float* values, int64_t width, Ids ids, int64_t count, int64_t first, int64_t last,
                  float* sums) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = ids[i];
    if (id < first || id >= last) continue;
    const float* const value = values + i * width;
    float* const sum = sums + id * width;
    for_each_piece(width, [&](auto piece, int64_t j) HWY_ATTR {
      hn::StoreU(hn::LoadU(piece, sum + j) + hn::LoadU(piece, value + j), piece, sum + j);
    });
  }
}

// target = source * scale, plus target if kAccumulates.
template <bool kScales, bool kAccumulates>
void move_each_row(Rows<const float> source, Rows<const float> scale, Rows<float> target, int64_t rows,
                   int64_t width) {
  const auto move = [&](auto piece, int64_t row, int64_t i) HWY_ATTR {
    auto value = hn::LoadU(piece, source[row] + i);
    if constexpr (kScales) value *= hn::LoadU(piece, scale[row] + i);
    if constexpr (kAccumulates) value += hn::LoadU(piece, target[row] + i);
    hn::StoreU(value, piece, target[row] + i);
  };
  // Cutting a short row into pieces costs more than moving it, so a band of rows is cut once.
  constexpr int64_t kBand = 16;
  if (width < 3 * kLanes) {
    for (int64_t band = 0; band < rows; band += kBand) {
      for_each_piece(width, [&](auto piece, int64_t i) HWY_ATTR {
        for (int64_t row = band; row < std::min(band + kBand, rows); ++row) move(piece, row, i);
      });
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row)
    for_each_piece(width, [&](auto piece, int64_t i) HWY_ATTR { move(piece, row, i); });
}

void move_rows(Rows<const float> source, Rows<const float> scale, Rows<float> target, int64_t rows,
               int64_t width, bool accumulate) {
  const auto scaled = accumulate ? move_each_row<true, true> : move_each_row<true, false>;
  const auto plain = accumulate ? move_each_row<false, true> : move_each_row<false, false>;
  (scale.data != nullptr ? scaled : plain)(source, scale, target, rows, width);
}

}  // namespace

void transpose(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns) {
  // Bands of a cache line, so that the lines being written are few and each is finished at once.
  constexpr int64_t kBand = 16;
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t band = 0; band < whole_rows; band += kBand) {
    const int64_t end = std::min(band + kBand, whole_rows);
    for (int64_t j = 0; j < whole_columns; j += 4) {
      for (int64_t i = band; i < end; i += 4) {
        transpose_four_by_four(source[i] + j, source.stride, target[j] + i, target.stride);
      }
    }
  }
  for (int64_t j = whole_columns; j < columns; ++j) {
    copy_run<uint32_t>(source[0] + j, source.stride, target[j], 1, whole_rows);
  }
  for (int64_t i = whole_rows; i < rows; ++i)
    copy_run<uint32_t>(source[i], 1, target[0] + i, target.stride, columns);
}

void add_movement_routines(Routines& routines) {
  routines.transpose = transpose;
  routines.read_window = move_any_window<true>;
  routines.write_window = move_any_window<false>;
  routines.find_bad_id = find_bad_id;
  routines.take_rows = take_rows;
  routines.scatter_rows = scatter_rows;
  routines.move_rows = move_rows;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
