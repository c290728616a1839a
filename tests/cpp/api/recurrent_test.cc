// The recurrent layer on the caller's own buffers.

#include <cmath>
#include <numeric>

#include "api/support.h"

namespace wootz::test {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::Pointwise;

constexpr int64_t kBatch = 2, kSteps = 4, kInputs = 3, kUnits = 5;

WOOTZ_ON_BOTH_DEVICES(DirectRecurrent);

RecurrentOperands operands_of(wootz_cell cell, unsigned seed = 0) {
  const int64_t columns = kUnits * (cell == WOOTZ_LSTM ? 4 : cell == WOOTZ_GRU ? 3 : 1);
  return {numbers({kBatch, kSteps, kInputs}, seed + 1),
          numbers({kInputs, columns}, seed + 2),
          numbers({kUnits, columns}, seed + 3),
          numbers(cell == WOOTZ_GRU ? Dims{2, columns} : Dims{columns}, seed + 4),
          numbers({kBatch, kUnits}, seed + 5),
          cell == WOOTZ_LSTM ? numbers({kBatch, kUnits}, seed + 6) : Tensor()};
}

RecurrentResults results_of(wootz_cell cell) {
  return {numbers({kBatch, kSteps, kUnits}, 7), numbers({kBatch, kUnits}, 8),
          cell == WOOTZ_LSTM ? numbers({kBatch, kUnits}, 9) : Tensor()};
}

wootz_recurrent_options sequences_of(wootz_cell cell, wootz_direction direction = WOOTZ_FORWARD) {
  wootz_recurrent_options options = wootz_recurrent_defaults(cell, kUnits);
  options.direction = direction;
  options.sequences = true;
  return options;
}

Tensor gaps() { return {{kBatch, kSteps}, std::vector{true, false, true, true, true, true, true, false}}; }

// The textbook's LSTM, for one row of the batch and one step.
void lstm_step(const RecurrentOperands& in, const float* x, float* h, float* c) {
  const auto gate = [&, before = std::vector(h, h + kUnits)](int64_t number, int64_t unit) {
    const int64_t column = number * kUnits + unit;
    float sum = in.bias.data()[column];
    for (int64_t i = 0; i < kInputs; ++i) sum += x[i] * in.kernel.data()[i * 4 * kUnits + column];
    for (int64_t i = 0; i < kUnits; ++i)
      sum += before[i] * in.recurrent_kernel.data()[i * 4 * kUnits + column];
    return number == 2 ? std::tanh(sum) : 1 / (1 + std::exp(-sum));
  };
  for (int64_t unit = 0; unit < kUnits; ++unit) {
    c[unit] = gate(1, unit) * c[unit] + gate(0, unit) * gate(2, unit);
    h[unit] = gate(3, unit) * std::tanh(c[unit]);
  }
}

// Input and hidden sizes that differ are where the platform's own LSTM answers -1.
TEST_P(DirectRecurrent, LstmOfThreeInputsAndFiveUnitsIsTheTextbooks) {
  const RecurrentOperands in = operands_of(WOOTZ_LSTM);
  const Tensor mask = gaps();
  for (const wootz_direction direction : {WOOTZ_FORWARD, WOOTZ_BACKWARD, WOOTZ_BACKWARD}) {
    // The weights change in place from call to call, and the last states take the place of the first.
    in.recurrent_kernel.data()[3] += 0.5F;
    in.kernel.data()[4] -= 0.5F;
    std::vector<float> y(kBatch * kSteps * kUnits), h = in.h.to_vector(), c = in.c.to_vector();
    for (int64_t row = 0; row < kBatch; ++row) {
      for (int64_t turn = 0; turn < kSteps; ++turn) {
        const int64_t at = row * kSteps + (direction == WOOTZ_FORWARD ? turn : kSteps - 1 - turn);
        if (!mask.data<bool>()[at]) continue;
        lstm_step(in, in.x.data() + at * kInputs, &h[row * kUnits], &c[row * kUnits]);
        std::copy_n(&h[row * kUnits], kUnits, &y[at * kUnits]);
      }
    }
    const RecurrentResults out = {results_of(WOOTZ_LSTM).y, in.h, in.c};
    recurrent_forward(sequences_of(WOOTZ_LSTM, direction), in, out, mask, GetParam());
    EXPECT_THAT(out.y.to_vector(), Pointwise(FloatNear(1e-5F), y));
    EXPECT_THAT(out.h.to_vector(), Pointwise(FloatNear(1e-5F), h));
    EXPECT_THAT(out.c.to_vector(), Pointwise(FloatNear(1e-5F), c));
  }
}

double dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.data(), a.data() + a.count(), b.data(), 0.0);
}

