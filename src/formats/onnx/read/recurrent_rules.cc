// LSTM, GRU and RNN: one of the engine's layers for each direction, or a loop where that has no such cell.

#include <cmath>

#include "formats/message.h"
#include "formats/onnx/read/rule.h"
#include "ir/ops/layout.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/recurrent.h"

namespace wootz::formats::onnx::reading {
namespace {

using namespace ir::recurrent;
using ir::Activation;
using ir::Cell;

enum Input { kSteps, kWeights, kRecurrentWeights, kBiases, kLengths, kFirstH, kFirstC, kPeepholes };
enum Direction { kForward, kBackward, kBoth };

// An activation, with ONNX's parameters. kLinear is its Affine, and kTanh also its ScaledTanh.
struct Curve {
  bool operator==(const Curve&) const = default;

  Term operator()(Term x) const {
    switch (activation) {
      case Activation::kLinear: return x * alpha + beta;
      case Activation::kTanh: return activate(activation, x * beta) * alpha;
      case Activation::kHardSigmoid: return clamp(x * alpha + beta, x.like(0), x.like(1));
      case Activation::kLeakyRelu: return leaky_relu(x, alpha);
      case Activation::kElu: return select(x < 0, activate(activation, x) * alpha, x);
      default: return activate(activation, x);
    }
  }

  bool has(double its_alpha, double its_beta) const {
    return std::abs(alpha - its_alpha) < 1e-7 && std::abs(beta - its_beta) < 1e-7;
  }

  // Whether it is the engine's activation of that name.
  bool is_plain() const {
    switch (activation) {
      case Activation::kLinear: return has(1, 0);
      case Activation::kHardSigmoid: return has(1.0 / 6, 0.5);
      case Activation::kLeakyRelu: return has(ir::kLeakySlope, 1);
      default: return has(1, 1);
    }
  }

  // Whether it is as good as flat beyond this distance from zero.
  bool is_flat_past(double edge) const {
    if (activation == Activation::kHardSigmoid) return edge * alpha >= 0.5;
    return edge >= 30 && (activation == Activation::kSigmoid || activation == Activation::kTanh);
  }

  Activation activation;
  double alpha = 1, beta = 1;
};

// Those activations that have parameters take them from the two lists in turn.
std::vector<Curve> curves_of(const Site& in) {
  const std::vector<float> alphas = in.reals("activation_alpha"), betas = in.reals("activation_beta");
  size_t next_alpha = 0, next_beta = 0;
  const auto alpha = [&](double otherwise) {
    return next_alpha < alphas.size() ? alphas[next_alpha++] : otherwise;
  };
  const auto beta = [&](double otherwise) {
    return next_beta < betas.size() ? betas[next_beta++] : otherwise;
  };
  const auto curve = [&](const std::string& given) -> Curve {
    std::string name = given;
    for (char& letter : name) letter |= 'a' - 'A';
    if (name == "affine") return {Activation::kLinear, alpha(1), beta(0)};
    if (name == "elu") return {Activation::kElu, alpha(1)};
    if (name == "hardsigmoid") return {Activation::kHardSigmoid, alpha(0.2), beta(0.5)};
    if (name == "leakyrelu") return {Activation::kLeakyRelu, alpha(0.01)};
    if (name == "scaledtanh") return {Activation::kTanh, alpha(1), beta(1)};
    decline_unless(
        name == "tanh" || name == "sigmoid" || name == "relu" || name == "softsign" || name == "softplus",
        "with the activation ", excerpt(given));
    return {ir::find_activation(name).value()};
  };
  std::vector<Curve> curves;
  for (const std::string& name : in.strings("activations")) curves.push_back(curve(name));
  return curves;
}

// One direction of a layer, with the batch first.
class Way {
 public:
  Way(const Site& in, Cell cell, Term x, int64_t number, bool is_backward)
      : in_(in),
        cell_(cell),
        number_(number),
        is_backward_(is_backward),
        x_(x),
        units_(length_of(in[kRecurrentWeights], 2)),
        edge_(in.real("clip", kInfinity)) {
    const std::vector<Curve> all = curves_of(in);
    if (all.empty()) return;
    const int64_t each = cell == Cell::kSimple ? 1 : gates_of(cell) - 1, first = number * each;
    require(first + each <= std::ssize(all), "it has only ", all.size(), " activations");
    gate_ = cell == Cell::kSimple ? gate_ : all[first];
    candidate_ = all[first + (cell == Cell::kSimple ? 0 : 1)];
    output_ = all[first + each - 1];
  }

