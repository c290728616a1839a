// Workloads of bench/workloads on the C++ API, for native.py. Each prints a line as `measure` of common.py
// does.
//
//   wootz_native price_lstm | mnist_cnn     trains on the data in WOOTZ_TEST_DATA
//   wootz_native save | load FILE           saves price_lstm; times loading it and getting a first answer

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "../examples/mnist.hpp"
#include "wootz/wootz.hpp"

namespace {

using wootz::Model;
using wootz::Tensor;
using wootz::Value;

constexpr int64_t kWindow = 60;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<double>(usage.ru_maxrss) / (1 << 20);
#else
  return static_cast<double>(usage.ru_maxrss) / (1 << 10);
#endif
}

void print(double seconds, double warm_up_seconds, const std::vector<double>& losses) {
  std::printf(R"({"ms": %g, "warm_up_s": %g, "peak_mb": %g, "losses": [)", seconds * 1e3, warm_up_seconds,
              peak_megabytes());
  for (size_t i = 0; i < losses.size(); ++i) std::printf("%s%g", i > 0 ? ", " : "", losses[i]);
  std::puts("]}");
}

// Four epochs. The first carries the compiling, and the step time is the best of the others.
void measure(Model model, const std::vector<wootz::Tensors>& batches) {
  const auto steps = static_cast<double>(batches.size());
  std::vector<double> seconds, losses;
  for (int epoch = 0; epoch < 4; ++epoch) {
    const double start = seconds_now();
    double total = 0;
    for (const wootz::Tensors& batch : batches) total += model.train(batch);
    seconds.push_back(seconds_now() - start);
    losses.push_back(total / steps);
  }
  const double best = *std::min_element(seconds.begin() + 1, seconds.end());
  print(best / steps, seconds[0] - best, losses);
}

std::string data_folder() {
  const char* folder = std::getenv("WOOTZ_TEST_DATA");
  if (folder == nullptr) throw std::runtime_error("WOOTZ_TEST_DATA must name the data folder");
  return folder;
}

Model price_lstm() {
  const wootz::Graph graph(1);
  const Value closes = graph.input("closes", {WOOTZ_ANY, kWindow, 1}),
              next = graph.input("next", {WOOTZ_ANY, 1});
  const Value lower = dropout(lstm(closes, 50, {.sequences = true}), 0.2);
  const Value forecast = dense(dropout(lstm(lower, 50), 0.2), 1);
  Model model({closes}, {forecast});
  model.compile({closes, next}, loss(WOOTZ_SQUARED_ERROR, forecast, next), wootz::adam());
  return model;
}

// Scaled to go from 0 to 1.
std::vector<float> read_closes() {
  std::ifstream file(data_folder() + "/stocks/sp500-2000.csv");
  std::vector<float> closes;
  int column = -1;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string field;
    for (int i = 0; std::getline(fields, field, ','); ++i) {
      if (i == column) closes.push_back(std::stof(field));
      if (field == "close") column = i;
    }
  }
  if (closes.empty()) throw std::runtime_error("stocks/sp500-2000.csv has no closes");
  const auto [low, high] = std::ranges::minmax(closes);
  for (float& close : closes) close = (close - low) / (high - low);
  return closes;
}

// The last 3,200 windows.
std::vector<wootz::Tensors> price_batches() {
  constexpr int64_t kBatch = 32, kSteps = 100;
  const std::vector<float> closes = read_closes();
  if (closes.size() < kBatch * kSteps + kWindow) throw std::runtime_error("there are too few closes");
  std::vector<wootz::Tensors> batches(kSteps);
  auto window = closes.end() - kWindow - kBatch * kSteps;
  for (wootz::Tensors& batch : batches) {
    batch = {Tensor::zeros({kBatch, kWindow, 1}), Tensor::zeros({kBatch, 1})};
    for (int64_t row = 0; row < kBatch; ++row, ++window) {
      std::copy_n(window, kWindow, batch[0].data() + row * kWindow);
      batch[1].data()[row] = window[kWindow];
    }
  }
  return batches;
}

Model mnist_cnn() {
  const wootz::Graph graph(1);
  const Value images = graph.input("images", {WOOTZ_ANY, mnist::kSide, mnist::kSide, 1});
  const Value labels = graph.input("labels", {WOOTZ_ANY}, WOOTZ_INT32);
  const Value x = pool(WOOTZ_MAX, conv(pool(WOOTZ_MAX, conv(images, 32, 3, WOOTZ_RELU)), 64, 3, WOOTZ_RELU));
  const Value logits = dense(dropout(flatten(x), 0.5), mnist::kClasses);
  Model model({images}, {softmax(logits)});
  model.compile({images, labels}, loss(WOOTZ_CROSS_ENTROPY, logits, labels), wootz::adam());
  return model;
}

// The first 7,680 images.
std::vector<wootz::Tensors> mnist_batches() {
  constexpr int64_t kBatch = 128, kSteps = 60;
  const mnist::Digits digits = mnist::read(data_folder() + "/mnist", "train");
  if (digits.count() < kBatch * kSteps) throw std::runtime_error("there are too few digits");
  std::vector<wootz::Tensors> batches(kSteps);
  int64_t index = 0;
  for (wootz::Tensors& batch : batches) {
    batch = {Tensor::zeros({kBatch, mnist::kSide, mnist::kSide, 1}), Tensor::zeros({kBatch}, WOOTZ_INT32)};
    for (int64_t row = 0; row < kBatch; ++row, ++index) {
      digits.copy_image(index, batch[0].data() + row * mnist::kPixels);
      batch[1].data<int32_t>()[row] = digits.labels[index];
    }
  }
  return batches;
}

void measure_first_answer(const std::string& path) {
  const double start = seconds_now();
  const Model model = Model::load(path);
  const float answer = model.predict({Tensor({1, kWindow, 1}, std::vector<float>(kWindow, 0.5F))})[0].item();
  print(seconds_now() - start, 0, {answer});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string job = argc > 1 ? argv[1] : "";
  if (job == "price_lstm") {
    measure(price_lstm(), price_batches());
  } else if (job == "mnist_cnn") {
    measure(mnist_cnn(), mnist_batches());
  } else if (job == "save" && argc == 3) {
    price_lstm().save(argv[2]);
  } else if (job == "load" && argc == 3) {
    measure_first_answer(argv[2]);
  } else {
    throw std::invalid_argument("usage: wootz_native (price_lstm | mnist_cnn | save FILE | load FILE)");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
