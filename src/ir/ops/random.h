#pragma once

#include "ir/builder.h"

// TensorFlow's stateless random streams, bit for bit.
namespace wootz::ir {

// (seed: int32 or int64 [2]) -> (key: uint64 [1], counter: uint64 [2]). A primitive.
extern const Op kRandomKey;

// (key, counter, SHAPE): floats in [0, 1). SHAPE is static.
extern const Op kRandomUniform;

// The primitive behind it: (key, counter; "shape").
extern const Op kPhiloxUniform;

}  // namespace wootz::ir
