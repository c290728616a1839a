// Matrix products and einsums.

#include "formats/onnx/write/rules.h"
#include "ir/ops/diagonals.h"
#include "ir/ops/einsum.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"

namespace wootz::formats::onnx::writing {
namespace {

Values multiply_matrices(const Call& call) {
  const auto factor = [&](int operand, const char* flag) {
    const Value& x = call[operand];
    require(x.rank() >= 2, "a matrix must have at least 2 axes");
    return call.get<bool>(flag) ? moved(x, x.rank() - 1, x.rank() - 2) : x;
  };
  const Value a = factor(0, "transpose_a");
  const Value b = factor(1, "transpose_b");
  const Sizes batch = broadcast(part_of(a.shape(), 0, a.rank() - 2), part_of(b.shape(), 0, b.rank() - 2));
  return {emit("MatMul", {a, b}, batch + Sizes{a.size(a.rank() - 2), b.size(b.rank() - 1)})};
}

// An einsum becomes a MatMul, which every runtime has, and runs faster. A label is a letter's code, or for an
// axis of the ellipsis its place from the end: -1, -2 and so on.
struct Labelled {
  Value x;
  Dims labels;

  Value arranged(const Dims& wanted) const {
    Dims permutation;
    for (const int64_t label : wanted)
      permutation.push_back(std::ranges::find(labels, label) - labels.begin());
    return transposed(x, permutation);
  }
};

Dims those_of(Dims labels, const Dims& others, bool are_among) {
  std::erase_if(labels, [&](int64_t label) { return (std::ranges::count(others, label) > 0) != are_among; });
  return labels;
}

// The operands' terms, then the result's.
std::vector<std::string_view> terms_of(std::string_view equation) {
  const size_t arrow = equation.find("->");
  const size_t comma = std::min(equation.find(','), arrow);
  std::vector terms = {equation.substr(0, comma)};
  if (comma < arrow) terms.push_back(equation.substr(comma + 1, arrow - comma - 1));
  terms.push_back(equation.substr(arrow + 2));
  return terms;
}

int64_t letters_in(std::string_view term) { return std::ssize(term) - std::ranges::count(term, '.'); }

Dims labels_of(std::string_view term, int64_t rank) {
  const size_t dots = term.find("...");
  const std::string_view head = term.substr(0, dots);
  const std::string_view tail = dots == std::string_view::npos ? "" : term.substr(dots + 3);
  const Dims spare = dots == std::string_view::npos ? Dims{} : counting(letters_in(term) - rank, 0);
  Dims labels = Dims(head.begin(), head.end()) + spare + Dims(tail.begin(), tail.end());
  require(labels.rank() == rank, "'", term, "' does not fit ", rank, " axes");
  return labels;
}

// Takes the diagonals where a label repeats, and sums over the labels that are not `kept`.
Labelled simplified(Labelled operand, const Dims& kept) {
  Dims& labels = operand.labels;
  for (int64_t axis = 0; axis < labels.rank(); ++axis) {
    const int64_t twin = std::find(labels.begin() + axis + 1, labels.end(), labels[axis]) - labels.begin();
    if (twin == labels.rank()) continue;
    const int64_t last = labels.rank() - 1;
    operand.x = moved(call(ir::kDiagonal, {moved(moved(operand.x, twin, last), axis, last)}), last - 1, axis);
    labels.erase(labels.begin() + twin);
    --axis;
  }
  const Dims gone = those_of(labels, kept, false);
  const Dims rest = those_of(labels, kept, true);
  return {sum(operand.arranged(rest + gone), counting(rest.rank(), labels.rank())), rest};
}

Value contract(const std::vector<Labelled>& operands, const Dims& result) {
  if (operands.size() == 1) return simplified(operands[0], result).arranged(result);
  Labelled a = simplified(operands[0], result + operands[1].labels);
  Labelled b = simplified(operands[1], result + operands[0].labels);
  if (!result.empty() && std::ranges::count(b.labels, result.back()) == 0) std::swap(a, b);
  const Dims shared = those_of(a.labels, b.labels, true);
  const Dims batch = those_of(result, shared, true);
  const Dims inner = those_of(shared, result, false);
  const Dims rows = those_of(a.labels, shared, false);
  const Dims columns = those_of(b.labels, shared, false);
  const int64_t first = batch.rank();
  const Value left = a.arranged(batch + rows + inner);
  const Value right = b.arranged(batch + inner + columns);
  // MatMul takes any number of axes of rows, if the other factor is one matrix.
  Value matrices = merged(left, first + rows.rank(), left.rank());
  if (!batch.empty() || rows.empty()) matrices = merged(matrices, first, first + rows.rank());
  const Value product = matmul(
      matrices, merged(merged(right, first + inner.rank(), right.rank()), first, first + inner.rank()));
  const Sizes shape = part_of(product.shape(), 0, first) + part_of(left.shape(), first, first + rows.rank()) +
                      part_of(right.shape(), first + inner.rank(), right.rank());
  return Labelled{reshape(product, shape), batch + rows + columns}.arranged(result);
}

Values einsum(const Call& call) {
  const std::vector<std::string_view> terms = terms_of(call.get<std::string>("equation"));
  std::vector<Labelled> operands;
  int64_t spare = 0;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    operands.push_back({call[i], labels_of(terms[i], call[i].rank())});
    spare = std::max(spare, call[i].rank() - letters_in(terms[i]));
  }
  return {contract(operands, labels_of(terms.back(), letters_in(terms.back()) + spare))};
}

Values einsum_gradient(const Call& node) {
  const std::vector<std::string_view> terms = terms_of(node.get<std::string>("equation"));
  const auto operand = node.get<size_t>("operand");
  const Value& shape = node.operands.back();
  std::vector<Labelled> operands = {{node[0], labels_of(terms.back(), node[0].rank())}};
  if (terms.size() == 3) operands.push_back({node[1], labels_of(terms[1 - operand], node[1].rank())});
  const Dims labels = labels_of(terms[operand], std::ssize(entries_of(shape)));
  const Dims given = operands[0].labels + operands.back().labels;
  if (std::ranges::any_of(labels, [&](int64_t label) { return std::ranges::count(labels, label) > 1; }))
    refuse("ONNX has no derivative of a diagonal");
  Value x = contract(operands, those_of(labels, given, true));
  for (int64_t axis = 0; axis < labels.rank(); ++axis) {
    if (std::ranges::count(given, labels[axis]) == 0) x = unsqueeze(x, axis);
  }
  return {call(ir::kSumTo, {x + expand(like(x, 0), shape), shape})};
}

}  // namespace

void add_product_rules(Rules& rules) {
  rules[&ir::kMatmul] = multiply_matrices;
  rules[&ir::kEinsum] = einsum;
  rules[&ir::kEinsumGradient] = einsum_gradient;
}

}  // namespace wootz::formats::onnx::writing
