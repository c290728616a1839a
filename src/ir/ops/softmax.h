#pragma once

#include "ir/builder.h"

// Softmax and its kin: primitives over the last axis of float tensors.
namespace wootz::ir {

// (logits; "log"): the softmax, or its logarithm.
extern const Op kSoftmax;

// (logits [rows, classes], labels) -> (loss [rows], softmax - labels). The labels are floats of the logits'
// shape, or ids [rows], and then one outside the classes is an error.
extern const Op kCrossEntropy;

}  // namespace wootz::ir
