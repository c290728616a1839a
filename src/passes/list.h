#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace wootz::passes {

// Where an item of a list is to be found in a fixed graph.
struct Item {
  static constexpr int64_t kWhole = -1;

  ir::Value value;
  int64_t row = kWhole;     // Along the value's first axis.
  bool is_zero = false;     // It has only the shape of that value or row.
  bool is_pending = false;  // It is a value of a loop's body, and will be this row of its stack.

  bool operator==(const Item&) const = default;
};

using Items = std::vector<std::optional<Item>>;

// What is known of a shape: -1 for an unknown size, and nothing for an unknown rank.
using PartialShape = std::optional<Shape>;

// What both say. Throws if they disagree.
PartialShape merge_shapes(const PartialShape& a, const PartialShape& b);

// A list of tensors, while its graph is being fixed. A change gives a new list, which shares most of the old
// one's memory, so a loop's steps can be followed in time that is nearly linear. Each throws if it is
// misused.
class List {
 public:
  static constexpr int64_t kAnyLength = -1;

  List(DType dtype, PartialShape item_shape, int64_t length, int64_t capacity = kAnyLength);

  DType dtype() const { return dtype_; }
  const PartialShape& item_shape() const { return *item_shape_; }
  int64_t length() const { return length_; }
  int64_t capacity() const { return capacity_; }

  std::optional<Item> at(int64_t index) const;  // Nothing if it was never set.
  Items items() const;

  // Throws unless the list can hold such an item.
  void admit(const ir::Type& item) const;

  List with(int64_t index, const Item& item, bool grows = false) const;
  List with_items(const Items& items) const;
  List pushed(const Item& item) const;
  List resized(int64_t length) const;

  // `add` is asked only where both lists have an item.
  List plus(const List& other, FunctionRef<Item(const Item&, const Item&)> add) const;

 private:
  // The lowest bit of what is left of `index + 1` picks a child; its leading bit ends the path.
  struct Tree;
  using Link = std::shared_ptr<const Tree>;

  static Link put(const Link& tree, uint64_t path, const std::optional<Item>& item);
  static Link join(const Link& a, const Link& b, FunctionRef<Item(const Item&, const Item&)> add);

  DType dtype_;
  std::shared_ptr<const PartialShape> item_shape_;
  int64_t length_, capacity_;
  Link root_;
};

}  // namespace wootz::passes
