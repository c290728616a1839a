#include "ir/ops/custom.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "ir/pullback.h"
#include "ir/splice.h"

namespace wootz::ir {
namespace {

struct Registry {
  static Registry& shared() {
    static auto* const instance = new Registry;  // Never destroyed: a step may be running at exit.
    return *instance;
  }

  const CustomOp* find(const std::string& name) {
    const std::lock_guard lock(mutex);
    const auto found = ops.find(name);
    return found != ops.end() ? &found->second : nullptr;
  }

  std::mutex mutex;
  std::map<std::string, CustomOp> ops;
};

const Graph* gradient_of(const Attributes& attributes) {
  const auto found = std::ranges::find(attributes.entries(), "gradient", &Attributes::Entry::name);
  return found != attributes.entries().end() ? attributes.get<Region>("gradient").get() : nullptr;
}

DTypes dtypes_of(const Graph& graph, const Values& values) {
  DTypes dtypes;
  for (const Value value : values) dtypes.push_back(graph.dtype(value));
  return dtypes;
}

// A node from a file was made for whatever op had the name then.
bool fits(const Graph& gradient, const CustomOp& op) {
  DTypes taken = op.input_dtypes;
  for (int copy = 0; copy < 2; ++copy)
    taken.insert(taken.end(), op.output_dtypes.begin(), op.output_dtypes.end());
  return !gradient.is_fixed() && dtypes_of(gradient, gradient.inputs()) == taken &&
         dtypes_of(gradient, gradient.outputs()) ==
             DTypes(std::ranges::count(op.input_dtypes, DType::kFloat32), DType::kFloat32);
}

DTypes custom_dtypes(const Call& call) {
  const CustomOp& op = custom_op(call.get<std::string>("name"));
  require(call.size() == std::ssize(op.input_dtypes), "it takes ", op.input_dtypes.size(), " inputs, not ",
          call.size());
  for (int i = 0; i < call.size(); ++i) {
    require(call.dtype(i) == op.input_dtypes[i], "'inputs[", i, "]' is ", call.dtype(i), ", but must be ",
            op.input_dtypes[i]);
  }
  const Graph* gradient = gradient_of(call.attributes());
  require(call.get<Dims>("dtypes") == custom_attributes(op).get<Dims>("dtypes") &&
              (gradient == nullptr || fits(*gradient, op)),
          "it was saved with other inputs or outputs than the registered op '", op.name, "' has");
  return op.output_dtypes;
}

Shapes custom_shapes(const Call& call) {
  Shapes inputs;
  for (int i = 0; i < call.size(); ++i) inputs.push_back(call.shape(i));
  return custom_op(call.get<std::string>("name")).shapes(inputs);
}

void custom_reference(const Attributes& attributes, Operands operands, Results results) {
  if (std::ranges::all_of(results, [](const Tensor& result) { return result.count() == 0; })) return;
  custom_op(attributes.get<std::string>("name")).compute(operands, results);
}

void custom_gradient(Pullback& node) {
  const std::string& name = node.get<std::string>("name");
  const Graph* gradient = gradient_of(node.attributes());
  if (gradient == nullptr) fail(ErrorCode::kUnsupported, "the custom op '", name, "' has no gradient");
  Terms arguments = node.operands();
  for (int i = 0; i < node.result_count(); ++i) arguments.push_back(node.result(i));
  for (int i = 0; i < node.result_count(); ++i) arguments.push_back(node.cotangent(i));
  Builder* builder = node[0].builder;
  const Values cotangents = splice(*builder, *gradient, arguments.values(), "gradient of " + name);
  auto next = cotangents.begin();
  for (int i = 0; i < node.size(); ++i) {
    if (node[i].dtype() == DType::kFloat32) node.give(i, with_shape_of(node[i], {builder, *next++}));
  }
}

}  // namespace

void register_custom(CustomOp op) {
  Registry& registry = Registry::shared();
  const std::lock_guard lock(registry.mutex);
  const auto [entry, is_new] = registry.ops.try_emplace(op.name);
  require(is_new, "an op is registered as '", op.name, "' already");
  entry->second = std::move(op);
}

bool is_custom_registered(const std::string& name) { return Registry::shared().find(name) != nullptr; }

const CustomOp& custom_op(const std::string& name) {
  const CustomOp* op = Registry::shared().find(name);
  require(op != nullptr, "no custom op is registered as '", name, "'; register it first");
  return *op;
}

Attributes custom_attributes(const CustomOp& op) {
  Dims dtypes;
  for (const DType dtype : op.output_dtypes) dtypes.push_back(static_cast<int64_t>(dtype));
  return {{"name", op.name}, {"dtypes", dtypes}};
}

const Op kCustom = {.name = "custom",
                    .dtypes = custom_dtypes,
                    .shapes = custom_shapes,
                    .reference = custom_reference,
                    .gradient = custom_gradient};

}  // namespace wootz::ir
