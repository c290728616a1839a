#include "ir/ops/reduction.h"

#include "cpu/simd/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using enum ir::Function;

template <ir::Function kFunction, typename V>
HWY_INLINE auto fold_lanes(V total) {
  constexpr hn::DFromV<V> kWhole;
  if constexpr (hn::MaxLanes(kWhole) == 1) {
    return hn::GetLane(total);
  } else {
    constexpr hn::Half<hn::DFromV<V>> kHalf;
    return fold_lanes<kFunction>(
        combine<kFunction>(hn::LowerHalf(kHalf, total), hn::UpperHalf(kHalf, total)));
  }
}

template <ir::Function kFunction, typename T>
HWY_INLINE T reduce_run(const T* x, int64_t length) {
  constexpr int64_t kStep = kLanesOf<T>;
  constexpr T kIdentity = ir::identity_of<T>(kFunction);
  VectorOf<T> totals[4] = {splat(kIdentity), splat(kIdentity), splat(kIdentity), splat(kIdentity)};
  int64_t i = 0;
  for (; i + 4 * kStep <= length; i += 4 * kStep) {
    for (int k = 0; k < 4; ++k) totals[k] = combine<kFunction>(totals[k], load(x + i + k * kStep));
  }
  for (; i + kStep <= length; i += kStep) totals[0] = combine<kFunction>(totals[0], load(x + i));
  if (i < length) totals[1] = combine<kFunction>(totals[1], load_first(x + i, length - i, kIdentity));
  return fold_lanes<kFunction>(
      combine<kFunction>(combine<kFunction>(totals[0], totals[1]), combine<kFunction>(totals[2], totals[3])));
}

// kVectors side by side, kept in registers down all the rows.
template <ir::Function kFunction, int kVectors, typename T>
HWY_INLINE void reduce_strip(const T* x, int64_t length, int64_t stride, T* result) {
  VectorOf<T> totals[kVectors];
  for (VectorOf<T>& total : totals) total = splat(ir::identity_of<T>(kFunction));
  for (int64_t row = 0; row < length; ++row) {
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = combine<kFunction>(totals[v], load(x + row * stride + v * kLanesOf<T>));
    }
  }
  for (int v = 0; v < kVectors; ++v) store(totals[v], result + v * kLanesOf<T>);
}

template <ir::Function kFunction, typename T>
void reduce(const void* source, int64_t length, int64_t columns, int64_t stride, void* target) {
  constexpr int64_t kStep = kLanesOf<T>;
  const auto* x = static_cast<const T*>(source);
  auto* result = static_cast<T*>(target);
  if (stride == 1) {
    for (int64_t j = 0; j < columns; ++j) result[j] = reduce_run<kFunction>(x + j * length, length);
  } else if (columns >= kStep) {
    int64_t j = 0;
    for (; j + 4 * kStep <= columns; j += 4 * kStep)
      reduce_strip<kFunction, 4>(x + j, length, stride, result + j);
    for (; j < columns; j += kStep) {
      const int64_t start = std::min(j, columns - kStep);  // The last strip overlaps the one before.
      reduce_strip<kFunction, 1>(x + start, length, stride, result + start);
    }
  } else {
    // A load takes in the start of the next rows, in lanes that are dropped; only the last few must stop
    // short.
    const int64_t end = (length - 1) * stride + columns;
    VectorOf<T> total = splat(ir::identity_of<T>(kFunction));
    for (int64_t at = 0; at < length * stride; at += stride) {
      total = combine<kFunction>(total, at + kStep <= end ? load(x + at) : load_first(x + at, columns, T{0}));
    }
    store_first(total, result, columns);
  }
}

template <ir::Function kFunction, typename V>
HWY_INLINE auto beats(V x, V best) {
  return kFunction == kMaximum ? x > best : x < best;
}

template <ir::Function kFunction, typename T>
int64_t locate_in_run(const T* x, int64_t length) {
  constexpr int64_t kStep = kLanesOf<T>;
  constexpr T kWorst = ir::identity_of<T>(kFunction);
  T best = kWorst;
  int64_t i = 0;
  if (length >= 4 * kStep) {
    // Find the best value of the whole vectors, and let the plain loop go on from the first that holds it.
    VectorOf<T> bests = splat(kWorst);
    for (int64_t at = 0; at + kStep <= length; at += kStep) {
      bests = hn::IfThenElse(beats<kFunction>(load(x + at), bests), load(x + at), bests);
    }
    best = fold_lanes<kFunction>(bests);
    if (best != kWorst) {
      while (hn::AllFalse(Tag<T>(), load(x + i) == splat(best))) i += kStep;
      while (x[i] != best) ++i;
    }
  }
  int64_t place = i;
  for (i = length >= 4 * kStep ? length / kStep * kStep : 0; i < length; ++i) {
    const bool better = beats<kFunction>(x[i], best);
    place = better ? i : place;
    best = better ? x[i] : best;
  }
  return place;
}

template <ir::Function kFunction, typename T>
void locate(const void* source, int64_t length, int64_t columns, int64_t stride, int64_t* result) {
  const auto* x = static_cast<const T*>(source);
  if (stride == 1) {
    for (int64_t j = 0; j < columns; ++j) result[j] = locate_in_run<kFunction>(x + j * length, length);
    return;
  }
  constexpr int64_t kStrip = 64;
  for (int64_t first = 0; first < columns; first += kStrip) {
    const int64_t width = std::min(kStrip, columns - first);
    T best[kStrip];
    int64_t place[kStrip] = {};
    std::fill_n(best, kStrip, ir::identity_of<T>(kFunction));
    for (int64_t row = 0; row < length; ++row) {
      for (int64_t j = 0; j < width; ++j) {
        const T value = x[row * stride + first + j];
        const bool better = beats<kFunction>(value, best[j]);
        place[j] = better ? row : place[j];
        best[j] = better ? value : best[j];
      }
    }
    std::copy_n(place, width, result + first);
  }
}

template <typename T>
ReduceRoutine find_reduce_for(ir::Function function) {
  if (function == kAdd) return reduce<kAdd, T>;
  if (function == kMultiply) return reduce<kMultiply, T>;
  return function == kMaximum ? reduce<kMaximum, T> : reduce<kMinimum, T>;
}

ReduceRoutine find_reduce(ir::Function function, DType dtype) {
  if (dtype == DType::kBool) return function == kAnd ? reduce<kAnd, uint8_t> : reduce<kOr, uint8_t>;
  if (dtype == DType::kFloat32) return find_reduce_for<float>(function);
  return dtype == DType::kInt32 ? find_reduce_for<int32_t>(function) : find_reduce_for<int64_t>(function);
}

template <ir::Function kFunction>
LocateRoutine find_locate_for(DType dtype) {
  if (dtype == DType::kFloat32) return locate<kFunction, float>;
  return dtype == DType::kInt32 ? locate<kFunction, int32_t> : locate<kFunction, int64_t>;
}

LocateRoutine find_locate(ir::Function function, DType dtype) {
  return function == kMaximum ? find_locate_for<kMaximum>(dtype) : find_locate_for<kMinimum>(dtype);
}

}  // namespace

void add_reduction_routines(Routines& routines) {
  routines.find_reduce = find_reduce;
  routines.find_locate = find_locate;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
