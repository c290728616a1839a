// Times each kernel on the CPU, through the runtime and on all threads, and gives its share of the measured
// FMA peak.

#include <benchmark/benchmark.h>

#include "cases.h"
#include "cpu/backend.h"
#include "runtime/computation.h"

namespace wootz::bench {
namespace {

// The flops a second of one burst of multiply-adds on every thread.
double burst() {
  constexpr int64_t kRounds = 5'000'000;
  const cpu::Backend backend;
  const Team team(backend.pool());
  std::atomic<int64_t> flops = 0;
  const double seconds = seconds_of([&] {
    team.for_each(backend.pool().size(),
                  [&](int64_t, int) { flops += static_cast<int64_t>(backend.routines().burn(kRounds)); });
  });
  return static_cast<double>(flops) / seconds;
}

double peak() {
  static const double best = [] {
    double fastest = 0;
    for (int i = 0; i < 50; ++i) fastest = std::max(fastest, burst());
    return fastest;
  }();
  return best;
}

// `peak_share` is of the mean time, and `best_share` of the least, which a noisy neighbour does not spoil.
void add(const Case& kernel) {
  const auto run = [=](benchmark::State& state) {
    const Tensors inputs = kernel.make_inputs();
    runtime::Computation computation(kernel.name, kernel.graph_for(inputs), {},
                                     {.device = settings::Device::kCpu});
    computation(inputs);
    double total = 0;
    double least = 1e9;
    while (state.KeepRunning()) {
      const double seconds = seconds_of([&] { computation(inputs); });
      total += seconds;
      least = std::min(least, seconds);
    }
    const double rate = kernel.flops * static_cast<double>(state.iterations()) / total;
    state.counters["gflops"] = rate / 1e9;
    state.counters["peak_share"] = rate / peak();
    state.counters["best_share"] = kernel.flops / least / peak();
  };
  benchmark::RegisterBenchmark(kernel.name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

void add_all() {
  benchmark::RegisterBenchmark("fma_peak",
                               [](benchmark::State& state) {
                                 while (state.KeepRunning()) burst();
                                 state.counters["gflops"] = peak() / 1e9;
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
  for (const Case& kernel : all_cases()) add(kernel);
}

}  // namespace
}  // namespace wootz::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  wootz::bench::add_all();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
