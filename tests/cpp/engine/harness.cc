#include "engine/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <random>

#include "cpu/backend.h"
#include "cpu/workspace.h"
#include "engine/gpu_harness.h"
#include "ir/interpreter.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace wootz::test {
namespace {

constexpr int64_t kGuardBytes = 256;
constexpr std::byte kPoison{0xff};  // A NaN, and no bool.

// A copy that ends where an unreadable page begins.
Tensor against_a_wall(const Tensor& tensor) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t size = round_up(tensor.bytes(), page) + page;
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + size - page, page, PROT_NONE);
  const Buffer buffer(pages + size - page - tensor.bytes(), [=](std::byte*) { munmap(pages, size); });
  std::copy_n(tensor.data(), tensor.bytes(), buffer.get());
  return {tensor.dtype(), tensor.shape(), buffer};
}

Tensor guarded(DType dtype, const Shape& shape) {
  const int64_t bytes = shape.count() * size_of(dtype) + 2 * kGuardBytes;
  const Buffer whole = allocate_buffer(bytes);
  std::fill_n(whole.get(), bytes, kPoison);
  return {dtype, shape, Buffer(whole, whole.get() + kGuardBytes)};
}

bool guards_hold(const Tensor& tensor) {
  const auto intact = [](const std::byte* guard) {
    return std::count(guard, guard + kGuardBytes, kPoison) == kGuardBytes;
  };
  return intact(tensor.data() - kGuardBytes) && intact(tensor.data() + tensor.bytes());
}

// So that a kernel that reads memory that it has not written gives NaN.
void poison_workspace() {
  constexpr int64_t kBytes = 4 << 20;
  const cpu::Workspaces::Loan loan(*cpu::Workspaces::shared(), kBytes);
  std::fill_n(loan.data(), kBytes, kPoison);
}

Tensors run(const ir::Executable& executable, const ir::Graph& graph, const ir::MemoryPlan& plan,
            const Tensors& inputs, Store& store) {
  Tensors results;
  for (const ir::Value value : plan.results)
    results.push_back(guarded(graph.dtype(value), graph.shape(value)));
  executable.run(inputs, results, store);
  EXPECT_TRUE(std::ranges::all_of(results, guards_hold)) << "a kernel wrote outside its result";
  return plan.outputs_of(graph, inputs, results);
}

ir::Graph verified_stages(const ir::Graph& fixed, int threads) {
  return passes::optimize(
      fixed, [](const char*, const ir::Graph& stage) { ir::verify(stage); }, threads);
}

struct Run {
  std::string device;
  Tensors outputs;
};

std::vector<Run> run_on_cpus(const ir::Graph& fixed, const Tensors& inputs) {
  static ThreadPool alone(1);
  static ThreadPool several(3);
  const ir::Graph graph = verified_stages(fixed, several.size());
  const ir::MemoryPlan plan = passes::plan_memory(graph);
  Tensors walled;
  for (const Tensor& input : inputs) walled.push_back(against_a_wall(input));
  std::vector<Run> all;
  for (const cpu::Routines& routines : cpu::supported_routines()) {
    for (ThreadPool* pool : {&alone, &several}) {
      const cpu::Backend backend(routines, pool);
      const auto executable = backend.compile(graph, plan, std::vector(inputs.size(), true));
      Store store;
      poison_workspace();
      all.push_back({backend.description(), run(*executable, graph, plan, walled, store)});
      EXPECT_TRUE(all.back().outputs == run(*executable, graph, plan, walled, store))
          << "two runs differ on " << routines.name;
    }
  }
  return all;
}

std::vector<Run> run_everywhere(const Tensors& inputs, const Recipe& recipe) {
  const ir::Graph fixed = passes::specialize(generic_graph(inputs, recipe), inputs);
  if (!why_no_gpu().empty()) return run_on_cpus(fixed, inputs);
  GpuRun gpu = run_on_gpu(verified_stages(fixed, 0), inputs);
  std::vector<Run> all;
  try {
    if (!gpu.outputs || !is_gpu_only()) all = run_on_cpus(fixed, inputs);
  } catch (const Error& error) {
    EXPECT_FALSE(gpu.outputs.has_value()) << "Vulkan did not notice this: " << error.what();
    throw;
  }
  EXPECT_TRUE(gpu.outputs || MayLeaveGpu::count > 0)
      << "Vulkan left a valid graph to the CPU: " << gpu.excuse;
  if (gpu.outputs) all.push_back({"Vulkan", std::move(*gpu.outputs)});
  return all;
}

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kInvalidArgument) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace

