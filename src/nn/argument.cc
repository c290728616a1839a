#include "nn/argument.h"

namespace wootz::nn {

void Argument::require_dtype(bool (*accepts)(DType)) const {
  if (accepts(dtype())) return;
  std::string choices;
  for (const DType choice : {DType::kFloat32, DType::kInt32, DType::kInt64, DType::kBool}) {
    if (accepts(choice)) choices += text(choices.empty() ? "" : " or ", choice);
  }
  fail(ErrorCode::kInvalidArgument, *this, " must be ", choices, "; cast it");
}

void Argument::require_dtype(DType expected) const {
  require(dtype() == expected, *this, " must be ", expected, "; cast it");
}

void Argument::require_dtype_of(const Argument& other) const {
  require(dtype() == other.dtype(), other, " and ", *this, " must have one type; cast one of them");
}

void Argument::require_floats(int64_t lowest_rank, int64_t highest_rank, const char* layout) const {
  require_dtype(DType::kFloat32);
  require(lowest_rank <= rank() && rank() <= highest_rank, *this, " must be ", layout);
}

void Argument::require_shape(const Shape& expected, const char* layout) const {
  require(shape_ == expected, *this, " must be ", layout, ", which is ", shape_text(expected));
}

int64_t Argument::axis(int64_t given) const {
  require(-rank() <= given && given < rank(), *this, " has no axis ", given);
  return normalize_axis(given, rank());
}

int64_t Argument::fixed_size(int64_t given_axis) const {
  const int64_t size = shape_[axis(given_axis)];
  require(size > 0, "axis ", axis(given_axis), " of ", *this,
          " must have a fixed size of at least 1, since the weights are made for it");
  return size;
}

std::ostream& operator<<(std::ostream& stream, const Argument& argument) {
  return stream << "'" << argument.name_ << "' (" << argument.dtype() << ' ' << shape_text(argument.shape_)
                << ')';
}

bool fits(Network& network, Term result) {
  try {
    network.shape(result);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return false;
  }
}

void require_size(int64_t size, std::string_view name) {
  require(0 < size && size <= INT32_MAX, "'", name, "' is ", size, ", but must be in [1, 2^31)");
}

void require_rate(double rate, std::string_view name) {
  require(0 <= rate && rate < 1, "'", name, "' is ", rate, ", but must be in [0, 1)");
}

}  // namespace wootz::nn
