// Times each kernel through the runtime, on all threads, and gives its share of the measured FMA peak.
// Only useful arithmetic counts: two flops for each term of a matrix product, else one for each op on an
// element.

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <random>

#include "base/text.h"
#include "cpu/backend.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"
#include "runtime/computation.h"

namespace wootz {
namespace {

using namespace ir;
using Tensors = std::vector<Tensor>;
using Recipe = std::function<Values(Builder&, const Values&)>;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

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

Tensor random(const Shape& shape, double lowest = -0.1, double highest = 0.1, DType dtype = DType::kFloat32) {
  static std::mt19937 stream;
  std::uniform_real_distribution<double> uniform(lowest, highest);
  Tensor tensor(dtype, shape);
  visit_dtype(dtype, [&]<typename T>(T) {
    for (T& element : tensor.values<T>()) element = static_cast<T>(uniform(stream));
  });
  return tensor;
}

// `peak_share` is of the mean time, and `best_share` of the least, which a noisy neighbour does not spoil.
void add(const std::string& name, double flops, const std::function<Tensors()>& make_inputs,
         const Recipe& recipe) {
  const auto run = [=](benchmark::State& state) {
    const Tensors inputs = make_inputs();
    Builder builder(Graph::Kind::kGeneric);
    Values values;
    for (const Tensor& input : inputs) values.push_back(builder.input({input.dtype()}));
    Values outputs = recipe(builder, values);
    runtime::Computation computation(name, std::move(builder).finish(std::move(outputs)));
    computation(inputs);
    double total = 0;
    double least = 1e9;
    while (state.KeepRunning()) {
      const double seconds = seconds_of([&] { computation(inputs); });
      total += seconds;
      least = std::min(least, seconds);
    }
    const double rate = flops * static_cast<double>(state.iterations()) / total;
    state.counters["gflops"] = rate / 1e9;
    state.counters["peak_share"] = rate / peak();
    state.counters["best_share"] = flops / least / peak();
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

void add_gemm(int64_t m, int64_t n, int64_t k, bool a = false, bool b = false) {
  add(
      text("gemm/", m, "x", n, "x", k, a ? "/transposed_a" : "", b ? "/transposed_b" : ""),
      2 * static_cast<double>(m * n * k),
      [=] {
        return Tensors{random(a ? Shape{k, m} : Shape{m, k}), random(b ? Shape{n, k} : Shape{k, n})};
      },
      [=](Builder& builder, const Values& in) {
        return builder.add_all(kMatmul, in, {{"transpose_a", a}, {"transpose_b", b}});
      });
}

// Forward and backward, with the packing of the weights.
void add_recurrent(const char* cell_name, int64_t batch, int64_t steps, int64_t inputs, int64_t units) {
  using namespace recurrent;
  const Cell cell = find_cell(cell_name).value();
  const int64_t columns = units * (cell == Cell::kSimple ? 1 : cell == Cell::kLstm ? 4 : 3);
  const auto make_inputs = [=] {
    const Shape state = {batch, units};
    const Tensor none = random({0});
    return Tensors{random({batch, steps, inputs}),
                   random({inputs, columns}),
                   random({units, columns}),
                   random({columns}),
                   cell == Cell::kGru ? random({columns}) : none,
                   random(state),
                   cell == Cell::kLstm ? random(state) : none,
                   Tensor(DType::kBool, {0}),
                   none,
                   none,
                   random(state),
                   none,
                   none};
  };
  add(text(cell_name, "/batch", batch, "/steps", steps, "/", inputs, "to", units),
      6 * static_cast<double>(batch * steps * (inputs + units) * columns), make_inputs,
      [=](Builder& builder, Values operands) {
        const Attributes attributes = RecurrentOptions{.cell = cell}.attributes();
        const Values forward =
            builder.add_all(kRecurrent, {operands.begin(), operands.begin() + kForwardOperands}, attributes);
        operands.insert(operands.begin() + kSavedReserve, forward[kReserve]);
        return builder.add_all(kRecurrentGradient, operands, attributes);
      });
}

// The convolution and its two gradients, of a square image with "same" padding. Only the taps inside it
// count.
void add_convolution(int64_t batch, int64_t side, int64_t inputs, int64_t outputs, int64_t taps,
                     int64_t stride = 1, bool depthwise = false) {
  const int64_t output_side = divide_up(side, stride);
  const int64_t padding = std::max<int64_t>((output_side - 1) * stride + taps - side, 0) / 2;
  int64_t inside = 0;
  for (int64_t first = -padding; first < side - padding; first += stride)
    inside += std::min(first + taps, side) - std::max<int64_t>(first, 0);
  const Shape input = {batch, side, side, inputs};
  const Shape filter = {taps, taps, inputs, outputs};
  const Shape output = {batch, output_side, output_side, depthwise ? inputs : outputs};
  const auto add_part = [&](const char* part, const Op& op, const Shape& first, const Shape& second,
                            const Shape& result) {
    add(
        text(depthwise ? "depthwise/" : "convolution/", batch, "x", side, "x", side, "/", inputs, "to",
             output[3], "/", taps, "x", taps, "/stride", stride, part),
        2 * static_cast<double>(batch * inside * inside * inputs * outputs),
        [=] {
          return Tensors{random(first), random(second)};
        },
        [=, &op](Builder& builder, Values operands) {
          if (op.static_operands > 0) operands.push_back(builder.indices(result));
          return builder.add_all(op, operands,
                                 ConvolutionOptions{{stride, stride}, {1, 1}, {}, depthwise}.attributes());
        });
  };
  add_part("", kConvolve, input, filter, output);
  add_part("/to_input", kConvolveToInput, output, filter, input);
  add_part("/to_filter", kConvolveToFilter, input, output, filter);
}

// As Keras spells it: (weights, first moment, second moment, gradient), in 12 ops.
Values adam(Builder& builder, const Values& in) {
  using enum Function;
  const auto op = [&](Function function, Value x, Value y) { return apply(builder, function, {x, y}); };
  const auto number = [&](double value) { return builder.scalar(DType::kFloat32, value); };
  const Value first = op(kAdd, in[1], op(kMultiply, op(kSubtract, in[3], in[1]), number(0.1)));
  const Value second =
      op(kAdd, in[2], op(kMultiply, op(kSubtract, op(kMultiply, in[3], in[3]), in[2]), number(0.001)));
  const Value spread = op(kAdd, apply(builder, kSqrt, {second}), number(1e-7));
  return {op(kSubtract, in[0], op(kDivide, op(kMultiply, first, number(0.01)), spread)), first, second};
}

// Batch norm and ReLU on (x, the result's gradient), forward and back, in 16 ops.
Values batch_norm(Builder& builder, const Values& in) {
  using enum Function;
  const auto op = [&](Function function, Value x, Value y) { return apply(builder, function, {x, y}); };
  const auto mean = [&](Value x) {
    return builder.add(kMean, {x, builder.index(0)}, {{"keep_dims", false}});
  };
  const Value zero = builder.scalar(DType::kFloat32, 0);
  const Value centred = op(kSubtract, in[0], mean(in[0]));
  const Value deviation = apply(builder, kSqrt, {mean(op(kMultiply, centred, centred))});
  const Value scale = op(kDivide, builder.scalar(DType::kFloat32, 1), deviation);
  const Value result = op(kMaximum, op(kMultiply, centred, scale), zero);
  const Value passed = op(kMultiply, in[1], cast(builder, op(kLess, zero, result), DType::kFloat32));
  const Value explained = op(kMultiply, mean(op(kMultiply, passed, centred)), op(kMultiply, scale, scale));
  return {result,
          op(kMultiply, op(kSubtract, op(kSubtract, passed, mean(passed)), op(kMultiply, centred, explained)),
             scale)};
}

void add_streaming_kernels() {
  constexpr int64_t kSide = 1000;
  constexpr double kCount = kSide * kSide;
  const auto matrix = [] { return Tensors{random({kSide, kSide})}; };
  const auto with = [](const Op& op, const Dims& last, const Attributes& attributes = {}) {
    return [=, &op](Builder& builder, Values operands) {
      operands.push_back(builder.indices(last));
      return builder.add_all(op, operands, attributes);
    };
  };
  for (const int64_t count : {100'000, 1'000'000}) {
    add(
        text("adam/", count), 12 * static_cast<double>(count),
        [=] {
          return Tensors{random({count}), random({count}), random({count}, 0, 1), random({count})};
        },
        adam);
  }
  for (const int64_t rows : {4096, 65536}) {
    add(
        text("batch_norm/", rows, "x96"), 16 * 96 * static_cast<double>(rows),
        [=] {
          return Tensors{random({rows, 96}), random({rows, 96})};
        },
        batch_norm);
  }
  add("tanh/1000000", kCount, matrix,
      [](Builder& builder, const Values& in) { return Values{apply(builder, Function::kTanh, in)}; });
  const Attributes summing = {{"function", Function::kAdd}, {"keep_dims", false}};
  add("sum/1000x1000/rows", kCount, matrix, with(kReduce, {0}, summing));
  add("sum/1000x1000/columns", kCount, matrix, with(kReduce, {1}, summing));
  add("transpose/1000x1000", kCount, matrix, with(kTranspose, {1, 0}));
  add(
      "cross_entropy/1000x1000", 6 * kCount,
      [] {
        return Tensors{random({kSide, kSide}), random({kSide}, 0, kSide, DType::kInt32)};
      },
      [](Builder& builder, const Values& in) { return builder.add_all(kCrossEntropy, in); });
  const auto ids = [] { return random({31250}, 0, 10000, DType::kInt32); };
  add(
      "gather/31250x32", kCount,
      [=] {
        return Tensors{random({10000, 32}), ids()};
      },
      with(kGather, {0}, {{"batch_dims", 0}}));
  add(
      "segment_sum/31250x32", kCount,
      [=] {
        return Tensors{random({31250, 32}), ids()};
      },
      with(kSegmentSum, {10000}));
  add(
      "uniform/1000000", kCount,
      [] {
        return Tensors{random({1}, 0, 9, DType::kUint64), random({2}, 0, 9, DType::kUint64)};
      },
      with(kRandomUniform, {kSide, kSide}));
}

void add_all() {
  benchmark::RegisterBenchmark("fma_peak",
                               [](benchmark::State& state) {
                                 while (state.KeepRunning()) burst();
                                 state.counters["gflops"] = peak() / 1e9;
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
  for (const int64_t side : {256, 1024, 2048}) add_gemm(side, side, side);
  add_gemm(2048, 2048, 2048, true, false);
  add_gemm(2048, 2048, 2048, false, true);
  // A wide dense layer on a small batch, its two gradients, and on one row.
  add_gemm(32, 2690, 300);
  add_gemm(32, 300, 2690, false, true);
  add_gemm(300, 2690, 32, true, false);
  add_gemm(1, 2690, 300);
  // A pointwise convolution between few and many channels, and its two gradients.
  add_gemm(1024, 576, 96);
  add_gemm(1024, 96, 576, false, true);
  add_gemm(96, 576, 1024, true, false);
  add_gemm(64, 256, 4096, true, false);

  add_recurrent("lstm", 32, 25, 16, 16);
  add_recurrent("lstm", 32, 60, 50, 50);
  add_recurrent("lstm", 32, 15, 100, 150);
  add_recurrent("lstm", 32, 50, 128, 512);
  add_recurrent("lstm", 1, 50, 64, 256);
  add_recurrent("lstm", 1024, 20, 10, 40);
  add_recurrent("gru", 32, 80, 32, 32);
  add_recurrent("gru", 64, 50, 128, 256);
  add_recurrent("gru_reset_before", 64, 50, 64, 128);
  add_recurrent("simple", 128, 500, 10, 32);
  add_convolution(32, 32, 3, 32, 3);
  add_convolution(64, 14, 32, 64, 3);
  add_convolution(8, 56, 64, 64, 3);
  add_convolution(8, 14, 256, 256, 3);
  add_convolution(8, 7, 512, 512, 3);
  add_convolution(2, 64, 32, 64, 4, 2);
  add_convolution(2, 16, 128, 256, 4, 2);
  add_convolution(16, 32, 24, 144, 1);
  add_convolution(16, 8, 384, 64, 1);
  add_convolution(16, 32, 144, 1, 3, 1, true);
  add_convolution(16, 8, 576, 1, 3, 1, true);
  add_convolution(16, 64, 96, 1, 3, 2, true);

  add_streaming_kernels();
}

}  // namespace
}  // namespace wootz

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  wootz::add_all();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
