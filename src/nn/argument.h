#pragma once

#include <iosfwd>
#include <string>

#include "base/error.h"
#include "nn/network.h"

namespace wootz::nn {

// A value that the user has passed to an op or a layer, with the checks that speak of it in their terms.
class Argument : public Term {
 public:
  Argument(Network& network, Term term, std::string name)
      : Term(term), network_(&network), shape_(network.shape(term)), name_(std::move(name)) {}

  Network& network() const { return *network_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return shape_.rank(); }

  void require_dtype(bool (*accepts)(DType)) const;
  void require_dtype(DType expected) const;
  void require_dtype_of(const Argument& other) const;

  // Floats with so many axes, which `layout` names.
  void require_floats(int64_t lowest_rank, int64_t highest_rank, const char* layout) const;

  // In `expected`, as in shapes, kAny is a size that is not fixed.
  void require_shape(const Shape& expected, const char* layout) const;

  // An axis that may count from the last, as one that does not.
  int64_t axis(int64_t given) const;

  // The size of an axis, which weights are made for: it must be fixed, and positive.
  int64_t fixed_size(int64_t given_axis) const;

  // Such as "'x' (float32 [?,3])".
  friend std::ostream& operator<<(std::ostream& stream, const Argument& argument);

 private:
  Network* network_;
  Shape shape_;
  std::string name_;
};

// Whether the operands on the way to `result` fit together.
bool fits(Network& network, Term result);

// A number of units, filters or the like.
void require_size(int64_t size, std::string_view name);

// A number in [0, 1).
void require_rate(double rate, std::string_view name);

}  // namespace wootz::nn
