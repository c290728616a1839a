// Recurrent layers. Here sequences are [steps, batch, features], as ONNX has them.

#include "ir/ops/recurrent.h"

#include "formats/onnx/write/rules.h"
#include "ir/ops/nonlinearity.h"
#include "ir/ops/sequence.h"

namespace wootz::formats::onnx::writing {
namespace {

using namespace ir::recurrent;
using enum ir::Activation;
using ir::Cell;

// The attributes that name a node's activations. Each takes from the lists only the numbers that it has.
struct Activations {
  // False if ONNX's nodes lack it.
  bool add(ir::Activation activation) {
    switch (activation) {
      case kTanh: return add("Tanh");
      case kSigmoid: return add("Sigmoid");
      case kRelu: return add("Relu");
      case kSoftsign: return add("Softsign");
      case kSoftplus: return add("Softplus");
      case kElu: return add("Elu", 1);
      case kLeakyRelu: return add("LeakyRelu", ir::kLeakySlope);
      case kLinear: return add("Affine", 1, 0);
      case kHardSigmoid: return add("HardSigmoid", 1.0 / 6, 0.5);
      default: return false;
    }
  }

  bool add(const char* name, std::optional<double> alpha = {}, std::optional<double> beta = {}) {
    names.emplace_back(name);
    if (alpha) alphas.push_back(static_cast<float>(*alpha));
    if (beta) betas.push_back(static_cast<float>(*beta));
    return true;
  }

  std::vector<std::string> names;
  std::vector<float> alphas, betas;
};

Value activated(ir::Activation activation, const Value& x) {
  ir::Builder builder(ir::Graph::Kind::kGeneric);
  const ir::Value result = ir::activate(activation, ir::Term{&builder, builder.input({})}).value;
  return translate(*x.graph, std::move(builder).finish({result}), {x})[0];
}

bool is_zeros(const Value& x) {
  for (const char* op : {"Expand", "Gather", "Slice", "Squeeze", "Unsqueeze"}) {
    if (const Node* move = x.graph->producer(x.slot, op)) return is_zeros(x.graph->value_of(move->inputs[0]));
  }
  const std::optional<Tensor>& tensor = x.content().constant;
  return tensor && std::ranges::all_of(tensor->values<float>(), [](float number) { return number == 0; });
}

// Item [t, b] of the result is item [steps[b, t], b] of the sequences.
Value pick_steps(const Value& sequences, const Value& steps) {
  const Value batch = size_of(sequences, 1);
  return gather(merged(sequences, 0, 2), transposed(steps, {1, 0}) * batch + positions(batch), 0);
}

Value last_of(const Value& x, int64_t axis) { return gather(x, size_of(x, axis) - index(x, 1), axis); }

class Layer {
 public:
  explicit Layer(const Call& call)
      : call_(call),
        options_(ir::RecurrentOptions::of(call.attributes)),
        gates_(ir::gates_of(options_.cell)),
        is_lstm_(options_.cell == Cell::kLstm) {
    const std::optional<Shape> shape = fixed(call[kRecurrentKernel].shape());
    if (!shape) refuse("ONNX needs its number of units to be the same for all inputs");
    require(shape->rank() == 2 && call[kKernel].rank() == 2, "the kernels must be matrices");
    units_ = (*shape)[0];
    has_node_ = (gates_ == 1 || activations_.add(options_.gate_activation)) &&
                activations_.add(options_.activation) &&
                (!is_lstm_ || activations_.add(options_.activation)) && !has(kInputDropout) &&
                !has(kRecurrentDropout);
  }

