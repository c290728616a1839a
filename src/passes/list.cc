#include "passes/list.h"

#include <array>

#include "base/error.h"
#include "passes/passes.h"

namespace wootz::passes {

namespace {

void check_length(int64_t length) {
  require(length >= 0, "a list cannot have ", length, " items");
  // Compiling takes memory for each item, set or not.
  if (length > kMaxSteps) {
    fail(ErrorCode::kOutOfMemory, "a list of ", length, " items has more than ", kMaxSteps,
         ". In a TensorFlow program, WOOTZ=off lifts this limit");
  }
}

}  // namespace

struct List::Tree {
  std::optional<Item> item;
  std::array<Link, 2> children;
};

PartialShape merge_shapes(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return a ? a : b;
  Shape merged = *a;
  bool agree = a->rank() == b->rank();
  for (int64_t axis = 0; agree && axis < merged.rank(); ++axis) {
    if (merged[axis] < 0) merged[axis] = (*b)[axis];
    agree = (*b)[axis] < 0 || (*b)[axis] == merged[axis];
  }
  require(agree, "the shapes ", *a, " and ", *b, " of a list's items are incompatible");
  return merged;
}

List::List(DType dtype, PartialShape item_shape, int64_t length, int64_t capacity)
    : dtype_(dtype),
      item_shape_(std::make_shared<const PartialShape>(std::move(item_shape))),
      length_(length),
      capacity_(capacity) {
  check_length(length);
}

std::optional<Item> List::at(int64_t index) const {
  require(0 <= index && index < length_, "there is no item ", index, " in a list of ", length_);
  const Tree* tree = root_.get();
  for (uint64_t path = index + 1; tree != nullptr && path > 1; path /= 2)
    tree = tree->children[path % 2].get();
  return tree != nullptr ? tree->item : std::nullopt;
}

Items List::items() const {
  Items items(length_);
  for (int64_t i = 0; i < length_; ++i) items[i] = at(i);
  return items;
}

void List::admit(const ir::Type& item) const {
  require(item.dtype == dtype_, "the list holds ", dtype_, ", not ", item.dtype);
  merge_shapes(item_shape(), item.shape);
}

List::Link List::put(const Link& tree, uint64_t path, const std::optional<Item>& item) {
  Tree copy = tree ? *tree : Tree{};
  if (path == 1) {
    copy.item = item;
  } else {
    copy.children[path % 2] = put(copy.children[path % 2], path / 2, item);
  }
  return std::make_shared<const Tree>(std::move(copy));
}

List List::with(int64_t index, const Item& item, bool grows) const {
  require(0 <= index && index < (grows ? INT32_MAX : length_), "cannot set item ", index, " in a list of ",
          length_);
  check_length(index + 1);
  List changed = *this;
  changed.length_ = std::max(length_, index + 1);
  changed.root_ = put(root_, index + 1, item);
  return changed;
}

List List::with_items(const Items& items) const {
  const auto count = static_cast<uint64_t>(items.size());
  // The tree that the bits of `low`, below `lead`, lead to.
  const auto grow = [&](const auto& self, uint64_t low, uint64_t lead) -> Link {
    if (lead + low > count) return nullptr;
    return std::make_shared<const Tree>(
        Tree{items[lead + low - 1], {self(self, low, 2 * lead), self(self, low + lead, 2 * lead)}});
  };
  List changed = *this;
  changed.length_ = std::ssize(items);
  changed.root_ = grow(grow, 0, 1);
  return changed;
}

List List::pushed(const Item& item) const {
  require(capacity_ == kAnyLength || length_ < capacity_, "the list is full, with ", length_, " items");
  return with(length_, item, true);
}

List List::resized(int64_t length) const {
  check_length(length);
  List changed = *this;
  changed.length_ = length;
  for (int64_t i = length; i < length_; ++i) {
    if (at(i)) changed.root_ = put(changed.root_, i + 1, std::nullopt);
  }
  return changed;
}

List::Link List::join(const Link& a, const Link& b, FunctionRef<Item(const Item&, const Item&)> add) {
  if (!a || !b) return a ? a : b;
  Tree sum{a->item ? a->item : b->item,
           {join(a->children[0], b->children[0], add), join(a->children[1], b->children[1], add)}};
  if (a->item && b->item) sum.item = add(*a->item, *b->item);
  return std::make_shared<const Tree>(std::move(sum));
}

List List::plus(const List& other, FunctionRef<Item(const Item&, const Item&)> add) const {
  require(dtype_ == other.dtype_ && length_ == other.length_, "cannot add a list of ", other.length_, ' ',
          other.dtype_, " to one of ", length_, ' ', dtype_);
  List sum(dtype_, merge_shapes(item_shape(), other.item_shape()), length_);
  sum.root_ = join(root_, other.root_, add);
  return sum;
}

}  // namespace wootz::passes
