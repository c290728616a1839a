#pragma once

#include "ir/builder.h"

// Composites that mean something to whoever makes a train step of a graph. As they stand, they predict.
namespace wootz::ir {

// (in training, otherwise) or (in training, otherwise, weight): the second, but the first in a train step in
// which the weight, if there is one, is not frozen.
extern const Op kByPhase;

// (x, weight, change): x. A train step that needs it also adds the change to the weight.
extern const Op kAdjust;

// (x): x, as a constant to autodiff.
extern const Op kStopGradient;

}  // namespace wootz::ir
