// A gather or a scatter puts its variable in a mode in which TensorFlow copies it whole at each read and each
// assignment. Where a step passes over the whole variable anyway, as Adam does, dense ops cost less; where it
// does not, nothing should read it whole.

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include "tensorflow/respelling.h"

namespace wootz::tensorflow {
namespace {

bool is_written_whole(const Topology& topology, int handle) {
  return std::ranges::any_of(topology.successors(handle),
                             [&](int user) { return is_write(access_of(topology.node(user))); });
}

// Whether the node is sure to give a scalar, as an optimizer's coefficients do.
bool is_scalar(const Topology& topology, int id, int depth = 0) {
  constexpr int kMaxDepth = 8;
  const NodeDef& node = topology.node(id);
  if (node.op == "Const") return node.at("value").tensor_shape().empty();
  if (node.op == "ReadVariableOp")
    return variable_shape(topology.node(topology.inputs(id).at(0).node)) == Shape{};
  return depth < kMaxDepth && node.is_any({"Identity", "Cast", "Neg", "AddV2", "Sub", "Mul", "RealDiv"}) &&
         std::ranges::all_of(topology.inputs(id),
                             [&](Port input) { return is_scalar(topology, input.node, depth + 1); });
}

// A node that runs where and when `beside` could.
NodeDef constant(std::string name, const NodeDef& beside, const std::string& after, DType dtype,
                 int64_t value) {
  return {.name = std::move(name),
          .op = "Const",
          .device = beside.device,
          .controls = {after},
          .attributes = {{"dtype", Attribute::of_type(dtype)},
                         {"value", Attribute::of_tensor(Tensor::of_indices(dtype, {}, {value}))}}};
}

// Passes on an input of the node once the node could have run. A control edge from the input would not do:
// it may be fed, or be one of a Switch's two outputs.
NodeDef arrival(const NodeDef& node, size_t input, const Attribute& type) {
  return {.name = node.name + "/dense/arrival",
          .op = "Identity",
          .device = node.device,
          .inputs = {node.inputs.at(input)},
          .controls = node.controls,
          .attributes = {{"T", type}}};
}

std::optional<Respelling> gather_from_value(const Topology& topology, int id) {
  const NodeDef& gather = topology.node(id);
  const int handle = topology.inputs(id).at(0).node;
  const auto is_plain_use = [&](int user) {
    const NodeDef& node = topology.node(user);
    return access_of(node) != Access::kNone || node.is_any({"ResourceGather", "VariableShape"});
  };
  if (gather.or_zero("batch_dims").integer() != 0 || !is_written_whole(topology, handle) ||
      !std::ranges::all_of(topology.successors(handle), is_plain_use)) {
    return std::nullopt;
  }
  const Attribute &dtype = gather.at("dtype"), &index_type = gather.at("Tindices");
  const NodeDef ids = arrival(gather, 1, index_type);
  const NodeDef axis = constant(gather.name + "/dense/axis", gather, ids.name, DType::kInt32, 0);
  const NodeDef table = {.name = gather.name + "/dense/table",
                         .op = "ReadVariableOp",
                         .device = gather.device,
                         .inputs = {gather.inputs[0]},
                         .controls = {ids.name},
                         .attributes = {{"dtype", dtype}}};
  const NodeDef rows = {
      .name = gather.name + "/dense/rows",
      .op = "GatherV2",
      .device = gather.device,
      .inputs = {{table.name}, {ids.name}, {axis.name}},
      .attributes = {{"Tparams", dtype}, {"Tindices", index_type}, {"Taxis", axis.at("dtype")}}};
  const NodeDef result = {.name = gather.name,
                          .op = "Identity",
                          .device = gather.device,
                          .inputs = {{rows.name}},
                          .attributes = {{"T", dtype}}};
  return Respelling{{{gather.name, {ids, axis, table, rows, result}}}, rows.name};
}

// Keras 3 reads an embedding table and gathers from the value, which copies a table that is scattered into.
std::optional<Respelling> gather_from_variable(const Topology& topology, int id) {
  // A smaller table is copied in less time than a gather of TensorFlow's, which splits a cluster, takes.
  constexpr int64_t kMinCount = 1 << 16;
  const NodeDef& gather = topology.node(id);
  const int table = topology.inputs(id).at(0).node;
  const NodeDef &read = topology.node(table), &axis = topology.node(topology.inputs(id).at(2).node);
  // If nothing else waits for the read, all that comes after it comes after the gather too.
  if (read.op != "ReadVariableOp" || topology.successors(table).size() != 1) return std::nullopt;
  const int handle = topology.inputs(table).at(0).node;
  const std::optional<Shape> shape = variable_shape(topology.node(handle));
  const auto scatters = [&](int user) { return topology.node(user).op.starts_with("ResourceScatter"); };
  if (topology.node(handle).op != "_Arg" || !shape || std::ranges::count(*shape, -1) > 0 ||
      shape->count() < kMinCount || std::ranges::none_of(topology.successors(handle), scatters) ||
      axis.op != "Const" || axis.at("value").tensor().indices() != Dims{0} ||
      gather.or_zero("batch_dims").integer() != 0) {
    return std::nullopt;
  }
  NodeDef rows = read;
  rows.op = "ResourceGather";
  rows.inputs.push_back(gather.inputs[1]);
  rows.attributes = {{"dtype", read.at("dtype")},
                     {"Tindices", gather.at("Tindices")},
                     {"batch_dims", Attribute::of_integer(0)},
                     {"validate_indices", Attribute::of_flag(true)}};
  NodeDef result = gather;
  result.op = "Identity";
  result.inputs = {{rows.name}};
  result.attributes = {{"T", read.at("dtype")}};
  return Respelling{.replacements = {{read.name, {rows}}, {gather.name, {result}}}};
}

// tf-keras sums the rows of a sparse gradient that have one id, scales or squares the sums, and adds them to
// its moments. All of that keeps a zero row zero, so it can be done for every row of the table, and then no
// shape depends on how many ids differ.
class SummedRows {
 public:
  SummedRows(const Topology& topology, const std::set<std::string_view>& preserved, int unique)
      : topology_(topology), preserved_(preserved), unique_(unique) {}

