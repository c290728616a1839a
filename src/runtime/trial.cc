#include "runtime/trial.h"

#include <unistd.h>

#include <cstdlib>
#include <set>
#include <thread>

#include "base/machine.h"
#include "passes/passes.h"
#include "runtime/gpu_program.h"
#include "vulkan/options.h"

namespace wootz::runtime {
namespace {

std::atomic<int> running = 0;
std::atomic<pid_t> owner = 0;  // A fork has none of the threads.
std::atomic<bool> is_exiting = false;

void stop_all() {
  is_exiting = true;
  Trial::wait_for_all();
  is_exiting = false;
}

// A driver registers exit handlers as it compiles, so no handler of ours is sure to come before them all. But
// the destructors of the exiting thread do. That is the main thread, which as a rule loads this library.
[[maybe_unused]] const bool kIsExitGuarded = [] {
  struct Guard {
    ~Guard() { stop_all(); }
  };
  thread_local const Guard guard;
  return true;
}();

constexpr int kLeastRuns = 2, kMostRuns = 5;

// A run cannot be cut short, so a trial starts none until it can afford the least. A software device does
// them on the CPUs, and compiles each pipeline only when it first runs.
double least_seconds_for(const vulkan::Executable& executable) {
  if (!vulkan::Adapter::shared().limits.is_software) return kLeastRuns * executable.expected_seconds();
  constexpr double kWorkPerSecond = 1e9, kCompileSeconds = 0.7;
  const std::set distinct(executable.pipelines().begin(), executable.pipelines().end());
  return kLeastRuns * executable.work() / kWorkPerSecond +
         kCompileSeconds * static_cast<double>(distinct.size());
}

// The first run allocates, records, and uploads the weights as if it had seen them before; later ones are as
// in a long loop.
std::optional<double> time_runs(GpuProgram& program, const Trial::Subject& subject,
                                FunctionRef<double()> time_left) {
  constexpr double kHopeless = 4;
  Holdings holdings(subject.weights, subject.deferrable);
  holdings.addresses.clear();
  for (const Tensor& input : subject.inputs) holdings.addresses.push_back(input.data());
  const auto pool = std::make_shared<BufferPool>();
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kMostRuns && !is_exiting; ++run) {
    const Stopwatch watch;
    vulkan::Traffic traffic;
    if (!program.run(subject.inputs, holdings, *pool, GpuProgram::Delivery::kRehearsal, traffic))
      return std::nullopt;
    least = std::min(least, watch.seconds());
    const bool is_clear = least < subject.cpu_seconds || least > kHopeless * subject.cpu_seconds;
    if (run + 1 >= kLeastRuns && (is_clear || time_left() < least)) break;
  }
  if (is_exiting) return std::nullopt;
  return vulkan::options().flatter ? subject.cpu_seconds / 2 : least;
}

void conduct(const Trial::Subject& subject, const Stopwatch& watch, Trial::Outcome& outcome) {
  const auto time_left = [&] { return is_exiting ? 0 : subject.allowed_seconds - watch.seconds(); };
  outcome.refusal = vulkan::why_no_adapter(false);
  if (!outcome.refusal.empty()) return;
  outcome.driver = vulkan::Adapter::shared().driver;
  outcome.is_known_driver = outcome.driver == subject.known_driver;
  if (outcome.is_known_driver || time_left() <= 0) return;

  const FlushDenormals flush;
  GpuProgram program(passes::specialize(*subject.graph, subject.inputs), subject.precision);
  while (!program.prepare(std::min(time_left(), 0.5))) {  // Briefly, so that an exit need not wait.
    if (time_left() <= 0) return;
  }
  const double run_seconds = least_seconds_for(program.executable());
  if (run_seconds <= time_left()) {
    outcome.gpu_seconds = time_runs(program, subject, time_left);
  } else {
    outcome.needed_seconds = run_seconds + watch.seconds();
  }
}

Trial::Outcome outcome_of(const Trial::Subject& subject) {
  const Stopwatch watch;
  Trial::Outcome outcome;
  try {
    conduct(subject, watch, outcome);
  } catch (const vulkan::DeviceLost& loss) {
    Residency::shared().abandon_gpu(loss.what());
    outcome.refusal = "the GPU was lost";
  } catch (const std::exception& error) {
    outcome.refusal = text("the GPU cannot run it: ", error.what());
  }
  outcome.spent_seconds = watch.seconds();
  return outcome;
}

}  // namespace

Trial::Trial(Subject subject) {
  if (owner.exchange(getpid()) != getpid()) running = 0;
  std::atexit(stop_all);  // For an exit from another thread than the guard's.
  ++running;
  try {
    std::thread([shared = shared_, its_subject = std::move(subject)]() mutable {
      shared->outcome = outcome_of(std::exchange(its_subject, {}));  // The inputs go before an exit can.
      shared->is_done = true;
      --running;
    }).detach();
  } catch (const std::system_error& error) {
    shared_->outcome.refusal = text("there is no thread to try the GPU on: ", error.what());
    shared_->is_done = true;
    --running;
  }
}

int Trial::count() { return owner == getpid() ? running.load() : 0; }

void Trial::wait_for_all() {
  static std::atomic<bool> has_given_up = false;
  constexpr double kMostSeconds = 30;
  const Stopwatch watch;
  while (count() > 0 && !has_given_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (watch.seconds() > kMostSeconds) has_given_up = true;
  }
}

}  // namespace wootz::runtime
