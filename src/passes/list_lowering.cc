#include "passes/list_lowering.h"

#include <map>

#include "base/error.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/list.h"
#include "ir/ops/window.h"

namespace wootz::passes {

using namespace ir;

namespace {

Shape shape_of(const Builder& builder, const Item& item) {
  const Shape shape = builder.shape(item.value);
  return shape.slice(item.row == Item::kWhole ? 0 : 1, shape.rank());
}

bool is_complete(const PartialShape& shape) {
  return shape && std::ranges::none_of(*shape, [](int64_t size) { return size < 0; });
}

Value concatenate(Builder& builder, Values parts, DType dtype) {
  for (Value& part : parts) part = alias(builder, part, {1, builder.graph().count(part)});
  if (parts.empty()) return builder.constant(Tensor(dtype, {0}));
  const Value row = parts.size() == 1 ? parts[0] : builder.add(kJoin, parts);
  return alias(builder, row, {builder.graph().count(row)});
}

// The items from `first` on that are evenly spaced in one tensor, stacked. Moves `first` past them.
Value stack_run(Builder& builder, const Items& items, size_t& first, const Type& type) {
  const Shape& shape = type.shape.value();
  const auto is_blank = [&](size_t i) { return !items[i] || items[i]->is_zero; };
  const size_t start = first++;
  const auto follows = [&](size_t i) {
    return i < items.size() && is_blank(i) == is_blank(start) &&
           (is_blank(i) || items[i]->value == items[start]->value);
  };
  const auto gap = [&](size_t i) {
    return is_blank(i) ? 0 : items[i].value().row - items[i - 1].value().row;
  };
  const int64_t step = follows(first) ? gap(first) : 0;
  while (follows(first) && gap(first) == step) ++first;
  const Shape stacked = Shape{static_cast<int64_t>(first - start)} + shape;
  if (is_blank(start)) return broadcast(builder, builder.scalar(type.dtype, 0), stacked);
  const Item& item = items[start].value();
  return read_window(builder, item.value,
                     {stacked, Dims{step * shape.count()} + row_major_strides(shape),
                      std::max<int64_t>(item.row, 0) * shape.count()});
}

class Lowering {
 public:
  Lowering(Builder& builder, const Node& node, const Symbols& operands)
      : builder_(builder), node_(node), operands_(operands) {}

  Symbols create() { return {List(dtype(), partial_shape(0), index(1), index(2))}; }

  Symbols unstack() {
    const Shape shape = builder_.shape(value(0));
    require(!shape.empty(), "a scalar has no rows");
    const List list(builder_.dtype(value(0)), partial_shape(1), shape[0]);
    list.admit({list.dtype(), shape.slice(1, shape.rank())});
    Items items;
    for (int64_t row = 0; row < shape[0]; ++row) items.emplace_back(Item{value(0), row});
    return {list.with_items(items)};
  }

  Symbols stack() {
    const auto length = node_.attributes.get<int64_t>("length");
    require(length < 0 || length == list().length(), "the list has ", list().length(), " items, not ",
            length);
    const Type type = type_of_read(builder_, node_, list(), std::nullopt, partial_shape(1));
    return {stack_items(builder_, list().items(), type)};
  }

  Symbols get() { return {read(index(1), 2)}; }
  Symbols set() { return {list().with(index(2), item(1), node_.attributes.get<bool>("grows"))}; }
  Symbols push() { return {list().pushed(item(1))}; }

  Symbols pop() {
    require(list().length() > 0, "the list is empty");
    return {list().resized(list().length() - 1), read(list().length() - 1, 1)};
  }

  Symbols resize() { return {list().resized(index(1))}; }

  Symbols add() {
    return {list(0).plus(list(1), [&](const Item& a, const Item& b) {
      const Type type{list().dtype(), merge_shapes(shape_of(builder_, a), shape_of(builder_, b))};
      if (a.is_zero || b.is_zero) return a.is_zero ? b : a;
      if (a.row != Item::kWhole && a.row == b.row && builder_.shape(a.value) == builder_.shape(b.value))
        return Item{sum_of(a.value, b.value), a.row};
      return Item{sum_of(read_item(builder_, a, type), read_item(builder_, b, type))};
    })};
  }