  std::optional<Respelling> respell() && {
    if (!find_roles()) return std::nullopt;
    const auto changes_meaning = [&](const auto& entry) {
      return entry.second != Role::kScatter && preserved_.contains(topology_.node(entry.first).name);
    };
    if (rows_ < 0 || std::ranges::any_of(roles_, changes_meaning)) return std::nullopt;
    Respelling respelling;
    for (const auto& [id, role] : roles_) {
      respelling.replacements[topology_.node(id).name] = replace(topology_.node(id), role);
      if (role == Role::kSum) respelling.witness = topology_.node(id).name;
    }
    return respelling;
  }

 private:
  enum class Role { kUnique, kShape, kCount, kSum, kProduct, kScatter };

  bool plays(Port port, Role role) const {
    return roles_.contains(port.node) && roles_.at(port.node) == role;
  }
  bool is_rows(Port port) const { return plays(port, Role::kSum) || plays(port, Role::kProduct); }

  // Visits all that follows from the Unique, in order, as far as the scatters. Gives whether each has a role.
  bool find_roles() {
    const auto has_role = [&](int id) { return roles_.contains(id) && roles_[id] != Role::kScatter; };
    for (std::set<int> pending = {topology_.position(unique_)}; !pending.empty();) {
      const int id = topology_.order()[pending.extract(pending.begin()).value()];
      const std::optional<Role> role = id == unique_ ? Role::kUnique : role_of(id);
      if (!role || std::ranges::any_of(topology_.controls(id), has_role)) return false;
      roles_[id] = *role;
      if (role == Role::kScatter) continue;
      for (const int after : topology_.successors(id)) pending.insert(topology_.position(after));
    }
    return true;
  }

  // For a node that follows from the Unique.
  std::optional<Role> role_of(int id) {
    const NodeDef& node = topology_.node(id);
    const std::vector<Port>& inputs = topology_.inputs(id);
    const Port ids = {unique_, 0}, places = {unique_, 1};
    if (node.op == "Shape" && inputs.at(0) == ids) return Role::kShape;
    if (node.op == "StridedSlice" && plays(inputs.at(0), Role::kShape) &&
        node.or_zero("shrink_axis_mask").integer() == 1) {
      return Role::kCount;
    }
    if (node.op == "UnsortedSegmentSum" && !roles_.contains(inputs.at(0).node) && inputs.at(1) == places &&
        plays(inputs.at(2), Role::kCount)) {
      return Role::kSum;
    }
    const auto is_factor = [&](Port input) { return is_rows(input) || is_scalar(topology_, input.node); };
    if (node.is_any({"Mul", "Square"}) && std::ranges::all_of(inputs, is_factor)) return Role::kProduct;
    if (node.op == "ResourceScatterAdd" && inputs.at(1) == ids && is_rows(inputs.at(2)) &&
        suits(inputs[0].node)) {
      return Role::kScatter;
    }
    return std::nullopt;
  }

