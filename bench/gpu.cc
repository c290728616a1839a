// Checks each kernel on the GPU against the CPU and times both; then replays train steps that the plugin
// dumped. It needs no TensorFlow, Python, network or data: see README.md.

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "cases.h"
#include "passes/passes.h"
#include "runtime/gpu.h"
#include "tensorflow/replay.h"
#include "vulkan/executable.h"

namespace wootz::bench {
namespace {

using tensorflow::Replay;

constexpr const char* kUsage = "usage: wootz_gpu [--steps FOLDER] [--seconds S] [PART_OF_A_NAME ...]";

// Of a result's largest magnitude. The two devices add up in different orders, and some sums have 10^5 terms.
constexpr double kTolerance = 1e-4;

struct Options {
  std::set<std::filesystem::path> steps;
  double seconds = 0.5;  // For each timing.
  std::vector<std::string> names;

  static Options parse(std::span<char*> arguments) {
    Options options;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string word = arguments[i];
      if (!word.starts_with('-')) {
        options.names.push_back(word);
        continue;
      }
      require((word == "--steps" || word == "--seconds") && ++i < arguments.size(), kUsage);
      if (word == "--seconds") {
        char* end = nullptr;
        options.seconds = std::strtod(arguments[i], &end);
        require(end != arguments[i] && *end == '\0' && std::isfinite(options.seconds), kUsage);
        continue;
      }
      for (const auto& entry : std::filesystem::directory_iterator(arguments[i])) {
        if (entry.path().extension() == ".pb") options.steps.insert(entry.path());
      }
      require(!options.steps.empty(), "there are no dumps in ", arguments[i], ": make_dumps.py writes them");
    }
    return options;
  }

  bool selects(const std::string& name) const {
    return names.empty() || std::ranges::any_of(names, [&](const std::string& part) {
             return name.find(part) != std::string::npos;
           });
  }
};

// The median of as many runs as fill `seconds`.
double milliseconds_of(const std::function<void()>& work, double seconds) {
  std::vector<double> times;
  for (const Stopwatch watch; times.empty() || watch.seconds() < seconds;) times.push_back(seconds_of(work));
  std::ranges::sort(times);
  return 1e3 * times[times.size() / 2];
}

// The largest difference, as a share of the largest magnitude. It is infinite if integers differ, or for NaN.
double error_of(const Tensor& actual, const Tensor& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual == expected) return 0;
  if (expected.dtype() != DType::kFloat32) return kInfinity;
  float largest = 0;
  float error = 0;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const float difference = std::abs(actual.data<float>()[i] - expected.data<float>()[i]);
    if (std::isnan(difference)) return kInfinity;
    error = std::max(error, difference);
    largest = std::max(largest, std::abs(expected.data<float>()[i]));
  }
  return error == 0 ? 0 : error / largest;
}

// A graph whose inputs and results stay on the GPU, so that a run is one submit and no copy.
class Resident {
 public:
  Resident(const ir::Graph& generic, const Tensors& inputs)
      : graph_(passes::optimize(
            passes::specialize(generic, inputs), [](const char*, const ir::Graph&) {}, 0)),
        memory_(passes::plan_memory(graph_)),
        executable_(device_, vulkan::make_plan(graph_, memory_, device_.limits())) {
    using Kind = vulkan::Block::Kind;
    const vulkan::Plan& plan = executable_.plan();
    call_.results = device_.pool.take(Kind::kTensors, plan.result_bytes);
    call_.workspace = device_.pool.take(Kind::kWorkspace, plan.workspace_bytes);
    for (const Tensor& input : inputs)
      call_.inputs.push_back({device_.pool.take(Kind::kTensors, input.bytes())});

    vulkan::Executable::Call first = call_;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].bytes() > 0)
        first.uploads.push_back({inputs[i].data(), call_.inputs[i], inputs[i].bytes()});
    }
    Tensors results;
    for (size_t i = 0; i < memory_.results.size(); ++i) {
      const Tensor& result =
          results.emplace_back(graph_.dtype(memory_.results[i]), graph_.shape(memory_.results[i]));
      if (result.bytes() > 0)
        first.downloads.push_back({result.data(), {call_.results, plan.results[i].offset}, result.bytes()});
    }
    require(executable_.run(std::move(first), traffic_), "a shader refused its data");
    outputs_ = memory_.outputs_of(graph_, inputs, results);
  }

  void run() { executable_.run(call_, traffic_); }
  const Tensors& outputs() const { return outputs_; }
  size_t dispatches() const { return executable_.plan().dispatches.size(); }

 private:
  vulkan::Device& device_ = vulkan::Device::shared();
  ir::Graph graph_;
  ir::MemoryPlan memory_;
  vulkan::Executable executable_;
  vulkan::Executable::Call call_;
  vulkan::Traffic traffic_;
  Tensors outputs_;
};