  Symbols zero() {
    Items items = list().items();
    for (std::optional<Item>& item : items) {
      if (item) item->is_zero = true;
    }
    return {List(list().dtype(), list().item_shape(), 0).with_items(items)};
  }

  Symbols length() { return {builder_.index(list().length())}; }

  Symbols item_shape() {
    const PartialShape& shape = list().item_shape();
    return {shape ? builder_.indices(*shape) : builder_.index(-1)};
  }

  // The layout has the type, the capacity and the items' shape; then three numbers for each item; then the
  // shape of each tensor that holds some. A shape is its rank, or -1, and its sizes.
  Symbols pack() {
    const auto spelled = [](const PartialShape& shape) {
      return shape ? Dims{shape->rank()} + *shape : Dims{-1};
    };
    Dims layout =
        Dims{static_cast<int64_t>(list().dtype()), list().capacity()} + spelled(list().item_shape());
    layout.push_back(list().length());
    std::map<Value, int64_t> numbers;
    Values sources;
    for (const std::optional<Item>& item : list().items()) {
      if (item && numbers.emplace(item->value, sources.size()).second) sources.push_back(item->value);
      layout.insert(layout.end(),
                    {item ? numbers[item->value] : -1, item ? item->row : 0, item && item->is_zero});
    }
    for (const Value source : sources) layout = std::move(layout) + spelled(builder_.shape(source));
    const bool is_float = list().dtype() == DType::kFloat32;
    const Value data = concatenate(builder_, sources, list().dtype());
    return {is_float ? data : concatenate(builder_, {}, DType::kFloat32),
            is_float ? concatenate(builder_, {}, DType::kInt64) : cast(builder_, data, DType::kInt64),
            builder_.indices(layout)};
  }

  // The layout may come from a file, so none of it is trusted.
  Symbols unpack() {
    const Dims layout = builder_.evaluate_vector(value(2));
    int64_t at = 0;
    const auto next = [&](int64_t lowest, int64_t highest) {
      require(at < layout.rank() && lowest <= layout[at] && layout[at] <= highest,
              "the layout is not a list's, at position ", at);
      return layout[at++];
    };
    const auto next_shape = [&](int64_t lowest) -> PartialShape {
      const int64_t rank = next(lowest, layout.rank());
      Shape shape;
      while (shape.rank() < rank) shape.push_back(next(lowest, kMaxCount));
      return rank < 0 ? PartialShape() : shape;
    };
    const auto dtype = static_cast<DType>(next(0, static_cast<int64_t>(DType::kUint64)));
    const int64_t capacity = next(INT64_MIN, INT64_MAX);
    const List list(dtype, next_shape(-1), 0, capacity);
    Items items(next(0, (layout.rank() - at - 1) / 3));
    const int64_t items_at = std::exchange(at, at + 3 * std::ssize(items));
    const Value data = dtype == DType::kFloat32 ? value(0) : cast(builder_, value(1), dtype);
    require(builder_.dtype(data) == dtype, "the list holds ", dtype, ", not ", builder_.dtype(data));
    Values sources;
    for (int64_t offset = 0; at < layout.rank(); offset += builder_.graph().count(sources.back())) {
      const Shape shape = next_shape(0).value();
      shape.count();  // Refuses a shape past the limits before its strides overflow.
      sources.push_back(read_window(builder_, data, {shape, row_major_strides(shape), offset}));
    }
    at = items_at;
    for (std::optional<Item>& item : items) {
      const int64_t source = next(-1, std::ssize(sources) - 1);
      const Shape shape = source < 0 ? Shape{1} : builder_.shape(sources[source]);
      const int64_t row = next(Item::kWhole, shape.empty() ? Item::kWhole : shape[0] - 1);
      const bool is_zero = next(0, 1) != 0;
      if (source >= 0) item = Item{sources[source], row, is_zero};
    }
    return {list.with_items(items)};
  }