  // The outputs of the steps, in the order of time, and the last states.
  Terms run() const {
    Terms results = suits_engine() ? by_engine() : by_loop();
    if (in_.wants(0)) results[kOutput] = in_turn(results[kOutput], 1);
    return results;
  }

 private:
  bool is_lstm() const { return cell_ == Cell::kLstm; }
  Term own(int input, int64_t axis = 0) const { return nn::gather(in_[input], x_.index(number_), axis); }
  Term in_turn(Term x, int64_t axis) const {
    return is_backward_ ? call(ir::kReverse, {x, x.indices({axis})}) : x;
  }

  Term first_state(int input) const {
    if (in_.has(input)) return own(input, in_.flag("layout") ? 1 : 0);
    return broadcast_to(x_.like(0), list_of({length_of(x_, 0), units_}));
  }

  Term mask() const { return positions(length_of(x_, 1)) < expand_dims(to_int64(in_[kLengths]), 1); }

  // Gates may have a hard sigmoid of any slope, as Keras 2's has: their weights make up for it.
  double gate_gain() const {
    const bool is_steeper = gate_.activation == Activation::kHardSigmoid && gate_.has(gate_.alpha, 0.5);
    return is_steeper && !gate_.is_plain() ? 6 * gate_.alpha : 1;
  }

  bool suits_engine() const {
    return (gate_.is_plain() || gate_gain() != 1) && candidate_.is_plain() && output_ == candidate_ &&
           (std::isinf(edge_) || (gate_.is_flat_past(edge_) && candidate_.is_flat_past(edge_))) &&
           !in_.has(kPeepholes) && !in_.flag("input_forget");
  }

  // From [gates * units, ...] with ONNX's order of gates to [..., gates * units] with the engine's.
  Term arranged(Term weights, double gain = 1) const {
    const Term shape = sizes_of(weights, 0, rank(weights));
    if (is_lstm())
      weights = reshaped(nn::gather(reshape(weights, {4, -1}), x_.indices({0, 2, 3, 1}), 0), shape);
    if (rank(weights) == 2) weights = transposed(weights, {1, 0});
    if (gain == 1) return weights;
    const Term gate = quotient(positions(units_ * x_.index(gates_of(cell_))), units_);
    return weights * select(equal(gate, x_.index(2)), x_.like(1), x_.like(gain));
  }

  Term bias(int which, double gain = 1) const { return arranged(nn::split(own(kBiases), 2, 0)[which], gain); }

  Terms by_engine() const {
    const double gain = gate_gain();
    Terms operands(kForwardOperands, absent(x_));
    operands[kX] = x_;
    operands[kKernel] = arranged(own(kWeights), gain);
    operands[kRecurrentKernel] = arranged(own(kRecurrentWeights), gain);
    if (in_.has(kBiases)) {
      operands[kInputBias] = cell_ == Cell::kGru ? bias(0, gain) : bias(0, gain) + bias(1, gain);
      if (cell_ == Cell::kGru) operands[kRecurrentBias] = bias(1, gain);
    }
    operands[kH0] = first_state(kFirstH);
    if (is_lstm()) operands[kC0] = first_state(kFirstC);
    operands[kMask] = in_.has(kLengths) ? mask() : absent(x_, DType::kBool);
    const ir::RecurrentOptions options{.cell = cell_,
                                       .activation = candidate_.activation,
                                       .gate_activation = gate_.activation,
                                       .reverse = is_backward_,
                                       .sequences = in_.wants(0),
                                       .zero_masked = true,
                                       .keep_reserve = false};
    return call_all(ir::kRecurrent, operands, options.attributes());
  }