bool check_kernel(const Case& kernel, double seconds) {
  const Tensors inputs = kernel.make_inputs();
  runtime::Computation cpu(kernel.name, kernel.graph_for(inputs), {}, {.device = settings::Device::kCpu});
  const Tensors expected = cpu(inputs);
  Resident gpu(cpu.graph(), inputs);
  double error = 0;
  for (size_t i = 0; i < expected.size(); ++i)
    error = std::max(error, error_of(gpu.outputs()[i], expected[i]));
  if (seconds <= 0) {
    std::printf("%43zu %10.1e ", gpu.dispatches(), error);
    return error <= kTolerance;
  }
  const double gpu_ms = milliseconds_of([&] { gpu.run(); }, seconds);
  const double cpu_ms = milliseconds_of([&] { cpu(inputs); }, seconds);
  std::printf("%10.3f %10.3f %10.1f %10zu %10.1e ", gpu_ms, cpu_ms, kernel.flops / gpu_ms / 1e6,
              gpu.dispatches(), error);
  return error <= kTolerance;
}

// The runtime holds a first run to the CPU's, and leaves the GPU if they differ.
bool check_step(const std::filesystem::path& file) {
  const Replay gpu(tensorflow::Dump::read(file), settings::Device::kGpu, 1);
  return gpu.gpu_tally() != nullptr;
}

bool time_step(const std::filesystem::path& file, double seconds) {
  if (seconds <= 0) return check_step(file);
  const tensorflow::Dump dump = tensorflow::Dump::read(file);
  Replay cpu(dump, settings::Device::kCpu);
  const double cpu_ms = milliseconds_of([&] { cpu.step(); }, seconds);

  runtime::gpu::defer_outputs();
  Replay gpu(dump, settings::Device::kGpu);
  const runtime::report::Tally* tally = gpu.gpu_tally();
  require(tally != nullptr, "it did not run on the GPU");
  const auto count = [&] {
    return Dims{gpu.steps(),    tally->calls,        tally->dispatches,
                tally->submits, tally->bytes_to_gpu, tally->bytes_from_gpu};
  };
  const Dims before = count();
  const double gpu_ms = milliseconds_of([&] { gpu.step(); }, seconds);
  Dims totals = count();
  std::ranges::transform(totals, before, totals.begin(), std::minus{});
  runtime::gpu::flush();

  // The runtime leaves the GPU if its results differ from the CPU's.
  require(totals[1] == totals[0], "it went back to the CPU");
  std::printf("%10.3f %10.3f ", gpu_ms, cpu_ms);
  for (const int64_t total : totals.slice(2, totals.rank()))
    std::printf("%10.10g ",
                std::round(10 * static_cast<double>(total) / static_cast<double>(totals[0])) / 10);
  return true;
}

// Prints rows that end in a verdict.
class Table {
 public:
  explicit Table(const Options& options) : options_(options) {}

  void begin(const char* title, std::initializer_list<const char*> columns) { heading_ = {title, columns}; }

  void add(const std::string& name, const std::function<bool()>& print_figures) {
    if (!options_.selects(name)) return;
    if (const auto [title, columns] = std::exchange(heading_, {}); title != nullptr) {
      std::printf("\n%-56s ", title);
      for (const char* column : columns) std::printf("%10s ", column);
      std::puts("");
    }
    std::printf("%-56s ", name.c_str());
    std::fflush(stdout);  // If the driver ends the process, this names the culprit.
    std::string verdict;
    try {
      verdict = print_figures() ? "ok" : "WRONG";
    } catch (const Error& error) {
      verdict = text("FAILED: ", error.what());
    }
    std::puts(verdict.c_str());
    ++rows_;
    failures_ += verdict == "ok" ? 0 : 1;
  }

  int rows() const { return rows_; }
  int failures() const { return failures_; }

 private:
  const Options& options_;
  std::pair<const char*, std::vector<const char*>> heading_;  // Until the first row under it.
  int rows_ = 0, failures_ = 0;
};

int run(const Options& options) {
  const vulkan::Adapter& adapter = vulkan::Device::shared().connection.adapter();
  std::printf("%s%s\n", adapter.name.c_str(),
              adapter.limits.is_software ? ": a software device, whose times say nothing of a GPU's" : "");
  Table table(options);
  table.begin("kernel", {"GPU ms", "CPU ms", "GFLOP/s", "dispatches", "error"});
  for (const Case& kernel : all_cases())
    table.add(kernel.name, [&] { return check_kernel(kernel, options.seconds); });
  table.begin("step", {"GPU ms", "CPU ms", "dispatches", "submits", "bytes in", "bytes out"});
  for (const std::filesystem::path& file : options.steps)
    table.add(file.stem().string(), [&] { return time_step(file, options.seconds); });
  require(table.rows() > 0, "no kernel or step has such a name");
  return table.failures() > 0 ? 1 : 0;
}

}  // namespace
}  // namespace wootz::bench

int main(int argc, char** argv) {
  try {
    return wootz::bench::run(wootz::bench::Options::parse({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