 private:
  const List& list(int operand = 0) const { return std::get<List>(operands_[operand]); }
  Value value(int operand) const { return std::get<Value>(operands_[operand]); }
  DType dtype() const { return node_.attributes.get<DType>("dtype"); }
  int64_t index(int operand) { return builder_.evaluate_index(value(operand)); }
  PartialShape partial_shape(int operand) { return evaluate_partial_shape(builder_, value(operand)); }

  Item item(int operand) const {
    list().admit(builder_.graph().type(value(operand)));
    return {value(operand)};
  }

  Value read(int64_t index, int shape_operand) {
    const std::optional<Item> item = list().at(index);
    return read_item(builder_, item,
                     type_of_read(builder_, node_, list(), item, partial_shape(shape_operand)));
  }

  Value sum_of(Value a, Value b) {
    const auto [entry, is_new] = sums_.try_emplace({a, b});
    if (is_new) entry->second = apply(builder_, Function::kAdd, {a, b});
    return entry->second;
  }

  Builder& builder_;
  const Node& node_;
  const Symbols& operands_;
  std::map<std::pair<Value, Value>, Value> sums_;
};

}  // namespace

std::optional<Symbols> lower_list_op(Builder& builder, const Node& node, const Symbols& operands) {
  static constexpr std::pair<const Op*, Symbols (Lowering::*)()> kLowerings[] = {
      {&kNewList, &Lowering::create}, {&kUnstack, &Lowering::unstack},   {&kStack, &Lowering::stack},
      {&kGetItem, &Lowering::get},    {&kSetItem, &Lowering::set},       {&kPush, &Lowering::push},
      {&kPop, &Lowering::pop},        {&kResizeList, &Lowering::resize}, {&kAddLists, &Lowering::add},
      {&kZeroList, &Lowering::zero},  {&kListLength, &Lowering::length}, {&kItemShape, &Lowering::item_shape},
      {&kPackList, &Lowering::pack},  {&kUnpackList, &Lowering::unpack},
  };
  for (const auto& [op, lower] : kLowerings) {
    if (op != node.op) continue;
    try {
      builder.set_source(node.source);
      return (Lowering(builder, node, operands).*lower)();
    } catch (const Error& error) {
      throw error.within(node.label());
    }
  }
  return std::nullopt;
}

PartialShape evaluate_partial_shape(Builder& builder, Value shape) {
  if (builder.shape(shape).empty() && builder.evaluate_index(shape) == -1) return std::nullopt;
  Shape sizes = builder.evaluate_vector(shape);
  for (int64_t& size : sizes) size = std::max<int64_t>(size, -1);
  return sizes;
}

Type type_of_read(const Builder& builder, const Node& node, const List& list, const std::optional<Item>& item,
                  const PartialShape& known) {
  list.admit({node.attributes.get<DType>("dtype")});
  if (item) return {list.dtype(), shape_of(builder, *item)};
  PartialShape shape = merge_shapes(known, list.item_shape());
  for (int64_t i = 0; i < list.length() && !is_complete(shape); ++i) {
    const std::optional<Item> other = list.at(i);
    if (other && !other->is_pending) shape = merge_shapes(shape, shape_of(builder, *other));
  }
  require(is_complete(shape), "no item of the list is set, so their shape is unknown");
  return {list.dtype(), shape};
}

Value read_item(Builder& builder, const std::optional<Item>& item, const Type& type) {
  return alias(builder, stack_items(builder, {item}, type), type.shape.value());
}

Value stack_items(Builder& builder, const Items& items, const Type& type) {
  for (const std::optional<Item>& item : items) {
    if (item) merge_shapes(type.shape, shape_of(builder, *item));
  }
  Values runs;
  for (size_t first = 0; first < items.size();) runs.push_back(stack_run(builder, items, first, type));
  return alias(builder, concatenate(builder, runs, type.dtype),
               Shape{std::ssize(items)} + type.shape.value());
}

}  // namespace wootz::passes
