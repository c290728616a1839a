#include "formats/onnx/write/lists.h"

#include "ir/ops/layout.h"
#include "ir/ops/list.h"

namespace wootz::formats::onnx::writing {
namespace {

using enum ir::Function;

Value as_value(List list) {
  Graph* graph = list.length.graph;
  return {.graph = graph, .list = std::make_shared<const List>(std::move(list))};
}

Values set_item(const Call& call) {
  const List& list = *call[0].list;
  const Value& item = call[1];
  const Value place = as_scalar(call[2]);
  Value rows = list.rows ? *list.rows : zero_rows(list, shape_of(item));
  if (call.get<bool>("grows")) rows = lengthened(rows, place + index(place, 1));
  const Value is_there = unsqueeze(equal(positions(size_of(rows, 0)), place), 1, item.rank());
  return {with_rows(list, select(is_there, item, rows))};
}

Values push(const Call& call) {
  const List& list = *call[0].list;
  const Value rows = list.rows ? *list.rows : zero_rows(list, shape_of(call[1]));
  return {with_rows(list, concatenate({rows, unsqueeze(call[1], 0)}, 0))};
}

Values pop(const Call& call) {
  const List& list = *call[0].list;
  const Value rows = rows_of(list, call[1]);
  const Value last = list.length - index(rows, 1);
  return {with_rows(list, sliced(rows, {{0, index(rows, 0), last}})), gather(rows, last, 0)};
}

Values resize_list(const Call& call) {
  List list = *call[0].list;
  list.length = as_scalar(call[1]);
  if (!list.rows) return {as_value(list)};
  return {with_rows(list,
                    sliced(lengthened(*list.rows, list.length), {{0, index(list.length, 0), list.length}}))};
}

Values add_lists(const Call& call) {
  const List& a = *call[0].list;
  const List& b = *call[1].list;
  return {!a.rows ? call[1] : !b.rows ? call[0] : with_rows(a, *a.rows + *b.rows)};
}

Values zero_list(const Call& call) {
  const List& list = *call[0].list;
  return {list.rows ? with_rows(list, expand(like(*list.rows, 0), shape_of(*list.rows))) : call[0]};
}

}  // namespace

Value with_rows(List list, const Value& rows) {
  require(rows.rank() > 0, "a scalar has no rows");
  list.length = size_of(rows, 0);
  list.rows = rows;
  return as_value(std::move(list));
}

Value zero_rows(const List& list, const Value& item_shape) {
  const Value zero = item_shape.graph->constant(Tensor::filled(list.dtype, {}, 0));
  return expand(zero, concatenate({as_vector(list.length), as_vector(item_shape)}, 0));
}

Value rows_of(const List& list, const Value& known) {
  if (list.rows) return *list.rows;
  Values shapes;
  for (const Value& shape : {list.item_shape, known}) {
    if (shape.rank() == 1) shapes.push_back(as_vector(shape));
  }
  const Value shape = shapes.empty() ? known : compute(kMaximum, {shapes[0], shapes.back()});
  if (std::ranges::count(entries_of(shape), Size(-1)) > 0)
    refuse("it reads a list whose items have no known shape");
  return zero_rows(list, shape);
}

Value lengthened(const Value& rows, const Value& length) {
  const Value missing = compute(kMaximum, {length - size_of(rows, 0), index(rows, 0)});
  const Value paddings =
      concatenate({indices(rows, {0}), as_vector(missing), indices(rows, Dims(2 * rows.rank() - 2, 0))}, 0);
  return call(ir::kPad, {rows, like(rows, 0), reshape(paddings, Sizes{rows.rank(), 2})});
}

void add_list_rules(Rules& rules) {
  rules[&ir::kNewList] = [](const Call& call) {
    return Values{as_value({call.get<DType>("dtype"), as_scalar(call[1]), call[0]})};
  };
  rules[&ir::kUnstack] = [](const Call& call) {
    return Values{with_rows({call[0].dtype(), {}, call[1]}, call[0].plain())};
  };
  rules[&ir::kStack] = [](const Call& call) { return Values{rows_of(*call[0].list, call[1])}; };
  rules[&ir::kGetItem] = [](const Call& call) {
    return Values{gather(rows_of(*call[0].list, call[2]), as_scalar(call[1]), 0)};
  };
  rules[&ir::kSetItem] = set_item;
  rules[&ir::kPush] = push;
  rules[&ir::kPop] = pop;
  rules[&ir::kResizeList] = resize_list;
  rules[&ir::kAddLists] = add_lists;
  rules[&ir::kZeroList] = zero_list;
  rules[&ir::kListLength] = [](const Call& call) { return Values{call[0].list->length}; };
  rules[&ir::kItemShape] = [](const Call& call) {
    return Values{cast(call[0].list->item_shape, DType::kInt64)};
  };
}

}  // namespace wootz::formats::onnx::writing
