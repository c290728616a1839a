// Pooling, with the channels in the lanes.

#include <limits>

#include "cpu/pooling_routines.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// The places of one window. A side that is not 0 is known to the compiler, which unrolls the loops.
template <int64_t kSide>
struct Taps {
  int64_t rows, columns, row_stride, column_stride;

  // Calls `visit(row, offset, number)` for each.
  template <typename Visitor>
  HWY_INLINE void for_each(const Visitor& visit) const {
    int32_t number = 0;
    for (int64_t row = 0; row < (kSide > 0 ? kSide : rows); ++row) {
      for (int64_t column = 0; column < (kSide > 0 ? kSide : columns); ++column) {
        visit(row, row * row_stride + column * column_stride, number++);
      }
    }
  }

  float count() const { return static_cast<float>(rows * columns); }
};

// Calls `visit(piece, taps, from, to)` for each window and piece of its channels, which start at `from` in
// the images and at `to` in the pooled line.
template <typename Visitor>
HWY_INLINE void for_each_window(const PoolLine& line, const Visitor& visit) {
  const ir::PoolAxis columns = line.columns;
  const int64_t channels = line.channels;
  const int64_t height = line.height;
  for (int64_t window = 0; window < columns.windows; ++window) {
    const int64_t first = columns.first(window);
    const int64_t width = columns.last(window) - first;
    const auto visit_pieces = [&](const auto taps) HWY_ATTR {
      for_each_piece(channels, [&](auto piece, int64_t channel) HWY_ATTR {
        visit(piece, taps, first * channels + channel, window * channels + channel);
      });
    };
    if (width == 2 && height == 2) {
      visit_pieces(Taps<2>{height, width, columns.length * channels, channels});
    } else if (width == 3 && height == 3) {
      visit_pieces(Taps<3>{height, width, columns.length * channels, channels});
    } else {
      visit_pieces(Taps<0>{height, width, columns.length * channels, channels});
    }
  }
}

// Gives the maximum, and calls `on_record(is_record, offset, number)` at each place.
template <typename Piece, typename Window, typename Visitor>
HWY_INLINE auto find_maximum(Piece piece, const Window& taps, const float* corner, const Visitor& on_record) {
  auto best = hn::Set(piece, std::numeric_limits<float>::lowest());
  taps.for_each([&](int64_t, int64_t offset, int32_t number) HWY_ATTR {
    const auto value = hn::LoadU(piece, corner + offset);
    const auto is_record = value > best;
    on_record(is_record, offset, number);
#if HWY_ARCH_X86
    best = hn::Max(value, best);  // This gives its second operand for a NaN.
#else
    best = hn::IfThenElse(is_record, value, best);
#endif
  });
  return best;
}

HWY_FLATTEN void maximum(const PoolLine& line, const float* images, float* result) {
  for_each_window(line, [=](auto piece, const auto& taps, int64_t from, int64_t to) HWY_ATTR {
    const auto ignore = [](auto, int64_t, int32_t) HWY_ATTR {};
    hn::StoreU(find_maximum(piece, taps, images + from, ignore), piece, result + to);
  });
}

HWY_FLATTEN void average(const PoolLine& line, const float* images, float* result) {
  for_each_window(line, [=](auto piece, const auto& taps, int64_t from, int64_t to) HWY_ATTR {
    auto sum = hn::Zero(piece);
    taps.for_each([&](int64_t, int64_t offset, int32_t)
                      HWY_ATTR { sum += hn::LoadU(piece, images + from + offset); });
    hn::StoreU(sum / hn::Set(piece, taps.count()), piece, result + to);
  });
}

HWY_FLATTEN void maximum_tangent(const PoolLine& line, const float* images, const float* tangent,
                                 float* result) {
  for_each_window(line, [=](auto piece, const auto& taps, int64_t from, int64_t to) HWY_ATTR {
    auto picked = hn::LoadU(piece, tangent + from);
    find_maximum(piece, taps, images + from, [&](auto is_record, int64_t offset, int32_t) HWY_ATTR {
      picked = hn::IfThenElse(is_record, hn::LoadU(piece, tangent + from + offset), picked);
    });
    hn::StoreU(picked, piece, result + to);
  });
}

// Gives each place of a window `share(number)`.
template <typename Piece, typename Window, typename Share>
HWY_INLINE void hand_out(Piece piece, const Window& taps, const PoolTarget& target, int64_t from,
                         const Share& share) {
  float* corner = target.data + from;
  if (!target.accumulate) {
    return taps.for_each([&](int64_t, int64_t offset, int32_t number)
                             HWY_ATTR { hn::StoreU(share(number), piece, corner + offset); });
  }
  taps.for_each([&](int64_t row, int64_t offset, int32_t number) HWY_ATTR {
    if (row < target.first_row || row >= target.last_row) return;
    hn::StoreU(hn::LoadU(piece, corner + offset) + share(number), piece, corner + offset);
  });
}

HWY_FLATTEN void maximum_gradient(const PoolLine& line, const float* images, const float* cotangent,
                                  const PoolTarget& target) {
  for_each_window(line, [=](auto piece, const auto& taps, int64_t from, int64_t to) HWY_ATTR {
    const hn::RebindToSigned<decltype(piece)> numbers;
    auto winner = hn::Zero(numbers);
    find_maximum(piece, taps, images + from, [&](auto is_record, int64_t, int32_t number) HWY_ATTR {
      winner = hn::IfThenElse(hn::RebindMask(numbers, is_record), hn::Set(numbers, number), winner);
    });
    const auto whole = hn::LoadU(piece, cotangent + to);
    hand_out(piece, taps, target, from, [&](int32_t number) HWY_ATTR {
      return hn::IfThenElseZero(hn::RebindMask(piece, winner == hn::Set(numbers, number)), whole);
    });
  });
}

HWY_FLATTEN void average_gradient(const PoolLine& line, const float* cotangent, const PoolTarget& target) {
  for_each_window(line, [=](auto piece, const auto& taps, int64_t from, int64_t to) HWY_ATTR {
    const auto share = hn::LoadU(piece, cotangent + to) / hn::Set(piece, taps.count());
    hand_out(piece, taps, target, from, [&](int32_t) HWY_ATTR { return share; });
  });
}

}  // namespace

void add_pooling_routines(Routines& routines) {
  static constexpr PoolingRoutines kTable = {maximum, average, maximum_tangent, maximum_gradient,
                                             average_gradient};
  routines.pooling = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
