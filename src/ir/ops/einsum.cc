#include "ir/ops/einsum.h"

#include <array>
#include <limits>
#include <map>

#include "base/error.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// A letter's code, or for an axis of the ellipsis its place from the end: -1, -2 and so on.
using Labels = Dims;

constexpr std::string_view kEllipsis = "...";

bool contains(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

// Those of `labels` that are, or are not, among `others`. Each comes once.
Labels filter(const Labels& labels, const Labels& others, bool among) {
  Labels kept;
  for (const int64_t label : labels) {
    if (contains(others, label) == among && !contains(kept, label)) kept.push_back(label);
  }
  return kept;
}
Labels among(const Labels& labels, const Labels& others) { return filter(labels, others, true); }
Labels without(const Labels& labels, const Labels& others) { return filter(labels, others, false); }

// One term of the equation.
struct Subscripts {
  explicit Subscripts(std::string_view term) : has_ellipsis(term.find(kEllipsis) != std::string_view::npos) {
    const std::string_view head = term.substr(0, term.find(kEllipsis));
    const std::string_view tail = term.substr(has_ellipsis ? head.size() + kEllipsis.size() : term.size());
    for (const char letter : std::string(head) + std::string(tail)) {
      require(letter > 0 && letter != '.' && letter != ',', "'", term, "' is not a list of labels");
    }
    front.assign(head.begin(), head.end());
    back.assign(tail.begin(), tail.end());
  }

  int64_t letters() const { return front.rank() + back.rank(); }

  Labels labels(int64_t ellipsis_axes) const {
    Labels all = front;
    for (int64_t label = -ellipsis_axes; label < 0; ++label) all.push_back(label);
    return all + back;
  }

  bool has_ellipsis;
  Labels front, back;
};

// The operands' terms, then the result's.
std::vector<Subscripts> parse(const Call& call, int inputs) {
  const std::string_view equation = call.get<std::string>("equation");
  const size_t arrow = equation.find("->");
  require(arrow != std::string_view::npos, "the equation '", equation, "' has no arrow");
  const size_t comma = std::min(equation.find(','), arrow);
  std::vector terms = {Subscripts(equation.substr(0, comma))};
  if (comma < arrow) terms.emplace_back(equation.substr(comma + 1, arrow - comma - 1));
  require(std::ssize(terms) == inputs, "the equation '", equation, "' is not for ", inputs, " inputs");
  const Labels given = terms[0].labels(0) + terms.back().labels(0);
  terms.emplace_back(equation.substr(arrow + 2));
  require(without(terms.back().labels(0), given).empty(), "the result of '", equation, "' has a new label");
  return terms;
}

class Lowering {
 public:
  Lowering(Builder& builder, const Call& call) : builder_(builder), call_(call) {}

  Value forward() {
    const std::vector<Subscripts> terms = parse(call_, call_.size());
    int64_t ellipsis_axes = 0;
    for (int i = 0; i < call_.size(); ++i) {
      operands_.push_back({call_[i], measure(terms[i], call_.shape(i))});
      ellipsis_axes = std::max(ellipsis_axes, call_.shape(i).rank() - terms[i].letters());
    }
    require(ellipsis_axes == 0 || terms.back().has_ellipsis, "the result of '",
            call_.get<std::string>("equation"), "' needs an ellipsis");
    const Labels result = terms.back().labels(ellipsis_axes);
    Labels dense = result;
    std::erase_if(dense, [&](int64_t label) { return sizes_.at(label) == 1; });
    return contract(dense, shape_of(result));
  }

  // The result's term changes places with an operand's.
  Value backward() {
    const int inputs = call_.size() - 1;
    const std::vector<Subscripts> terms = parse(call_, inputs);
    const int operand = call_.get<int>("operand");
    operands_.push_back({call_[0], measure(terms.back(), call_.shape(0))});
    if (inputs == 2) operands_.push_back({call_[1], measure(terms[1 - operand], call_.shape(1))});
    const Shape shape = builder_.evaluate_vector(call_[inputs]);
    shape.count();  // Refuses a shape past the limits before its strides overflow.
    return contract(measure(terms[operand], shape), shape);
  }

 private:
  // A dense tensor. Axes of size 1 have no label, so they neither broadcast nor cause a copy.
  struct Labelled {
    Value value;
    Labels labels;
  };

  // Notes the sizes of a term's labels, and gives those of its dense tensor.
  Labels measure(const Subscripts& term, const Shape& shape) {
    const int64_t spare = shape.rank() - term.letters();
    require(spare == 0 || (spare > 0 && term.has_ellipsis), "the input ", shape,
            " does not fit the equation '", call_.get<std::string>("equation"), "'");
    const Labels labels = term.labels(spare);
    Labels dense;
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      int64_t& size = sizes_.try_emplace(labels[axis], shape[axis]).first->second;
      require(size == shape[axis] || (labels[axis] < 0 && (size == 1 || shape[axis] == 1)), "axis ", axis,
              " of the input ", shape, " must have size ", size);
      if (shape[axis] == 1) continue;
      size = shape[axis];
      dense.push_back(labels[axis]);
    }
    return dense;
  }

  // A label of `result` that no operand has is broadcast, and one that repeats is a diagonal among zeros.
  Value contract(const Labels& result, const Shape& shape) {
    const Labels wanted = among(result, operands_[0].labels + operands_.back().labels);
    const Labelled found = operands_.size() == 1
                               ? sum_to(operands_[0], wanted)
                               : multiply(sum_to(operands_[0], wanted + operands_[1].labels),
                                          sum_to(operands_[1], wanted + operands_[0].labels), wanted);
    const Labels unique = without(result, {});
    return embed(builder_, arrange(found, unique), builder_.scalar(DType::kFloat32, 0),
                 window_on(result, unique), shape);
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int64_t label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }
  int64_t count(const Labels& labels) const { return shape_of(labels).count(); }

  // The axes `order` of a dense tensor. Those that it lacks are broadcast.
  Window window_on(const Labels& dense, const Labels& order) const {
    const Dims strides = row_major_strides(shape_of(dense));
    Window window{shape_of(order), Dims(order.size(), 0), 0};
    for (size_t to = 0; to < order.size(); ++to) {
      for (size_t from = 0; from < dense.size(); ++from) {
        if (dense[from] == order[to]) window.strides[to] += strides[from];
      }
    }
    return window;
  }

  Value arrange(const Labelled& x, const Labels& order) {
    return read_window(builder_, x.value, window_on(x.labels, order));
  }

  // Takes diagonals, and sums over the axes that are not `needed`.
  Labelled sum_to(const Labelled& x, const Labels& needed) {
    const Labels unique = without(x.labels, {});
    Dims axes;
    for (int64_t axis = 0; axis < unique.rank(); ++axis) {
      if (!contains(needed, unique[axis])) axes.push_back(axis);
    }
    return {builder_.add(kReduce, {arrange(x, unique), builder_.indices(axes)},
                         {{"function", Function::kAdd}, {"keep_dims", false}}),
            among(unique, needed)};
  }

  // Roughly, what it costs to go from one order to another. A new last axis is the dearer sort of copy.
  int64_t copy_cost(const Labels& from, const Labels& to) const {
    return from == to ? 0 : count(from) * (from.back() == to.back() ? 1 : 2);
  }

  // An operand as a stack of matrices, [batch, first, second] or the transposition.
  struct Side {
    const Labelled* operand;
    Labels batch, first, second;
    bool transposed = false;

    Labels order() const { return batch + first + second; }
  };

  Side cheaper_side(const Labelled& x, const Labels& batch, const Labels& first, const Labels& second) const {
    const Side plain = {&x, batch, first, second};
    const Side turned = {&x, batch, second, first, true};
    return cost(turned) < cost(plain) ? turned : plain;
  }
  int64_t cost(const Side& side) const { return copy_cost(side.operand->labels, side.order()); }

  Labelled multiply(const Labelled& a, const Labelled& b, const Labels& wanted) {
    const Labels shared = among(a.labels, b.labels);
    const Labels summed = without(shared, wanted);
    const Labels batch = without(shared, summed);
    // A matrix product has little reuse to gain from if nothing is summed, or if one side is a batch of
    // vectors.
    const bool has_vectors = std::min(a.labels.size(), b.labels.size()) == shared.size();
    if (summed.empty() || (has_vectors && (!batch.empty() || wanted.empty()))) {
      const Labels order = summed.empty() ? wanted : a.labels.size() > b.labels.size() ? a.labels : b.labels;
      return sum_to({apply(builder_, Function::kMultiply, {arrange(a, order), arrange(b, order)}), order},
                    wanted);
    }
    // Each group of axes may keep the order that it has in an operand, or take the result's, or else b's.
    int64_t least = std::numeric_limits<int64_t>::max();
    std::array<Side, 2> sides{};
    Labels product;
    const auto orders = [&](const Labels& group, const Labels& operand) {
      return std::array{among(operand, group), among(wanted + b.labels, group)};
    };
    for (const auto& [left, right] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
      for (const Labels& items : orders(batch, left->labels)) {
        for (const Labels& depth : orders(summed, a.labels)) {
          for (const Labels& rows : orders(without(left->labels, shared), left->labels)) {
            for (const Labels& columns : orders(without(right->labels, shared), right->labels)) {
              const std::array pair = {cheaper_side(*left, items, rows, depth),
                                       cheaper_side(*right, items, depth, columns)};
              const int64_t total = cost(pair[0]) + cost(pair[1]) + copy_cost(items + rows + columns, wanted);
              if (total >= least) continue;
              least = total;
              sides = pair;
              product = items + rows + columns;
            }
          }
        }
      }
    }
    const auto stack = [&](const Side& side) {
      return alias(builder_, arrange(*side.operand, side.order()),
                   {count(side.batch), count(side.first), count(side.second)});
    };
    return {builder_.add(kGemm, {stack(sides[0]), stack(sides[1])},
                         {{"transpose_a", sides[0].transposed}, {"transpose_b", sides[1].transposed}}),
            product};
  }

  Builder& builder_;
  const Call& call_;
  std::map<int64_t, int64_t> sizes_;  // By label.
  std::vector<Labelled> operands_;
};

