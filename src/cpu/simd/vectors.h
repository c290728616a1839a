#pragma once

// What every file of this folder starts with. The build names one Highway target and one namespace,
// WOOTZ_ISA. The instruction set is switched on by Highway's pragmas, not by compiler flags: so the inline
// functions of other headers, of which the linker keeps any one copy, still run on every processor.

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/routines.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using VectorOf = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr auto kLanesOf = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

using Vector = VectorOf<float>;
using Mask = hn::Mask<Tag<float>>;
inline constexpr Tag<float> kFloats;
inline constexpr int64_t kLanes = kLanesOf<float>;

template <typename T>
HWY_INLINE VectorOf<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <typename T>
HWY_INLINE VectorOf<T> load(const T* source) {
  return hn::LoadU(Tag<T>(), source);
}

template <typename T>
HWY_INLINE void store(VectorOf<T> value, T* target) {
  hn::StoreU(value, Tag<T>(), target);
}

// The tail of an array: these touch only `count` elements.
template <typename T>
HWY_INLINE VectorOf<T> load_first(const T* source, int64_t count, T others) {
  HWY_ALIGN T lanes[kLanesOf<T>];
  store(splat(others), lanes);
  for (int64_t i = 0; i < count; ++i) lanes[i] = source[i];
  return load(lanes);
}

template <typename T>
HWY_INLINE void store_first(VectorOf<T> value, T* target, int64_t count) {
  HWY_ALIGN T lanes[kLanesOf<T>];
  store(value, lanes);
  for (int64_t i = 0; i < count; ++i) target[i] = lanes[i];
}

// result[i] = function(operands[i]...). `result` may be an operand.
template <typename T, typename Function, typename... Operands>
HWY_INLINE void transform(T* result, int64_t count, const Function& function, const Operands*... operands) {
  constexpr int64_t kStep = kLanesOf<T>;
  int64_t i = 0;
  HWY_UNROLL(4)
  for (; i + kStep <= count; i += kStep) store(function(load(operands + i)...), result + i);
  if (i < count) store_first(function(load_first(operands + i, count - i, T{1})...), result + i, count - i);
}

// Calls `visit(tag, i)` for pieces that cover [i, width): whole vectors, then a half, a quarter and so on,
// which unlike masked or overlapping stores can be read back at once.
template <int64_t kWidth = kLanes, typename Visitor>
HWY_INLINE void for_each_piece(int64_t width, const Visitor& visit, int64_t i = 0) {
  constexpr hn::CappedTag<float, kWidth> kPiece;
  if constexpr (kWidth == kLanes) {
    for (; i + kWidth <= width; i += kWidth) visit(kPiece, i);
  } else if (i + kWidth <= width) {
    visit(kPiece, std::exchange(i, i + kWidth));
  }
  if constexpr (kWidth > 1) {
    if (i < width) for_each_piece<kWidth / 2>(width, visit, i);
  }
}

// A copy for short runs, where calling memcpy would be most of the cost.
template <size_t kChunk = sizeof(Vector)>
HWY_INLINE void copy_bytes(const void* source, void* target, size_t bytes) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  if (bytes >= kChunk) {
    constexpr hn::CappedTag<uint8_t, kChunk> kBytes;
    const auto copy = [&](size_t at) HWY_ATTR {
      hn::StoreU(hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(from + at)), kBytes,
                 reinterpret_cast<uint8_t*>(to + at));
    };
    for (size_t at = 0; at + kChunk < bytes; at += kChunk) copy(at);
    copy(bytes - kChunk);
  } else if constexpr (kChunk > 1) {
    copy_bytes<kChunk / 2>(source, target, bytes);
  }
}

// Each file fills in its part of the table.
void add_product_routines(Routines& routines);
void add_movement_routines(Routines& routines);
void add_reduction_routines(Routines& routines);
void add_softmax_routines(Routines& routines);
void add_random_routines(Routines& routines);
void add_cell_routines(Routines& routines);
void add_convolution_routines(Routines& routines);
void add_attention_routines(Routines& routines);
void add_double_routines(Routines& routines);
void add_pooling_routines(Routines& routines);
void add_resampling_routines(Routines& routines);
void add_sliding_routines(Routines& routines);
void add_winograd_routines(Routines& routines);
MapRoutine find_map(ir::Function function, DType operand, DType result);
MapRoutine find_math_map(ir::Function function);
void run_chain(std::span<const ChainStep> steps, std::byte* const* slots, int64_t count);

void transpose(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns);

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
