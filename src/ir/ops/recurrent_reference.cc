// The cells are written as in a textbook, on scalars that record their derivatives. So the oracle's gradient
// shares no derivation with the kernels' own.

#include "ir/ops/recurrent_reference.h"

#include <array>

#include "ir/ops/recurrent.h"

namespace wootz::ir {
namespace {

using namespace recurrent;

// Reverse-mode differentiation of scalars, in double precision.
class Tape {
 public:
  using Id = size_t;

  Id leaf(double value) { return record(value, {}, {}); }
  Id add(Id a, Id b) { return record(value(a) + value(b), {a, 1}, {b, 1}); }
  Id subtract(Id a, Id b) { return record(value(a) - value(b), {a, 1}, {b, -1}); }
  Id multiply(Id a, Id b) { return record(value(a) * value(b), {a, value(b)}, {b, value(a)}); }
  Id apply(Activation activation, Id a) {
    const Sloped<double> result = activate(activation, value(a));
    return record(result.value, {a, result.slope}, {});
  }

  double value(Id id) const { return entries_[id].value; }
  double& gradient(Id id) { return entries_[id].gradient; }

  void propagate() {
    for (Id id = entries_.size() - 1; id > 0; --id) {
      for (const Edge& edge : entries_[id].edges) gradient(edge.from) += edge.slope * gradient(id);
    }
  }

 private:
  struct Edge {
    Id from = 0;  // Entry 0 stands for nothing.
    double slope = 0;
  };
  struct Entry {
    double value = 0;
    double gradient = 0;
    std::array<Edge, 2> edges;
  };

  Id record(double value, Edge first, Edge second) {
    entries_.push_back({value, 0, {first, second}});
    return entries_.size() - 1;
  }

  std::vector<Entry> entries_ = {Entry{}};
};

using Vector = std::vector<Tape::Id>;

// Which elements of a tensor belong to one row of the batch, and their entries on that row's tape.
struct Share {
  int64_t offset = 0;
  Vector ids;
};

// One row of the batch, run through all its steps.
class Row {
 public:
  Row(const RecurrentLayer& layer, Operands operands, int64_t row)
      : layer_(layer), operands_(operands), row_(row) {
    for (int i = 0; i < kGradientResults; ++i) {
      const bool per_row = i == kX || i == kH0 || i == kC0;
      const int64_t count = operands[i].count() / (per_row ? layer.batch : 1);
      inputs[i] = {per_row ? row * count : 0, {}};
      for (int64_t j = 0; j < count; ++j)
        inputs[i].ids.push_back(tape.leaf(operands[i].number(inputs[i].offset + j)));
    }
    run();
  }

  Tape tape;
  std::array<Share, kGradientResults> inputs;
  std::array<Share, kReserve> outputs;

 private:
  struct State {
    Vector h, c;
  };

  void run() {
    State state{inputs[kH0].ids, inputs[kC0].ids};
    const Vector zeros(layer_.units, tape.leaf(0));
    Vector output = zeros;
    Vector all;
    for (int64_t turn = 0; turn < layer_.steps; ++turn) {
      const int64_t step = layer_.step_at(turn);
      const auto first = inputs[kX].ids.begin() + step * layer_.inputs;
      const State next = advance(Vector(first, first + layer_.inputs), state);
      if (!layer_.masked || operands_[kMask].data<bool>()[row_ * layer_.steps + step]) {
        state = next;
        output = state.h;
      } else if (layer_.zero_masked) {
        output = zeros;
      }
      all.insert(all.end(), output.begin(), output.end());
    }
    outputs = {Share{0, layer_.sequences ? all : output}, Share{0, state.h}, Share{0, state.c}};
    for (Share& share : outputs) share.offset = row_ * std::ssize(share.ids);
  }

