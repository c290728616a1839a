#pragma once

#include "ir/builder.h"

// Composites that compute or check shapes. In a fixed graph they leave only constants.
// Operands in capitals are static.
namespace wootz::ir {

// (x; "dtype"). It does not read x's elements.
extern const Op kShapeOf;

// (START, LIMIT, STEP): scalars of one number type.
extern const Op kRange;

// (SHAPE, SHAPE): what both broadcast to.
extern const Op kBroadcastShapes;

// (SHAPE, SHAPE) -> (axes, axes): for each, the axes of the broadcast result over which its gradient is
// summed.
extern const Op kBroadcastAxes;

// (x, others...): x, once it is sure that the others have its shape.
extern const Op kSameShape;

// (x; "lowest", "highest"): x, once it is sure that its rank is within those.
extern const Op kRankWithin;

// (CONDITION, VALUES; "message"), with no result: fails with the message unless the condition holds. For each
// kValueMark in the message, VALUES has a length and so many numbers.
extern const Op kCheck;
inline constexpr char kValueMark = '\0';

}  // namespace wootz::ir