  bool suits(int handle) {
    const std::optional<Shape> shape = variable_shape(topology_.node(handle));
    if (!shape || shape->empty() || (*shape)[0] < 0 || (rows_ >= 0 && rows_ != (*shape)[0])) return false;
    rows_ = (*shape)[0];
    return rows_ <= std::numeric_limits<int32_t>::max() && is_written_whole(topology_, handle);
  }

  std::vector<NodeDef> replace(NodeDef node, Role role) const {
    const NodeDef& unique = topology_.node(unique_);
    switch (role) {
      case Role::kUnique: return checked_ids(unique);
      case Role::kShape: return {};
      case Role::kCount:
        return {constant(node.name, node, unique.name, to_dtype(node.at("T").type()), rows_)};
      case Role::kSum:
        node.inputs[1] = {unique.name};
        node.attributes.insert_or_assign("Tindices", unique.at("T"));
        break;
      case Role::kProduct: break;
      case Role::kScatter: return added_whole(node);
    }
    node.attributes.erase("_output_shapes");
    return {std::move(node)};
  }

  // A session keeps one kernel for each name of a stateful node, so the addition cannot have the scatter's.
  static std::vector<NodeDef> added_whole(const NodeDef& scatter) {
    const NodeDef addition = {.name = scatter.name + "/dense/addition",
                              .op = "AssignAddVariableOp",
                              .device = scatter.device,
                              .inputs = {scatter.inputs.at(0), scatter.inputs.at(2)},
                              .controls = scatter.controls,
                              .attributes = {{"dtype", scatter.at("dtype")}}};
    return {addition,
            {.name = scatter.name, .op = "NoOp", .device = scatter.device, .controls = {addition.name}}};
  }

  // A scatter refuses a negative id, but a segment sum would skip it. So it becomes one that is too large.
  std::vector<NodeDef> checked_ids(const NodeDef& unique) const {
    const Attribute& type = unique.at("T");
    const NodeDef ids = arrival(unique, 0, type);
    const NodeDef zero = constant(unique.name + "/dense/zero", unique, ids.name, to_dtype(type.type()), 0);
    const NodeDef end = constant(unique.name + "/dense/end", unique, ids.name, to_dtype(type.type()), rows_);
    const NodeDef negative = {.name = unique.name + "/dense/negative",
                              .op = "Less",
                              .device = unique.device,
                              .inputs = {{ids.name}, {zero.name}},
                              .attributes = {{"T", type}}};
    const NodeDef checked = {.name = unique.name,
                             .op = "SelectV2",
                             .device = unique.device,
                             .inputs = {{negative.name}, {end.name}, {ids.name}},
                             .attributes = {{"T", type}}};
    return {ids, zero, end, negative, checked};
  }

  const Topology& topology_;
  const std::set<std::string_view>& preserved_;
  const int unique_;
  std::map<int, Role> roles_;
  int64_t rows_ = -1;  // Of the tables.
};

}  // namespace

std::vector<Respelling> respell_table_rows(const GraphDef& graph, const Demands& demands) {
  const auto is_candidate = [](const NodeDef& node) {
    return node.op == "ResourceGather" || node.op.starts_with("ResourceScatter");
  };
  if (std::ranges::none_of(graph.nodes, is_candidate)) return {};
  const Topology topology(graph);
  std::set<std::string_view> preserved;
  for (const std::string_view name : demands.preserved) preserved.insert(name.substr(0, name.rfind(':')));

  std::vector<Respelling> respellings;
  for (int id = 0; id < topology.size(); ++id) {
    const std::string& op = topology.node(id).op;
    std::optional<Respelling> found;
    if (op == "ResourceGather") found = gather_from_value(topology, id);
    if (op == "GatherV2") found = gather_from_variable(topology, id);
    if (op == "Unique") found = SummedRows(topology, preserved, id).respell();
    if (found) respellings.push_back(std::move(*found));
  }
  return respellings;
}

}  // namespace wootz::tensorflow
