// Custom ops: the user's C functions, as the engine's.

#include "ir/ops/custom.h"

#include <cstring>
#include <mutex>

#include "api/boundary.h"
#include "ir/ops/training.h"
#include "ir/splice.h"
#include "vulkan/spirv.h"

using namespace wootz;
using namespace wootz::api;

namespace {

constexpr size_t kMostTensors = 64;
constexpr size_t kMostSpirvBytes = size_t{64} << 20;

// The gradient functions, which only this layer can call.
struct Gradients {
  struct Entry {
    decltype(wootz_custom_op::gradient) function;
    void* user;
  };

  static Gradients& shared() {
    static auto* const instance = new Gradients;  // Never destroyed: a thread may be at work at exit.
    return *instance;
  }

  Entry of(const std::string& name) {
    const std::lock_guard lock(mutex);
    return entries[name];
  }

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

// Runs `work`, and leads what it throws with `place`.
void within(const std::string& place, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

ir::DTypes to_dtypes(const wootz_dtype* dtypes, size_t count, const char* side) {
  require(1 <= count && count <= kMostTensors, "'", side, "_count' is ", count, ", but must be 1 to ",
          kMostTensors);
  ir::DTypes found(count, DType::kFloat32);
  for (size_t i = 0; dtypes != nullptr && i < count; ++i)
    found[i] = to_dtype(dtypes[i], text(side, "_dtypes[", i, ']'));
  return found;
}

std::optional<ir::CustomShader> to_shader(const wootz_custom_op& op) {
  if (op.spirv == nullptr && op.spirv_bytes == 0) return std::nullopt;
  given(op.spirv, "spirv");
  require(op.spirv_bytes > 0 && op.spirv_bytes % sizeof(uint32_t) == 0 && op.spirv_bytes <= kMostSpirvBytes,
          "'spirv_bytes' is ", op.spirv_bytes, ", but must be a multiple of 4, from 4 to ", kMostSpirvBytes);
  std::vector<uint32_t> words(op.spirv_bytes / sizeof(uint32_t));
  std::memcpy(words.data(), op.spirv, op.spirv_bytes);
  std::optional<ir::CustomShader> shader;
  within("'spirv'",
         [&] { shader = vulkan::read_custom_shader(std::move(words), op.input_count, op.output_count); });
  return shader;
}

ir::Shapes ask_shapes(const wootz_custom_op& op, const ir::Shapes& inputs) {
  constexpr int kUnset = -1;
  std::vector<wootz_dims> taken(inputs.size());
  std::ranges::transform(inputs, taken.begin(), from_dims);
  std::vector<wootz_dims> filled(op.output_count, {kUnset, {}});
  call_back([&] { return op.shapes(op.user, taken.data(), filled.data()); });
  ir::Shapes outputs;
  for (const wootz_dims& dims : filled) {
    const std::string name = text("outputs[", outputs.size(), ']');
    require(dims.count != kUnset, "'shapes' left '", name, "' unset");
    const Shape& shape = outputs.emplace_back(to_dims(dims, name));
    require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), "'shapes' gave ", shape,
            " for '", name, "', but a size must not be negative");
  }
  return outputs;
}

void ask_compute(const wootz_custom_op& op, ir::Operands inputs, ir::Results outputs) {
  std::vector<wootz_tensor> tensors;
  tensors.reserve(inputs.size() + outputs.size());
  std::vector<wootz_tensor*> handles;
  for (const std::span<const Tensor> side : {inputs, outputs}) {
    for (const Tensor& tensor : side) handles.push_back(&tensors.emplace_back(wootz_tensor{tensor}));
  }
  wootz_tensor* const* filled = handles.data() + inputs.size();
  call_back([&] { return op.compute(op.user, handles.data(), filled); });
  to_tensors(filled, outputs.size(), "outputs");  // Checks the bools.
}

// The names of the ops whose gradients this thread is building. An op that is used in its own gradient gets
// none there, or the building would not end.
class Building {
 public:
  explicit Building(const std::string& name) { names.push_back(name); }
  ~Building() { names.pop_back(); }
  Building(const Building&) = delete;
  Building& operator=(const Building&) = delete;

  static bool has(const std::string& name) { return std::ranges::count(names, name) > 0; }

