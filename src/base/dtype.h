#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace wootz {

// A bool takes one byte, 0 or 1. kUint64 holds the keys of random streams: it is moved, never computed on.
// kList is a list of tensors, which only a generic graph has.
enum class DType : uint8_t { kFloat32, kInt32, kInt64, kBool, kUint64, kList };

// Calls `visitor` with a zero of the C++ type that `dtype` stands for.
template <typename Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kInt32: return visitor(int32_t{});
    case DType::kInt64: return visitor(int64_t{});
    case DType::kBool: return visitor(bool{});
    case DType::kUint64: return visitor(uint64_t{});
    case DType::kList:
    case DType::kFloat32: break;
  }
  return visitor(float{});
}

template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::kFloat32;
  if constexpr (std::is_same_v<T, int32_t>) return DType::kInt32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::kInt64;
  if constexpr (std::is_same_v<T, bool>) return DType::kBool;
  return DType::kUint64;
}

constexpr int64_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return static_cast<int64_t>(sizeof zero); });
}

constexpr bool is_index(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }
constexpr bool is_number(DType dtype) { return dtype == DType::kFloat32 || is_index(dtype); }

std::ostream& operator<<(std::ostream& stream, DType dtype);

}  // namespace wootz
