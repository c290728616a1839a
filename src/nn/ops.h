#pragma once

#include <optional>

#include "ir/term.h"

// Formulas that layers share with the ops of the C API. They need no Network, and leave checks to lowering.
namespace wootz::nn {

using ir::Term;
using ir::Terms;

Term mean(Term x, Term axes, bool keep_axes = false);
Term matmul(Term a, Term b);
Term einsum(const std::string& equation, const Terms& operands);
Term softmax(Term x, bool log = false);
Term gather(Term x, Term ids, int64_t axis);
Term squeeze(Term x, int64_t axis);

// Into equal parts.
Terms split(Term x, int64_t parts, int64_t axis);

// Python's start:stop:step on one axis, which counts from the first.
Term slice(Term x, int64_t axis, int64_t start, int64_t stop, int64_t step);

// `seed` is an int64 [2].
Term random_uniform(Term seed, Term shape);
Term random_normal(Term seed, Term shape);

// Zeros in place of a share `rate` of the elements, and the others scaled to keep the mean.
Term dropped(Term x, double rate, Term seed);

struct Moments {
  Term mean, variance;
};

Moments moments(Term x, Term axes, bool keep_axes);

// Of [batch, pixels, channels]: for each channel, those of its group, as [batch, 1, channels].
Moments group_moments(Term x, int64_t groups);

// With mean 0 and variance 1 over those axes.
Term standardized(Term x, Term axes, double epsilon);

// Scaled and offset by channel, once those moments are taken out.
Term normalized(Term x, const Moments& moments, Term scale, Term offset, double epsilon);

}  // namespace wootz::nn
