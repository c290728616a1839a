// LSTM, GRU and RNN: one of the engine's layers for each direction.

#include <cmath>

#include "formats/message.h"
#include "formats/onnx/read/rule.h"
#include "ir/ops/layout.h"
#include "ir/ops/recurrent.h"

namespace wootz::formats::onnx::reading {
namespace {

using namespace ir::recurrent;
using ir::Activation;
using ir::Cell;

enum Input { kSteps, kWeights, kRecurrentWeights, kBiases, kLengths, kFirstH, kFirstC, kPeepholes };
enum Direction { kForward, kBackward, kBoth };

// One of the engine's activations, of its argument times `gain`.
struct Curve {
  bool operator==(const Curve&) const = default;

  Activation activation;
  double gain = 1;
};

// Those activations that have parameters take them from the two lists in turn.
std::vector<Curve> curves_of(const Site& in) {
  const std::vector<float> alphas = in.reals("activation_alpha"), betas = in.reals("activation_beta");
  size_t next_alpha = 0, next_beta = 0;
  const auto alpha = [&](double otherwise) { return next_alpha < alphas.size() ? alphas[next_alpha++] : otherwise; };
  const auto beta = [&](double otherwise) { return next_beta < betas.size() ? betas[next_beta++] : otherwise; };
  const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-6; };
  const auto find_curve = [&](std::string name) -> std::optional<Curve> {
    for (char& letter : name) letter |= 'a' - 'A';
    if (name == "hardsigmoid" && is_near(beta(0.5), 0.5)) {
      const double gain = 6 * alpha(0.2);
      return Curve{Activation::kHardSigmoid, is_near(gain, 1) ? 1 : gain};
    }
    if (name == "affine" && is_near(alpha(1), 1) && is_near(beta(0), 0)) return Curve{Activation::kLinear};
    if (name == "leakyrelu" && is_near(alpha(0.01), ir::kLeakySlope)) return Curve{Activation::kLeakyRelu};
    if (name == "elu" && is_near(alpha(1), 1)) return Curve{Activation::kElu};
    if (name == "tanh" || name == "sigmoid" || name == "relu" || name == "softsign" || name == "softplus")
      return Curve{ir::find_activation(name).value()};
    return std::nullopt;
  };
  std::vector<Curve> curves;
  for (const std::string& name : in.strings("activations")) {
    const std::optional<Curve> curve = find_curve(name);
    decline_unless(curve.has_value(), "with such an activation as its ", excerpt(name));
    curves.push_back(*curve);
  }
  return curves;
}

class Layer {
 public:
  Layer(const Site& in, Cell cell)
      : in_(in),
        cell_(cell),
        gates_(gates_of(cell)),
        direction_(in.choice("direction", {"forward", "reverse", "bidirectional"})),
        is_batch_first_(in.flag("layout")),
        x_(transposed(in[kSteps], is_batch_first_ ? Dims{0, 1, 2} : Dims{1, 0, 2})),
        units_(length_of(in[kRecurrentWeights], 2)) {
    decline_unless(!in.has(kPeepholes), "with peepholes");
    decline_unless(!in.flag("input_forget"), "with coupled input and forget gates");
    decline_unless(!in.has("clip"), "with clipping");
  }

  Terms run() const {
    const int64_t count = direction_ == kBoth ? 2 : 1;
    const Layout sequences(is_batch_first_ ? Dims{0, 1, 2, 3} : Dims{2, 0, 1, 3});
    std::array<Terms, 3> parts;
    for (int64_t number = 0; number < count; ++number) {
      const Terms results = one_way(number, direction_ == kBackward || number == 1);
      parts[0].push_back(expand_dims(results[kOutput], 2));
      parts[1].push_back(expand_dims(results[kH], state_axis()));
      parts[2].push_back(expand_dims(results[kC], state_axis()));
    }
    const auto joined = [](const Terms& ways, int64_t axis) {
      return ways.size() == 1 ? ways[0] : concatenate(ways, axis);
    };
    Terms results = {in_.wants(0) ? sequences.leave(joined(parts[0], 2)) : x_, joined(parts[1], state_axis())};
    if (cell_ == Cell::kLstm) results.push_back(joined(parts[2], state_axis()));
    return results;
  }

