#include "ir/ops/list.h"

#include "base/error.h"
#include "ir/ops/control.h"

namespace wootz::ir {
namespace {

constexpr DType kList = DType::kList;

// The type rule of an op whose first `kLists` operands are lists, and no others.
template <int kLists, DType... kResults>
DTypes on_lists(const Call& call) {
  for (int i = 0; i < call.size(); ++i) {
    if (i < kLists) call.require_dtype(i, kList);
    if (i >= kLists && call.dtype(i) == kList) fail(ErrorCode::kUnsupported, "a list cannot hold lists");
  }
  return {kResults...};
}

DTypes gives_item(const Call& call) {
  on_lists<1>(call);
  return {call.get<DType>("dtype")};
}

constexpr Op list_op(std::string_view name, int operands, int static_operands,
                     DTypes (*dtypes)(const Call&)) {
  return {name, operands, static_operands, dtypes, lowered_by_specialize};
}

}  // namespace

const Op kNewList = list_op("new_list", 3, 3, on_lists<0, kList>);
const Op kUnstack = list_op("unstack", 2, 1, on_lists<0, kList>);
const Op kStack = list_op("stack", 2, 1, gives_item);
const Op kGetItem = list_op("get_item", 3, 2, gives_item);
const Op kSetItem = list_op("set_item", 3, 1, on_lists<1, kList>);
const Op kPush = list_op("push", 2, 0, on_lists<1, kList>);
const Op kPop = list_op("pop", 2, 1, [](const Call& call) { return DTypes{kList, gives_item(call)[0]}; });
const Op kResizeList = list_op("resize_list", 2, 1, on_lists<1, kList>);
const Op kAddLists = list_op("add_lists", 2, 0, on_lists<2, kList>);
const Op kZeroList = list_op("zero_list", 1, 0, on_lists<1, kList>);
const Op kListLength = list_op("list_length", 1, 0, on_lists<1, DType::kInt64>);
const Op kItemShape = list_op("item_shape", 1, 0, on_lists<1, DType::kInt64>);
const Op kPackList = list_op("pack_list", 1, 0, on_lists<1, DType::kFloat32, DType::kInt64, DType::kInt64>);
const Op kUnpackList = list_op("unpack_list", 3, 1, on_lists<0, kList>);

}  // namespace wootz::ir
