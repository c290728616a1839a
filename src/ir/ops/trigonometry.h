#pragma once

#include "ir/term.h"

// The circular and hyperbolic functions and their inverses, in forms that neither cancel nor overflow early.
namespace wootz::ir {

Term tangent(Term x);
Term arc_sine(Term x);
Term arc_cosine(Term x);
Term angle(Term y, Term x);  // C's atan2.

Term hyperbolic_sine(Term x);
Term hyperbolic_cosine(Term x);
Term area_sine(Term x);
Term area_cosine(Term x);
Term area_tangent(Term x);

}  // namespace wootz::ir
