#pragma once

#include "nn/argument.h"

namespace wootz::nn {

// wootz_loss_kind, in the C API, explains them.
enum class Loss { kSquaredError, kAbsoluteError, kHuber, kCrossEntropy, kBinaryCrossEntropy };

Term losses(Loss kind, const Argument& predictions, const Argument& targets);

}  // namespace wootz::nn