TEST_P(DirectRecurrent, GradientsMatchFiniteDifferences) {
  constexpr float kStep = 1.0F / 256;
  for (const wootz_cell cell : {WOOTZ_SIMPLE_RNN, WOOTZ_GRU, WOOTZ_LSTM}) {
    const wootz_recurrent_options options =
        sequences_of(cell, cell == WOOTZ_GRU ? WOOTZ_BACKWARD : WOOTZ_FORWARD);
    const RecurrentOperands in = operands_of(cell), ways = operands_of(cell, 10),
                            gradients = operands_of(cell, 20);
    const RecurrentResults cotangents = results_of(cell), out = results_of(cell);
    recurrent_backward(options, in, cotangents, gradients, gaps(), GetParam());
    using Operands = RecurrentOperands;
    for (const auto member : {&Operands::x, &Operands::kernel, &Operands::recurrent_kernel, &Operands::bias,
                              &Operands::h, &Operands::c}) {
      const auto objective = [&](float distance) {
        RecurrentOperands moved = operands_of(cell);
        for (int64_t i = 0; i < (in.*member).count(); ++i)
          (moved.*member).data()[i] += distance * (ways.*member).data()[i];
        recurrent_forward(options, moved, out, gaps(), WOOTZ_CPU);
        return dot(out.y, cotangents.y) + dot(out.h, cotangents.h) + dot(out.c, cotangents.c);
      };
      const double expected = (objective(kStep) - objective(-kStep)) / (2 * kStep);
      EXPECT_NEAR(dot(gradients.*member, ways.*member), expected, 2e-3 * (1 + std::abs(expected)));
    }
  }
}

TEST_P(DirectRecurrent, WhatIsLeftOutIsZeros) {
  const wootz_recurrent_options options = wootz_recurrent_defaults(WOOTZ_LSTM, kUnits);
  const RecurrentOperands in = operands_of(WOOTZ_LSTM);
  const auto zeros = [] { return Tensor::zeros({kBatch, kUnits}); };
  const RecurrentOperands sparse = {in.x, in.kernel, in.recurrent_kernel};
  const RecurrentOperands full = {in.x,    in.kernel, in.recurrent_kernel, Tensor::zeros({4 * kUnits}),
                                  zeros(), zeros()};
  const Tensor found = zeros(), expected = zeros();
  recurrent_backward(options, sparse, {.y = in.h}, {.c = found}, {}, GetParam());
  recurrent_backward(options, full, {in.h, zeros(), zeros()}, {.c = expected}, {}, GetParam());
  EXPECT_GT(dot(expected, expected), 0);
  EXPECT_THAT(found.to_vector(), Pointwise(FloatNear(1e-6F), expected.to_vector()));
  recurrent_backward(options, sparse, {}, {.c = found}, {}, GetParam());
  EXPECT_THAT(found.to_vector(), Each(0));
}

TEST(BadArguments, OfDirectRecurrentCalls) {
  const RecurrentOperands in = operands_of(WOOTZ_LSTM);
  const wootz_recurrent_options lstm = sequences_of(WOOTZ_LSTM);
  const auto refusal = [](const wootz_recurrent_options& options, const RecurrentOperands& operands,
                          const RecurrentResults& results = {}, const Tensor& mask = {}) {
    return failure([&] { recurrent_forward(options, operands, results, mask); });
  };
  EXPECT_EQ(refusal(lstm, {in.x, in.recurrent_kernel, in.recurrent_kernel}),
            "wootz_recurrent_forward: 'operands.kernel' is float32 [5,20], but must be float32 [inputs, "
            "gates * units], which is [3,20] for the input [2,4,3] and 5 units");
  EXPECT_THAT(refusal(lstm, {in.x, in.kernel}), HasSubstr("'operands.recurrent_kernel' must not be NULL"));
  EXPECT_THAT(refusal(lstm, {in.h, in.kernel, in.kernel}), HasSubstr("must be [batch, steps, inputs]"));
  EXPECT_THAT(refusal(lstm, {Tensor::zeros({2, 4, 3}, WOOTZ_INT32), in.kernel, in.kernel}),
              HasSubstr("'operands.x' is int32"));
  EXPECT_THAT(refusal(lstm, in, {.y = in.h}), HasSubstr("'results.y' is float32 [2,5]"));
  EXPECT_THAT(refusal(lstm, in, {}, numbers({2, 4})), HasSubstr("'mask' is float32 [2,4], but must be bool"));
  EXPECT_THAT(refusal(sequences_of(WOOTZ_GRU), in), HasSubstr("only an LSTM has that state"));
  EXPECT_THAT(refusal(sequences_of(WOOTZ_LSTM, WOOTZ_BIDIRECTIONAL), in), HasSubstr("make a call for each"));
  EXPECT_THAT(refusal(wootz_recurrent_defaults(WOOTZ_LSTM, -1), in), HasSubstr("'units' is -1"));
  EXPECT_THAT(refusal(sequences_of(static_cast<wootz_cell>(3)), in), HasSubstr("'cell' is 3"));
  EXPECT_THAT(failure([&] { recurrent_backward(lstm, in, {}, {.bias = in.h}); }),
              HasSubstr("'gradients.bias' is float32 [2,5]"));
  EXPECT_THAT(message(wootz_recurrent_forward(&lstm, WOOTZ_CPU, nullptr, nullptr, nullptr)),
              HasSubstr("'operands' must not be NULL"));
}

}  // namespace
}  // namespace wootz::test