  Values results() const {
    const Value x = transposed(call_[kX], {1, 0, 2});
    Run run;
    if (has_node_ && !has(kMask)) {
      run = by_node(x, options_.reverse, {});
      if (options_.reverse) run.outputs = reversed(run.outputs, 0);
      run.last = run.h;
    } else {
      const auto in_turn = [&](const Value& y, int64_t axis) {
        return options_.reverse ? reversed(y, axis) : y;
      };
      const Value mask = has(kMask) ? in_turn(call_[kMask], 1) : Value{};
      run = has_node_ ? by_masked_node(in_turn(x, 0), mask) : by_loop(in_turn(x, 0), mask);
    }
    const Value none = call_.graph.constant(Tensor(DType::kFloat32, {0}));
    return {options_.sequences ? transposed(run.outputs, {1, 0, 2}) : run.last, run.h,
            is_lstm_ ? run.c : none, none};
  }

 private:
  struct Run {
    Value outputs, last, h, c;
  };

  bool has(Operand operand) const { return call_[operand].shape() != Sizes{0}; }

  // Weights whose first axis holds all gates, in ONNX's order.
  Value reordered(const Value& weights) const {
    if (!is_lstm_) return weights;
    Dims rows;
    for (const int64_t gate : {0, 3, 1, 2}) rows = rows + counting(gate * units_, (gate + 1) * units_);
    return gather(weights, indices(weights, rows), 0);
  }

  Run by_node(const Value& x, bool reverse, const Value& lengths) const {
    Graph& graph = call_.graph;
    const auto matrix = [&](Operand operand) {
      return unsqueeze(reordered(transposed(call_[operand], {1, 0})), 0);
    };
    const auto bias = [&](Operand operand) {
      return has(operand) ? reordered(call_[operand])
                          : graph.constant(Tensor::filled(DType::kFloat32, {gates_ * units_}, 0));
    };
    const auto state = [&](Operand operand) {
      return has(operand) && !is_zeros(call_[operand]) ? unsqueeze(call_[operand], 0) : Value{};
    };
    const Value biases = unsqueeze(concatenate({bias(kInputBias), bias(kRecurrentBias)}, 0), 0);
    Values inputs = {x, matrix(kKernel), matrix(kRecurrentKernel), biases, lengths, state(kH0), state(kC0)};
    while (inputs.back().slot == kAbsent) inputs.pop_back();

    Attributes attributes = {{"hidden_size", units_},
                             {"direction", reverse ? "reverse" : "forward"},
                             {"activations", activations_.names}};
    if (!activations_.alphas.empty()) attributes.push_back({"activation_alpha", activations_.alphas});
    if (!activations_.betas.empty()) attributes.push_back({"activation_beta", activations_.betas});
    if (options_.cell == Cell::kGru) attributes.push_back({"linear_before_reset", 1});

    const Sizes one_step = {1, x.size(1), units_};
    std::vector<Slot> types(is_lstm_ ? 3 : 2, {DType::kFloat32, one_step});
    types[0].shape = Sizes{x.size(0)} + one_step;
    const Values results = graph.add(is_lstm_      ? "LSTM"
                                     : gates_ == 1 ? "RNN"
                                                   : "GRU",
                                     inputs, types, attributes);
    return {squeeze(results[0], {1}), {}, squeeze(results[1], {0}), squeeze(results.back(), {0})};
  }

  // A node knows only of padding at the end. So each row's true steps move to the front, and each step then
  // takes the output of the last true one so far.
  Run by_masked_node(const Value& x, const Value& mask) const {
    const Value steps = size_of(x, 0);
    const Value trues = cast(mask, DType::kInt64);
    const ir::Attributes running = {
        {"function", ir::Function::kAdd}, {"exclusive", false}, {"reverse", false}};
    const Value counts = call(ir::kScan, {trues, index(x, 1)}, running);
    const Value priorities = cast(trues * steps - positions(steps), DType::kFloat32);
    const Sizes shape = priorities.shape();
    const Value order = call_.graph.add("TopK", {priorities, as_vector(steps)},
                                        {{DType::kFloat32, shape}, {DType::kInt64, shape}})[1];
    const Value lengths = last_of(counts, 1);
    // Only the last c needs the lengths, which some runtimes do not take.
    const bool stops = is_lstm_ && call_.needs(kC);
    const Run run = by_node(pick_steps(x, order), false, stops ? cast(lengths, DType::kInt32) : Value{});

    const Value zeros = expand(like(x, 0), vector_of(call_.graph, {1, run.outputs.size(1), units_}));
    const Value outputs = concatenate({zeros, run.outputs}, 0);
    const Value sources = options_.zero_masked ? counts * trues : counts;
    const auto at = [&](const Value& step) { return squeeze(pick_steps(outputs, unsqueeze(step, 1)), {0}); };
    const Value is_empty = unsqueeze(equal(lengths, index(x, 0)), 1);
    return {pick_steps(outputs, sources), at(last_of(sources, 1)), select(is_empty, call_[kH0], at(lengths)),
            stops ? select(is_empty, call_[kC0], run.c) : run.c};
  }

