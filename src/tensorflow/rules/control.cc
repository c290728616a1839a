// Raised loops and branches, checks, and the ops on lists.

#include "ir/ops/control.h"
#include "ir/ops/layout.h"
#include "ir/ops/list.h"
#include "ir/ops/shape_arithmetic.h"
#include "tensorflow/assertions.h"
#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

ir::Attributes::Entry region(const Site& site, const char* name) {
  return {name,
          std::make_shared<const ir::Graph>(import_function(GraphDef::parse(site.node.at(name).string())))};
}

Terms loop(const Site& site) {
  return call_all(ir::kLoop, site.inputs, {region(site, "condition"), region(site, "body")});
}

Terms branch(const Site& site) {
  return call_all(ir::kBranch, site.inputs, {region(site, "then"), region(site, "else")});
}

Terms check(const Site& site) {
  Terms parts = site[0].indices({});
  for (size_t i = 1; i < site.inputs.size(); ++i) {
    const Term value = reshape(cast(site[i], DType::kInt64), {-1});
    parts.insert(parts.end(), {shape_of(value), value});
  }
  parts.push_back(site[0].index(0));
  return call_all(ir::kCheck, {site[0], call(ir::kConcat, parts)},
                  {{"message", std::string(site.node.at("message").string())}});
}

ir::Attributes::Entry item_dtype(const Site& site) {
  const DataType type = site.node.at("element_dtype").type();
  decline_unless(type != DataType::kVariant, "a list holds lists, as in the gradient of a loop in a loop");
  return {"dtype", computable_dtype(type)};
}

template <const ir::Op& kOp>
Terms reads_items(const Site& site) {
  return call_all(kOp, site.inputs, {item_dtype(site)});
}

Term empty_list(const Site& site) {
  return call(ir::kNewList, {site[0], site[0].index(0), site[1]}, {item_dtype(site)});
}

Term reserve(const Site& site) {
  return call(ir::kNewList, {site[0], site[1], site[0].index(-1)}, {item_dtype(site)});
}

Term stack(const Site& site) {
  return call(ir::kStack, site.inputs, {item_dtype(site), {"length", site.integer("num_elements", -1)}});
}

Term set_item(const Site& site) {
  return call(ir::kSetItem, {site[0], site[2], site[1]},
              {{"grows", site.flag("resize_if_index_out_of_bounds")}});
}

Term item_shape(const Site& site) {
  return cast(call(ir::kItemShape, site.inputs), site.dtype("shape_type", DType::kInt32));
}

Term add_lists(const Site& site) {
  Term sum = site.inputs.at(0);
  for (size_t i = 1; i < site.inputs.size(); ++i) sum = call(ir::kAddLists, {sum, site[i]});
  return sum;
}

}  // namespace

Rules control_rules() {
  return {
      {kLoopOp, "Tin...", loop},
      {kBranchOp, "Tin... bool", branch},
      {kCheckOp, "Tin...", check},
      {kPackListOp, "list", same_as<ir::kPackList>},
      {kUnpackListOp, "Tin...", same_as<ir::kUnpackList>},

      {"EmptyTensorList", "shape_type int32", by<empty_list>},
      {"TensorListReserve", "shape_type int32", by<reserve>},
      {"TensorListFromTensor", "element_dtype shape_type", same_as<ir::kUnstack>},
      {"TensorListStack", "list int32", by<stack>},
      {"TensorListGetItem", "list int32 int32", reads_items<ir::kGetItem>},
      {"TensorListSetItem", "list int32 element_dtype", by<set_item>},
      {"TensorListPushBack", "list element_dtype", same_as<ir::kPush>},
      {"TensorListPopBack", "list int32", reads_items<ir::kPop>},
      {"TensorListResize", "list int32", same_as<ir::kResizeList>},
      {"TensorListLength", "list",
       [](Term list) { return cast(call(ir::kListLength, list), DType::kInt32); }},
      {"TensorListElementShape", "list", by<item_shape>},
  };
}

Rules list_arithmetic_rules() {
  return {
      {"AddN", "N*list", by<add_lists>},
      {"ZerosLike", "list", same_as<ir::kZeroList>},
      {"Identity", "list", [](Term list) { return list; }},
  };
}

}  // namespace wootz::tensorflow::rules
