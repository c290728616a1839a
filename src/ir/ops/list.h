#pragma once

#include <array>

#include "ir/builder.h"

// Lists of tensors, which loops read and fill. A list is a value: an op that changes one gives a new one.
// Only a generic graph has lists: `specialize` follows every item, and leaves stacks and windows on them.
//
// Operands in capitals are static. A SHAPE is what is known of the items': -1 is an unknown size, and the
// scalar -1 an unknown rank. An item that was never set reads as zeros. "dtype" is the items' type.
namespace wootz::ir {

// (SHAPE, LENGTH, CAPACITY; "dtype"), with no item set. A capacity of -1 is none.
extern const Op kNewList;

// (x, SHAPE): the rows of x.
extern const Op kUnstack;

// (list, SHAPE; "dtype", "length"). The length may be -1.
extern const Op kStack;

// (list, INDEX, SHAPE; "dtype").
extern const Op kGetItem;

// (list, item, INDEX; "grows").
extern const Op kSetItem;

// (list, item).
extern const Op kPush;

// (list, SHAPE; "dtype") -> (list, item).
extern const Op kPop;

// (list, LENGTH).
extern const Op kResizeList;

// (list, list), item by item; and (list), with zeros for its items.
extern const Op kAddLists;
extern const Op kZeroList;

// (list): its length, and its SHAPE, as int64. Neither reads the items.
extern const Op kListLength;
extern const Op kItemShape;

// A list as tensors, to go from one graph to another: (list) -> (floats, integers, LAYOUT), and back.
extern const Op kPackList;
extern const Op kUnpackList;

inline constexpr std::array kPackedListDTypes = {DType::kFloat32, DType::kInt64, DType::kInt64};

}  // namespace wootz::ir