  State advance(const Vector& x, const State& state) {
    const auto from_x = [&](int gate) { return project(x, gate, kKernel, kInputBias, kInputDropout); };
    const auto from_h = [&](int gate, const Vector& h) {
      return project(h, gate, kRecurrentKernel, kRecurrentBias, kRecurrentDropout);
    };
    const auto unit = [&](int gate, Activation activation) {
      return apply(activation, add(from_x(gate), from_h(gate, state.h)));
    };
    if (layer_.cell == Cell::kSimple) return {unit(0, layer_.activation), {}};
    if (layer_.cell == Cell::kLstm) {
      const Vector c = add(multiply(unit(1, layer_.gate_activation), state.c),
                           multiply(unit(0, layer_.gate_activation), unit(2, layer_.activation)));
      return {multiply(unit(3, layer_.gate_activation), apply(layer_.activation, c)), c};
    }
    const Vector update = unit(0, layer_.gate_activation);
    const Vector reset = unit(1, layer_.gate_activation);
    const Vector memory =
        layer_.cell == Cell::kGru ? multiply(reset, from_h(2, state.h)) : from_h(2, multiply(reset, state.h));
    const Vector candidate = apply(layer_.activation, add(from_x(2), memory));
    const Vector rest = zip(&Tape::subtract, Vector(layer_.units, tape.leaf(1)), update);
    const Vector carried = layer_.carries_dropped_state() ? drop(state.h, 0, kRecurrentDropout) : state.h;
    return {add(multiply(update, carried), multiply(rest, candidate)), {}};
  }

  Vector drop(Vector source, int gate, Operand dropout) {
    const Tensor& masks = operands_[dropout];
    if (!is_present(masks.shape())) return source;
    int64_t at = (gate % masks.shape()[0] * layer_.batch + row_) * std::ssize(source);
    for (Tape::Id& id : source) id = tape.multiply(id, tape.leaf(masks.number(at++)));
    return source;
  }

  // (source * dropout) @ weights + bias, for one gate.
  Vector project(const Vector& undropped, int gate, Operand weights, Operand bias, Operand dropout) {
    const Vector source = drop(undropped, gate, dropout);
    const int64_t width = std::ssize(source);
    Vector result;
    for (int64_t column = gate * layer_.units; column < (gate + 1) * layer_.units; ++column) {
      Tape::Id sum = inputs[bias].ids.empty() ? tape.leaf(0) : inputs[bias].ids[column];
      for (int64_t k = 0; k < width; ++k) {
        sum = tape.add(
            sum, tape.multiply(source[k], inputs[weights].ids[k * layer_.gates * layer_.units + column]));
      }
      result.push_back(sum);
    }
    return result;
  }

  Vector zip(Tape::Id (Tape::*operation)(Tape::Id, Tape::Id), Vector a, const Vector& b) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = (tape.*operation)(a[i], b[i]);
    return a;
  }
  Vector add(const Vector& a, const Vector& b) { return zip(&Tape::add, a, b); }
  Vector multiply(const Vector& a, const Vector& b) { return zip(&Tape::multiply, a, b); }
  Vector apply(Activation activation, Vector a) {
    for (Tape::Id& id : a) id = tape.apply(activation, id);
    return a;
  }

  const RecurrentLayer& layer_;
  Operands operands_;
  int64_t row_;
};

RecurrentLayer describe(const Attributes& attributes, Operands operands) {
  Shapes shapes;
  for (const Tensor& operand : operands) shapes.push_back(operand.shape());
  return RecurrentLayer::of(attributes, shapes);
}

}  // namespace

void recurrent_reference(const Attributes& attributes, Operands operands, Results results) {
  const RecurrentLayer layer = describe(attributes, operands);
  for (int64_t index = 0; index < layer.batch; ++index) {
    const Row row(layer, operands, index);
    for (int i = 0; i < kReserve; ++i) {
      float* target = results[i].data<float>() + row.outputs[i].offset;
      for (const Tape::Id id : row.outputs[i].ids) *target++ = static_cast<float>(row.tape.value(id));
    }
  }
  std::ranges::fill(results[kReserve].values<float>(), 0.0F);
}

void recurrent_gradient_reference(const Attributes& attributes, Operands operands, Results results) {
  const RecurrentLayer layer = describe(attributes, operands);
  for (const Tensor& result : results) std::ranges::fill(result.values<float>(), 0.0F);
  for (int64_t index = 0; index < layer.batch; ++index) {
    Row row(layer, operands, index);
    for (int i = 0; i < kReserve; ++i) {
      const Tensor& cotangent = operands[kOutputCotangent + i];
      if (!is_present(cotangent.shape())) continue;
      const float* source = cotangent.data<float>() + row.outputs[i].offset;
      for (const Tape::Id id : row.outputs[i].ids) row.tape.gradient(id) += *source++;
    }
    row.tape.propagate();
    for (int i = 0; i < kGradientResults; ++i) {
      float* target = results[i].data<float>() + row.inputs[i].offset;
      for (const Tape::Id id : row.inputs[i].ids) *target++ += static_cast<float>(row.tape.gradient(id));
    }
  }
}

}  // namespace wootz::ir