  // One gate's share of (source * dropout) @ weights + bias.
  Value project(const Value& source, int64_t gate, Operand weights, Operand bias, Operand dropout) const {
    const Value columns = indices(source, counting(gate * units_, (gate + 1) * units_));
    const Value product = matmul(dropped(source, gate, dropout), gather(call_[weights], columns, 1));
    return has(bias) ? product + gather(call_[bias], columns, 0) : product;
  }

  Value dropped(const Value& source, int64_t gate, Operand dropout) const {
    if (!has(dropout)) return source;
    return source * gather(call_[dropout], index(source, call_[dropout].size(0) == 1 ? 0 : gate), 0);
  }

  // The next h, and an LSTM's next c.
  Values advance(const Value& x, const Values& states) const {
    const Value& h = states[0];
    const auto from_x = [&](int gate) { return project(x, gate, kKernel, kInputBias, kInputDropout); };
    const auto from_h = [&](int gate, const Value& source) {
      return project(source, gate, kRecurrentKernel, kRecurrentBias, kRecurrentDropout);
    };
    const auto gate = [&](int number) {
      return activated(options_.gate_activation, from_x(number) + from_h(number, h));
    };
    const auto squashed = [&](const Value& y) { return activated(options_.activation, y); };
    if (gates_ == 1) return {squashed(from_x(0) + from_h(0, h))};
    if (is_lstm_) {
      const Value c = gate(1) * states[1] + gate(0) * squashed(from_x(2) + from_h(2, h));
      return {gate(3) * squashed(c), c};
    }
    const Value memory = options_.cell == Cell::kGru ? gate(1) * from_h(2, h) : from_h(2, gate(1) * h);
    const Value carried = call_[kRecurrentDropout].size(0) == 1 ? dropped(h, 0, kRecurrentDropout) : h;
    return {gate(0) * carried + (like(h, 1) - gate(0)) * squashed(from_x(2) + memory)};
  }

  // The states are h, an LSTM's c, and the latest output.
  Run by_loop(const Value& x, const Value& mask) const {
    const Value inputs = x.plain();
    Values states = {call_[kH0]};
    if (is_lstm_) states.push_back(call_[kC0]);
    states.push_back(expand(like(x, 0), shape_of(call_[kH0])));
    const Values results = repeat(size_of(x, 0), states, [&](const Value& number, const Values& before) {
      Values next = advance(gather(inputs, number, 0), before);
      next.push_back(next[0]);
      for (size_t i = 0; has(kMask) && i < next.size(); ++i) {
        const bool clears = options_.zero_masked && i + 1 == next.size();
        next[i] = select(unsqueeze(gather(mask, number, 1), 1), next[i], clears ? like(x, 0) : before[i]);
      }
      next.push_back(next.back());
      return next;
    });
    return {results.back(), results[states.size() - 1], results[0], results[1]};
  }

  const Call& call_;
  const ir::RecurrentOptions options_;
  const int64_t gates_;
  const bool is_lstm_;
  int64_t units_ = 0;
  Activations activations_;
  bool has_node_ = false;  // If not, the cell is spelled out in a Loop.
};

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules[&ir::kRecurrent] = [](const Call& call) { return Layer(call).results(); };
}

}  // namespace wootz::formats::onnx::writing
