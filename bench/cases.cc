#include "cases.h"

#include <random>

#include "base/text.h"
#include "ir/ops/convolution.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"
#include "ir/ops/pooling.h"
#include "ir/ops/random.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/softmax.h"

namespace wootz::bench {
namespace {

using namespace ir;
using Cases = std::vector<Case>;

Tensor random(const Shape& shape, double lowest = -0.1, double highest = 0.1, DType dtype = DType::kFloat32) {
  static std::mt19937 stream;
  std::uniform_real_distribution<double> uniform(lowest, highest);
  Tensor tensor(dtype, shape);
  visit_dtype(dtype, [&]<typename T>(T) {
    for (T& element : tensor.values<T>()) element = static_cast<T>(uniform(stream));
  });
  return tensor;
}

void add(Cases& cases, std::string name, double flops, std::function<Tensors()> make_inputs, Recipe recipe) {
  cases.push_back({std::move(name), flops, std::move(make_inputs), std::move(recipe)});
}

// The op on the inputs and a vector of integers.
Recipe with(const Op& op, const Dims& last, const Attributes& attributes = {}) {
  return [=, &op](Builder& builder, Values operands) {
    operands.push_back(builder.indices(last));
    return builder.add_all(op, operands, attributes);
  };
}

void add_gemm(Cases& cases, int64_t m, int64_t n, int64_t k, bool a = false, bool b = false) {
  add(
      cases, text("gemm/", m, "x", n, "x", k, a ? "/transposed_a" : "", b ? "/transposed_b" : ""),
      2 * static_cast<double>(m * n * k),
      [=] {
        return Tensors{random(a ? Shape{k, m} : Shape{m, k}), random(b ? Shape{n, k} : Shape{k, n})};
      },
      [=](Builder& builder, const Values& in) {
        return builder.add_all(kMatmul, in, {{"transpose_a", a}, {"transpose_b", b}});
      });
}

// Forward and backward, with the packing of the weights.
void add_recurrent(Cases& cases, const char* cell_name, int64_t batch, int64_t steps, int64_t inputs,
                   int64_t units) {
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
  add(cases, text(cell_name, "/batch", batch, "/steps", steps, "/", inputs, "to", units),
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
void add_convolution(Cases& cases, int64_t batch, int64_t side, int64_t inputs, int64_t outputs, int64_t taps,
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
        cases,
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

void add_streaming_kernels(Cases& cases) {
  constexpr int64_t kSide = 1000;
  constexpr double kCount = kSide * kSide;
  const auto matrix = [] { return Tensors{random({kSide, kSide})}; };
  for (const int64_t count : {100'000, 1'000'000}) {
    add(
        cases, text("adam/", count), 12 * static_cast<double>(count),
        [=] {
          return Tensors{random({count}), random({count}), random({count}, 0, 1), random({count})};
        },
        adam);
  }
  for (const int64_t rows : {4096, 65536}) {
    add(
        cases, text("batch_norm/", rows, "x96"), 16 * 96 * static_cast<double>(rows),
        [=] {
          // None lies near the mean, where rounding would decide the ReLU.
          const Tensor x = random({rows, 96});
          for (float& value : x.values<float>()) value += std::copysign(0.02F, value);
          return Tensors{x, random({rows, 96})};
        },
        batch_norm);
  }
  add(cases, "tanh/1000000", kCount, matrix,
      [](Builder& builder, const Values& in) { return Values{apply(builder, Function::kTanh, in)}; });
  const Attributes summing = {{"function", Function::kAdd}, {"keep_dims", false}};
  add(cases, "sum/1000x1000/rows", kCount, matrix, with(kReduce, {0}, summing));
  add(cases, "sum/1000x1000/columns", kCount, matrix, with(kReduce, {1}, summing));
  add(cases, "transpose/1000x1000", kCount, matrix, with(kTranspose, {1, 0}));
  add(
      cases, "cross_entropy/1000x1000", 6 * kCount,
      [] {
        return Tensors{random({kSide, kSide}), random({kSide}, 0, kSide, DType::kInt32)};
      },
      [](Builder& builder, const Values& in) { return builder.add_all(kCrossEntropy, in); });
  const auto ids = [] { return random({31250}, 0, 10000, DType::kInt32); };
  add(
      cases, "gather/31250x32", kCount,
      [=] {
        return Tensors{random({10000, 32}), ids()};
      },
      with(kGather, {0}, {{"batch_dims", 0}}));
  add(
      cases, "segment_sum/31250x32", kCount,
      [=] {
        return Tensors{random({31250, 32}), ids()};
      },
      with(kSegmentSum, {10000}));
  add(
      cases, "uniform/1000000", kCount,
      [] {
        return Tensors{random({1}, 0, 9, DType::kUint64), random({2}, 0, 9, DType::kUint64)};
      },
      with(kRandomUniform, {kSide, kSide}));
}

// (queries, keys, values)
Values attention(Builder& builder, const Values& in) {
  const Value scores = builder.add(kMatmul, {in[0], in[1]}, {{"transpose_a", false}, {"transpose_b", true}});
  const Value weights = builder.add(kSoftmax, {scores}, {{"log", false}});
  return builder.add_all(kMatmul, {weights, in[2]}, {{"transpose_a", false}, {"transpose_b", false}});
}

void add_row_kernels(Cases& cases) {
  constexpr double kCount = 1e6;
  const auto softmax = [](Builder& builder, const Values& in) {
    return builder.add_all(kSoftmax, in, {{"log", false}});
  };
  for (const int64_t classes : {10, 1000, 100'000}) {
    const Shape shape = {1'000'000 / classes, classes};
    const std::string size = text(shape[0], "x", classes);
    const auto matrix = [=] { return Tensors{random(shape)}; };
    add(cases, "softmax/" + size, 5 * kCount, matrix, softmax);
    add(cases, "argmax/" + size, kCount, matrix,
        with(kArgExtreme, {1}, {{"function", Function::kMaximum}, {"dtype", DType::kInt64}}));
    add(cases, "top_5/" + size, kCount, matrix, with(kTopK, {5}));
    add(cases, "cumsum/" + size, kCount, matrix,
        with(kScan, {1}, {{"function", Function::kAdd}, {"exclusive", false}, {"reverse", false}}));
  }
  add(
      cases, "attention/128x256x32", 4.0 * 128 * 256 * 256 * 32,
      [] {
        const Shape heads = {128, 256, 32};
        return Tensors{random(heads, -1, 1), random(heads, -1, 1), random(heads)};
      },
      attention);
}

void add_image_kernels(Cases& cases) {
  constexpr double kCount = 32 * 32 * 32 * 32;
  const auto images = [] { return Tensors{random({32, 32, 32, 32})}; };
  add(cases, "max_pool/32x32x32x32", 2 * kCount, images, [](Builder& builder, const Values& in) {
    const Attributes windows = {
        {"pooling", Pooling::kMaximum}, {"sizes", Dims{2, 2}}, {"strides", Dims{2, 2}}, {"paddings", Dims{}}};
    const Value pooled = builder.add(kPool, in, windows);
    return Values{pooled, builder.add(kMaxPoolGradient, {in[0], pooled}, windows)};
  });
  add(cases, "resize/32x32x32x32/to64", 36 * kCount, images,
      with(kResize, {64, 64},
           {{"interpolation", Interpolation::kBilinear}, {"alignment", Alignment::kCentres}}));
}

}  // namespace

Graph Case::graph_for(const Tensors& inputs) const {
  Builder builder(Graph::Kind::kGeneric);
  Values values;
  for (const Tensor& input : inputs) values.push_back(builder.input({input.dtype()}));
  Values outputs = recipe(builder, values);
  return std::move(builder).finish(std::move(outputs));
}

std::vector<Case> all_cases() {
  Cases cases;
  for (const int64_t side : {256, 1024, 2048, 4096}) add_gemm(cases, side, side, side);
  add_gemm(cases, 2048, 2048, 2048, true, false);
  add_gemm(cases, 2048, 2048, 2048, false, true);
  // A wide dense layer on a small batch, its two gradients, and on one row.
  add_gemm(cases, 32, 2690, 300);
  add_gemm(cases, 32, 300, 2690, false, true);
  add_gemm(cases, 300, 2690, 32, true, false);
  add_gemm(cases, 1, 2690, 300);
  // A pointwise convolution between few and many channels, and its two gradients.
  add_gemm(cases, 1024, 576, 96);
  add_gemm(cases, 1024, 96, 576, false, true);
  add_gemm(cases, 96, 576, 1024, true, false);
  add_gemm(cases, 64, 256, 4096, true, false);

  add_recurrent(cases, "lstm", 32, 25, 16, 16);
  add_recurrent(cases, "lstm", 32, 60, 50, 50);
  add_recurrent(cases, "lstm", 32, 15, 100, 150);
  add_recurrent(cases, "lstm", 32, 50, 128, 512);
  add_recurrent(cases, "lstm", 256, 10, 256, 1024);
  add_recurrent(cases, "lstm", 1, 50, 64, 256);
  add_recurrent(cases, "lstm", 1024, 20, 10, 40);
  add_recurrent(cases, "gru", 32, 80, 32, 32);
  add_recurrent(cases, "gru", 64, 50, 128, 256);
  add_recurrent(cases, "gru_reset_before", 64, 50, 64, 128);
  add_recurrent(cases, "simple", 128, 500, 10, 32);
  add_convolution(cases, 32, 32, 3, 32, 3);
  add_convolution(cases, 64, 14, 32, 64, 3);
  add_convolution(cases, 8, 56, 64, 64, 3);
  add_convolution(cases, 8, 14, 256, 256, 3);
  add_convolution(cases, 8, 7, 512, 512, 3);
  add_convolution(cases, 2, 64, 32, 64, 4, 2);
  add_convolution(cases, 2, 32, 64, 128, 4, 2);
  add_convolution(cases, 2, 16, 128, 256, 4, 2);
  add_convolution(cases, 32, 16, 128, 256, 4, 2);
  add_convolution(cases, 16, 32, 24, 144, 1);
  add_convolution(cases, 16, 8, 384, 64, 1);
  add_convolution(cases, 16, 32, 144, 1, 3, 1, true);
  add_convolution(cases, 16, 8, 576, 1, 3, 1, true);
  add_convolution(cases, 16, 64, 96, 1, 3, 2, true);

  add_streaming_kernels(cases);
  add_row_kernels(cases);
  add_image_kernels(cases);
  return cases;
}

}  // namespace wootz::bench