 private:
  int64_t state_axis() const { return is_batch_first_ ? 1 : 0; }

  // The gates' curve, and the candidate's.
  std::pair<Curve, Curve> curves(int64_t number) const {
    const std::vector<Curve> all = curves_of(in_);
    if (all.empty()) return {{Activation::kSigmoid}, {Activation::kTanh}};
    const int64_t each = cell_ == Cell::kSimple ? 1 : gates_ - 1, first = number * each;
    require(first + each <= std::ssize(all), "it has only ", all.size(), " activations");
    const Curve candidate = all[first + each - 1];
    decline_unless(cell_ != Cell::kLstm || candidate == all[first + 1],
                   "with different activations for the candidate and the output");
    decline_unless(candidate.gain == 1, "with a HardSigmoid for its candidate");
    return {all[first], candidate};
  }

  // [gates * units, ...] with ONNX's order of gates, to [..., gates * units] with the engine's.
  Term arranged(Term weights, double gain) const {
    const Term shape = sizes_of(weights, 0, rank(weights));
    if (cell_ == Cell::kLstm)
      weights = reshaped(nn::gather(reshape(weights, {4, -1}), x_.indices({0, 2, 3, 1}), 0), shape);
    if (rank(weights) == 2) weights = transposed(weights, {1, 0});
    if (gain == 1) return weights;
    const Term gate = quotient(positions(units_ * x_.index(gates_)), units_);
    return weights * select(equal(gate, x_.index(2)), x_.like(1), x_.like(gain));
  }

  Terms one_way(int64_t number, bool is_backward) const {
    const auto [gate, candidate] = curves(number);
    const auto own = [&](int input, int64_t axis) { return nn::gather(in_[input], x_.index(number), axis); };
    const auto state = [&](int input) {
      if (in_.has(input)) return own(input, state_axis());
      return broadcast_to(x_.like(0), list_of({length_of(x_, 0), units_}));
    };
    Terms operands(kForwardOperands, absent(x_));
    operands[kX] = x_;
    operands[kKernel] = arranged(own(kWeights, 0), gate.gain);
    operands[kRecurrentKernel] = arranged(own(kRecurrentWeights, 0), gate.gain);
    if (in_.has(kBiases)) {
      const Terms halves = nn::split(own(kBiases, 0), 2, 0);
      const Term first = arranged(halves[0], gate.gain), second = arranged(halves[1], gate.gain);
      operands[kInputBias] = cell_ == Cell::kGru ? first : first + second;
      if (cell_ == Cell::kGru) operands[kRecurrentBias] = second;
    }
    operands[kH0] = state(kFirstH);
    if (cell_ == Cell::kLstm) operands[kC0] = state(kFirstC);
    operands[kMask] = in_.has(kLengths) ? positions(length_of(x_, 1)) < expand_dims(to_int64(in_[kLengths]), 1)
                                            : absent(x_, DType::kBool);
    const ir::RecurrentOptions options{.cell = cell_,
                                       .activation = candidate.activation,
                                       .gate_activation = gate.activation,
                                       .reverse = is_backward,
                                       .sequences = in_.wants(0),
                                       .zero_masked = true,
                                       .keep_reserve = false};
    Terms results = call_all(ir::kRecurrent, operands, options.attributes());
    if (is_backward && in_.wants(0)) results[kOutput] = call(ir::kReverse, {results[kOutput], x_.indices({1})});
    return results;
  }

  const Site& in_;
  Cell cell_;
  int64_t gates_;
  int direction_;
  bool is_batch_first_;
  Term x_, units_;
};

Terms gru(const Site& in) {
  return Layer(in, in.flag("linear_before_reset") ? Cell::kGru : Cell::kGruResetBefore).run();
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add(kOnFloats,
            {
                {"GRU",
                 "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset",
                 gru},
                {"LSTM", "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
                 [](const Site& in) { return Layer(in, Cell::kLstm).run(); }},
                {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout",
                 [](const Site& in) { return Layer(in, Cell::kSimple).run(); }},
            });
}

}  // namespace wootz::formats::onnx::reading
