#pragma once

#include "ir/builder.h"

// Ops that follow ids, which are int32 or int64. Operands in capitals are static.
namespace wootz::ir {

// (table, ids, AXIS; "batch_dims"). An id outside the axis is an error.
extern const Op kGather;

// (cotangent, ids, SHAPE, AXIS; "batch_dims"): the cotangent of a table of that shape.
extern const Op kGatherGradient;

// (values, ids, SEGMENTS): the sum of the values with each id. Values with a negative id are dropped;
// an id past the last segment is an error.
extern const Op kSegmentSum;

// (table, coordinates [..., n]): the part of the table at each n coordinates. One outside its axis is an
// error.
extern const Op kGatherAt;

// (values, coordinates, SHAPE): the reverse. Values at one place add up.
extern const Op kScatterAt;

// (ids, on, off, DEPTH; "axis").
extern const Op kOneHot;

// (values, IDS): row IDS[i] of the result is row i of the values; the last of equal ids wins, and rows that
// no id names are zeros.
extern const Op kStitch;

// The primitives. kTake is (table [batch, outer, length, inner], ids) to [batch, outer, ids / batch, inner].
// kScatterAdd is (values [count, inner], ids; "segments") to [segments, inner]. The ids keep their own shape,
// so that an error can say where a bad one is.
extern const Op kTake;
extern const Op kScatterAdd;

// Throws the error for the id at row-major `position` of `shape`, which is not in [0, limit).
[[noreturn]] void reject_id(const char* name, const Shape& shape, int64_t position, int64_t id,
                            int64_t limit);

}  // namespace wootz::ir
