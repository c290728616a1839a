#pragma once

#include "ir/term.h"

// TensorFlow's stateless random streams, bit for bit.
namespace wootz::ir {

// (seed: int32 or int64 [2]) -> (key: uint64 [1], counter: uint64 [2]). A primitive.
extern const Op kRandomKey;

// (key, counter, SHAPE): floats in [0, 1). SHAPE is static.
extern const Op kRandomUniform;

// Likewise, with mean 0 and variance 1.
Term random_normal(Term key, Term counter, Term shape);

// The primitive behind them: (key, counter; "shape").
extern const Op kPhiloxUniform;

}  // namespace wootz::ir