DTypes einsum_dtypes(const Call& call) {
  parse(call, call.size());
  for (int i = 0; i < call.size(); ++i) call.require_dtype(i, DType::kFloat32);
  return {DType::kFloat32};
}

DTypes gradient_dtypes(const Call& call) {
  const int inputs = call.size() - 1;
  parse(call, inputs);
  const auto operand = call.get<int64_t>("operand");
  require(0 <= operand && operand < inputs, "there is no operand ", operand);
  for (int i = 0; i < inputs; ++i) call.require_dtype(i, DType::kFloat32);
  return moves_first_operand<1>(call);
}

// The cotangent of `inputs[operand]`, where the node's equation makes of `inputs` what has the cotangent
// `dy`.
Term input_cotangent(const Pullback& node, const Terms& inputs, int operand, Term dy) {
  Terms operands = dy;
  if (inputs.size() == 2) operands.push_back(inputs[1 - operand]);
  operands.push_back(shape_of(inputs[operand]));
  return call(kEinsumGradient, operands,
              {{"equation", node.get<std::string>("equation")}, {"operand", operand}});
}

void einsum_gradient(Pullback& node) {
  for (int i = 0; i < node.size(); ++i) {
    if (node.wants(i)) node.give(i, input_cotangent(node, node.operands(), i, node.cotangent()));
  }
}

// The cotangent takes the place of the input that the node was the gradient by.
void second_gradient(Pullback& node) {
  const int operand = node.get<int>("operand");
  Terms inputs(node.size() - 1, node[1]);
  inputs[operand] = node.cotangent();
  if (node.wants(0)) node.give(0, call(kEinsum, inputs, {{"equation", node.get<std::string>("equation")}}));
  if (node.wants(1)) node.give(1, input_cotangent(node, inputs, 1 - operand, node[0]));
}

}  // namespace

const Op kEinsum = {
    .name = "einsum",
    .dtypes = einsum_dtypes,
    .lower = [](Builder& builder, const Call& call) { return Values{Lowering(builder, call).forward()}; },
    .gradient = einsum_gradient,
};

const Op kEinsumGradient = {
    .name = "einsum_gradient",
    .static_operands = 1,
    .dtypes = gradient_dtypes,
    .lower = [](Builder& builder, const Call& call) { return Values{Lowering(builder, call).backward()}; },
    .gradient = second_gradient,
};

}  // namespace wootz::ir