  Terms by_loop() const {
    const Term product = nn::matmul(transposed(x_, {1, 0, 2}), arranged(own(kWeights)));
    Terms sequences = in_turn(in_.has(kBiases) ? product + bias(0) : product, 0);
    if (in_.has(kLengths)) sequences.push_back(in_turn(expand_dims(transposed(mask(), {1, 0}), 2), 0));
    const Terms results =
        scan({first_state(kFirstH), first_state(kFirstC)}, sequences, [&](const Terms& now) {
          const Terms next = advance(now[0], now[1], nn::split(now[2], gates_of(cell_), 1));
          if (!in_.has(kLengths)) return Terms{next[0], next[1], next[0]};
          const Term is_on = now[3];
          return Terms{select(is_on, next[0], now[0]), select(is_on, next[1], now[1]),
                       select(is_on, next[0], x_.like(0))};
        });
    return {transposed(results[2], {1, 0, 2}), results[0], results[1]};
  }

  // The next h and c, from what the input gives each gate.
  Terms advance(Term h, Term c, const Terms& from_x) const {
    const auto sum = [&](int gate, Term state) {
      const Term product =
          nn::matmul(state, nn::split(arranged(own(kRecurrentWeights)), gates_of(cell_), 1)[gate]);
      return in_.has(kBiases) ? product + nn::split(bias(1), gates_of(cell_), 0)[gate] : product;
    };
    const auto fire = [&](const Curve& curve, int gate, Term from_states) {
      return curve(clamp(from_x[gate] + from_states, h.like(-edge_), h.like(edge_)));
    };
    if (cell_ == Cell::kSimple) return {fire(candidate_, 0, sum(0, h)), c};
    if (!is_lstm()) {
      const Term update = fire(gate_, 0, sum(0, h)), reset = fire(gate_, 1, sum(1, h));
      const Term fresh = fire(candidate_, 2, cell_ == Cell::kGru ? reset * sum(2, h) : sum(2, reset * h));
      return {(1 - update) * fresh + update * h, c};
    }
    const auto peeping = [&](int gate, int hole, Term memory) {
      return in_.has(kPeepholes) ? sum(gate, h) + nn::split(own(kPeepholes), 3, 0)[hole] * memory
                                 : sum(gate, h);
    };
    const Term input = fire(gate_, 0, peeping(0, 0, c));
    const Term forget = in_.flag("input_forget") ? 1 - input : fire(gate_, 1, peeping(1, 2, c));
    const Term memory = forget * c + input * fire(candidate_, 2, sum(2, h));
    return {fire(gate_, 3, peeping(3, 1, memory)) * output_(memory), memory};
  }

  const Site& in_;
  Cell cell_;
  int64_t number_;
  bool is_backward_;
  Term x_, units_;
  double edge_;  // Where the activations' arguments are clipped.
  Curve gate_ = {Activation::kSigmoid}, candidate_ = {Activation::kTanh}, output_ = {Activation::kTanh};
};

Terms layer(const Site& in, Cell cell) {
  const int direction = in.choice("direction", {"forward", "reverse", "bidirectional"});
  const bool is_batch_first = in.flag("layout");
  const Term x = transposed(in[kSteps], is_batch_first ? Dims{0, 1, 2} : Dims{1, 0, 2});
  std::vector<Terms> ways = {Way(in, cell, x, 0, direction == kBackward).run()};
  if (direction == kBoth) ways.push_back(Way(in, cell, x, 1, true).run());
  const auto joined = [&](int result, int64_t axis) {
    const Term first = expand_dims(ways[0][result], axis);
    return direction == kBoth ? concatenate({first, expand_dims(ways[1][result], axis)}, axis) : first;
  };
  const Layout steps(is_batch_first ? Dims{0, 1, 2, 3} : Dims{2, 0, 1, 3});
  Terms results = {in.wants(0) ? steps.leave(joined(kOutput, 2)) : x, joined(kH, is_batch_first ? 1 : 0)};
  if (cell == Cell::kLstm) results.push_back(joined(kC, is_batch_first ? 1 : 0));
  return results;
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.add(
      kOnFloats,
      {
          {"GRU",
           "activation_alpha activation_beta activations clip direction hidden_size layout "
           "linear_before_reset",
           [](const Site& in) {
             return layer(in, in.flag("linear_before_reset") ? Cell::kGru : Cell::kGruResetBefore);
           }},
          {"LSTM",
           "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
           [](const Site& in) { return layer(in, Cell::kLstm); }},
          {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout",
           [](const Site& in) { return layer(in, Cell::kSimple); }},
      });
}

}  // namespace wootz::formats::onnx::reading
