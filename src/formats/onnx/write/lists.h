#pragma once

#include "formats/onnx/write/rules.h"

// ONNX's sequences are left alone, since few runtimes have them: a list is the stack of its items.
namespace wootz::formats::onnx::writing {

struct List {
  DType dtype;
  Value length;                    // An int64 scalar.
  Value item_shape;                // As far as the graph declares it.
  std::optional<Value> rows = {};  // None until an item is set.
};

// The list with these items, and their number as its length.
Value with_rows(List list, const Value& rows);

// A stack of zeros, as long as the list.
Value zero_rows(const List& list, const Value& item_shape);

// `known` is what the reader of the list says of its items' shape.
Value rows_of(const List& list, const Value& known);

// With zeros at the end, where there are fewer.
Value lengthened(const Value& rows, const Value& length);

}  // namespace wootz::formats::onnx::writing
