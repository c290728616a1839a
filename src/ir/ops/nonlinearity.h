#pragma once

#include "ir/ops/activation.h"
#include "ir/term.h"

// Activations of whole tensors, with TensorFlow's own formulas, so that NaN goes where it does there.
namespace wootz::ir {

Term activate(Activation activation, Term x);

Term leaky_relu(Term x, double slope);

// GELU by way of tanh.
Term approximate_gelu(Term x);

// (x; "activation"): kRelu, kRelu6, kElu or kSelu. A composite, since the gradient of its parts would be
// another: 1 and not 0 at a corner, or NaN where a branch that is not taken overflows.
extern const Op kRectify;

// The cotangent of kRectify's operand, from its result `y`. For kRelu and kRelu6, the operand serves as well.
Term rectifier_gradient(Activation activation, Term y, Term dy);

}  // namespace wootz::ir