 private:
  static inline thread_local std::vector<std::string> names;
};

// The user builds in the op's own graph, on stand-ins: only there is it known how the sizes that are not
// fixed go together.
ir::Region build_gradient(wootz_graph& graph, Gradients::Entry gradient, const ir::Terms& inputs,
                          const ir::Terms& outputs) {
  std::vector<wootz_value*> arguments;
  ir::Values stand_ins;
  for (const ir::Terms* side : {&inputs, &outputs, &outputs}) {
    for (const ir::Term original : *side) {
      arguments.push_back(graph.adopt(ir::call(ir::kStopGradient, original)));
      stand_ins.push_back(arguments.back()->term.value);
    }
  }
  std::vector<wootz_value*> taken = arguments;
  std::vector<wootz_value*> filled(inputs.size());
  call_back([&] {
    return gradient.function(gradient.user, taken.data(), &taken[inputs.size()],
                             &taken[inputs.size() + outputs.size()], filled.data());
  });

  ir::Values results;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const wootz_value& input = *arguments[i];
    const std::string name = text("input_gradients[", i, ']');
    const std::optional<ir::Term> result = optional_term(graph, filled[i], name);
    if (input.term.dtype() != DType::kFloat32) {
      require(!result, "'", name, "' must be NULL, since that input is ", input.term.dtype());
      continue;
    }
    if (result) {
      require(result->dtype() == DType::kFloat32 && filled[i]->shape == input.shape, "'", name, "' is ",
              result->dtype(), nn::shape_text(filled[i]->shape), ", but must be float32",
              nn::shape_text(input.shape), ", as its input is");
    }
    results.push_back((result ? *result : ir::filled_like(input.term, 0)).value);
  }
  ir::Region region;
  within("it may use only its arguments and constants, and no other input, weight or random draw", [&] {
    region =
        std::make_shared<const ir::Graph>(ir::extract(graph.network.builder().graph(), stand_ins, results));
  });
  return region;
}

ir::Terms add_custom(wootz_graph& graph, const ir::CustomOp& op, const ir::Terms& inputs) {
  ir::Attributes attributes = ir::custom_attributes(op);
  const auto add = [&] {
    graph.network.builder().set_source(op.name);
    return ir::call_all(ir::kCustom, inputs, attributes);
  };
  const Gradients::Entry gradient = Gradients::shared().of(op.name);
  if (gradient.function == nullptr || Building::has(op.name)) return add();

  const ir::Terms outputs = graph.network.attempt(add);
  const Building building(op.name);
  within(text("the gradient of '", op.name, "'"), [&] {
    attributes.set({"gradient", build_gradient(graph, gradient, inputs, outputs)});
  });
  return add();
}

}  // namespace

wootz_status wootz_register(const wootz_custom_op* op) {
  return guarded(__func__, [&] {
    const wootz_custom_op copy = given(op, "op");
    const std::string name = to_text(copy.name, "name");
    nn::check_name(name);
    require(copy.shapes != nullptr, "'shapes' must not be NULL");
    require(copy.compute != nullptr,
            "'compute' must not be NULL, even with a shader, which is checked against it");
    ir::CustomOp definition = {
        .name = name,
        .input_dtypes = to_dtypes(copy.input_dtypes, copy.input_count, "input"),
        .output_dtypes = to_dtypes(copy.output_dtypes, copy.output_count, "output"),
        .shapes = [copy](const ir::Shapes& inputs) { return ask_shapes(copy, inputs); },
        .compute = [copy](ir::Operands inputs, ir::Results outputs) { ask_compute(copy, inputs, outputs); },
        .shader = to_shader(copy)};
    Gradients& gradients = Gradients::shared();
    const std::lock_guard lock(gradients.mutex);  // Whoever finds the op finds its gradient too.
    Gradients::Entry& entry = gradients.entries[name];
    ir::register_custom(std::move(definition));
    entry = {copy.gradient, copy.user};
  });
}

wootz_status wootz_custom(const char* name, wootz_value* const* inputs, size_t input_count,
                          wootz_value** outputs, size_t output_count) {
  return guarded(__func__, [&] {
    const std::span<wootz_value*> places = out(outputs, output_count, "outputs");
    const ir::CustomOp& op = ir::custom_op(to_text(name, "name"));
    require(input_count == op.input_dtypes.size(), "'input_count' is ", input_count, ", but '", op.name,
            "' takes ", op.input_dtypes.size());
    require(output_count == op.output_dtypes.size(), "'output_count' is ", output_count, ", but '", op.name,
            "' gives ", op.output_dtypes.size());
    wootz_graph& graph = graph_of(inputs, input_count, "inputs");
    build(graph, places, [&] { return add_custom(graph, op, terms(graph, inputs, input_count, "inputs")); });
  });
}
