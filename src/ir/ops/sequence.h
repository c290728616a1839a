#pragma once

#include "ir/builder.h"
#include "ir/ops/function.h"

// Ops that go through the elements along an axis in order, or put them in order. Operands in capitals are
// static.
namespace wootz::ir {

// (x, AXIS; "function", "exclusive", "reverse"): running totals, by kAdd or kMultiply. An exclusive total
// leaves out its own element.
extern const Op kScan;

// (x, K) -> (values, int32 positions): the K largest along the last axis, the largest first. Of equal values
// the first comes first. NaN counts as larger than all numbers. For floats and int32.
extern const Op kTopK;

// The primitives. kScanMiddle is ([outer, length, inner]; as kScan). kRankRows is ([rows, length]; "count")
// to the positions, [rows, count].
extern const Op kScanMiddle;
extern const Op kRankRows;

}  // namespace wootz::ir
