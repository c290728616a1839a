// Prices a European call by Monte Carlo, on the CPU and the GPU at once, and compares with Black-Scholes.
//
//   price_options [RUNS]
//
// Each device takes another run of paths as soon as it is free, so the faster one does more of them.

#include <chrono>
#include <cmath>
#include <cstdio>
#include <thread>
#include <wootz/wootz.hpp>

namespace {

constexpr int64_t kPathsInRun = 1 << 18;
constexpr float kSpot = 100, kStrike = 105, kRate = 0.05F, kVolatility = 0.2F, kYears = 1.5F;

double black_scholes() {
  const auto normal = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
  const double spread = kVolatility * std::sqrt(kYears);
  const double upper = (std::log(kSpot / kStrike) + kRate * kYears) / spread + spread / 2;
  return kSpot * normal(upper) - kStrike * std::exp(-kRate * kYears) * normal(upper - spread);
}

// From the contract to the mean of the discounted payoffs, and of their squares. Each run has new paths.
wootz::Model build_pricer(wootz_device device, uint64_t seed) {
  const wootz::Graph graph(seed);
  const wootz::Value spot = graph.input("spot", {}), strike = graph.input("strike", {}),
                     rate = graph.input("rate", {}), volatility = graph.input("volatility", {}),
                     years = graph.input("years", {});

  const wootz::Value shocks = random(WOOTZ_NORMAL, broadcast(spot, {kPathsInRun}));
  const wootz::Value growth =
      (rate - volatility * volatility / 2) * years + volatility * sqrt(years) * shocks;
  const wootz::Value payoffs = exp(-rate * years) * maximum(spot * exp(growth) - strike, 0);
  return {{spot, strike, rate, volatility, years}, {mean(payoffs), mean(payoffs * payoffs)}, device};
}

struct Worker {
  std::string name;
  wootz::Model pricer;
  std::optional<wootz::Future> run{};
  int runs = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const int runs = argc > 1 ? std::stoi(argv[1]) : 256;
  if (runs < 1) throw std::invalid_argument("RUNS must be at least 1");
  wootz::Tensors contract;
  for (const float term : {kSpot, kStrike, kRate, kVolatility, kYears}) contract.push_back({{}, {term}});

  // With one seed, both would draw the same paths.
  std::vector<Worker> workers;
  workers.push_back({"CPU", build_pricer(WOOTZ_CPU, 1)});
  if (const auto gpu = wootz::gpu_name()) workers.push_back({"GPU, " + *gpu, build_pricer(WOOTZ_GPU, 2)});

  double price = 0, square = 0;
  for (int started = 0, ended = 0; ended < runs;) {
    for (Worker& worker : workers) {
      if (worker.run && worker.run->is_ready()) {
        const wootz::Tensors means = worker.run->wait();
        price += static_cast<double>(means[0].item()) / runs;
        square += static_cast<double>(means[1].item()) / runs;
        worker.run.reset();
        ++worker.runs;
        ++ended;
      }
      if (!worker.run && started < runs) {
        worker.run = worker.pricer.predict_async(contract);
        ++started;
      }
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  for (const Worker& worker : workers) std::printf("%s: %d runs\n", worker.name.c_str(), worker.runs);
  const double error = std::sqrt((square - price * price) / runs / kPathsInRun);
  std::printf("Monte Carlo: %.5f\nstandard error: %.5f\nBlack-Scholes: %.5f\n", price, error,
              black_scholes());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