Tensor random(const Shape& shape, double lowest, double highest, DType dtype) {
  static const void* owner = nullptr;
  static std::mt19937 stream;
  if (const void* test = testing::UnitTest::GetInstance()->current_test_info(); test != owner) {
    owner = test;
    stream.seed();
  }
  Tensor tensor(dtype, shape);
  visit_dtype(dtype, [&]<typename T>(T) {
    for (T& element : tensor.values<T>()) {
      const double value = lowest + (highest - lowest) * static_cast<double>(stream()) * 0x1p-32;
      element = std::is_same_v<T, bool> ? static_cast<T>(value < (lowest + highest) / 2)
                                        : static_cast<T>(std::is_integral_v<T> ? std::floor(value) : value);
    }
  });
  return tensor;
}

ir::Graph generic_graph(const Tensors& inputs, const Recipe& recipe) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  ir::Values values;
  for (const Tensor& input : inputs) values.push_back(builder.input({input.dtype()}));
  builder.set_source("layer");
  ir::Values outputs = recipe(builder, values);
  ir::Graph graph = std::move(builder).finish(std::move(outputs));
  ir::verify(graph);
  return graph;
}

Tensors plainly(const Tensors& inputs, const Recipe& recipe) {
  return ir::interpret(passes::specialize(generic_graph(inputs, recipe), inputs), inputs);
}

std::vector<Tensors> quickly(const Tensors& inputs, const Recipe& recipe) {
  std::vector<Tensors> all;
  for (Run& run : run_everywhere(inputs, recipe)) all.push_back(std::move(run.outputs));
  return all;
}

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << text(actual.dtype(), actual.shape(), " should be ", expected.dtype(), expected.shape());
  }
  if (actual.dtype() != DType::kFloat32 && actual == expected) return testing::AssertionSuccess();
  double largest = 0;
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (std::isfinite(expected.number(i))) largest = std::max(largest, std::abs(expected.number(i)));
  }
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double is = actual.number(i);
    const double wanted = expected.number(i);
    if (is == wanted || (std::isnan(is) && std::isnan(wanted))) continue;
    // The kernels flush denormals, and the references do not.
    const double allowed = tolerance.relative * std::abs(wanted) + tolerance.absolute +
                           tolerance.of_largest * largest + 2 * std::numeric_limits<float>::min();
    if (actual.dtype() != DType::kFloat32 || !std::isfinite(wanted) || !(std::abs(is - wanted) <= allowed)) {
      return testing::AssertionFailure()
             << "element " << i << " of " << text(expected.shape()) << " is " << is << ", not " << wanted;
    }
  }
  return actual.dtype() == DType::kFloat32 ? testing::AssertionSuccess()
                                           : testing::AssertionFailure() << "low bits differ";
}

testing::AssertionResult agrees(const Tensors& inputs, const Recipe& recipe, const Tolerance& tolerance) {
  const Tensors expected = plainly(inputs, recipe);
  for (const Run& run : run_everywhere(inputs, recipe)) {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (auto result = near(run.outputs[i], expected[i], tolerance); !result)
        return result << ", in output " << i << " on " << run.device;
    }
  }
  return testing::AssertionSuccess();
}

std::string rejection(const Tensors& inputs, const Recipe& recipe) {
  std::string plain = message_of([&] { plainly(inputs, recipe); });
  const std::string quick = message_of([&] { quickly(inputs, recipe); });
  // A fused kernel goes by another name than its ops.
  EXPECT_EQ(plain.substr(plain.find(' ')), quick.substr(quick.find(' ')));
  return plain;
}

}  // namespace wootz::test
