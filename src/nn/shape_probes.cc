#include "nn/shape_probes.h"

#include <array>
#include <cctype>
#include <map>
#include <set>

#include "base/error.h"
#include "nn/snapshot.h"
#include "passes/lowering.h"

namespace wootz::nn {
namespace {

// Some pair of these suits most graphs: they are small enough for a table of positions, or large enough for a
// stack of strides, and have many divisors or halve many times.
constexpr std::array<int64_t, 7> kStandIns = {2, 6, 12, 120, 256, 512, 840};

struct Failure {
  int node;
  Error error;
};

// The message that two probes both gave, with "?" for the numbers on which they differ.
std::string generalized(std::string_view first, std::string_view second) {
  const auto take_word = [](std::string_view& rest) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const std::string_view word = rest.substr(0, std::max<size_t>(digits, 1));
    rest.remove_prefix(word.size());
    return word;
  };
  std::string message;
  while (!first.empty()) {
    const std::string_view word = take_word(first);
    const bool varies = word != take_word(second) && std::isdigit(static_cast<unsigned char>(word[0])) != 0;
    message += varies ? "?" : word;
  }
  return message;
}

}  // namespace

class ShapeProbes::Probe {
 public:
  Probe(const ir::Graph& graph, int64_t stand_in) : graph_(graph), stand_in_(stand_in) {}

  void declare(ir::Value input, Shape shape) {
    std::ranges::replace(shape, kAny, stand_in_);
    try {
      outcomes_.emplace(input.node, passes::Symbols{builder_.input({graph_.dtype(input), shape})});
    } catch (const Error& error) {
      outcomes_.emplace(input.node, Failure{input.node, error});
    }
  }

  std::variant<Shape, Failure> shape(ir::Value value) {
    for (const int id : unmet_ancestors(value)) outcomes_.emplace(id, lower(id));
    const Outcome& outcome = outcomes_.at(value.node);
    if (const auto* failure = std::get_if<Failure>(&outcome)) return *failure;
    return builder_.shape(std::get<ir::Value>(std::get<passes::Symbols>(outcome)[value.index]));
  }

 private:
  using Outcome = std::variant<passes::Symbols, Failure>;

  std::set<int> unmet_ancestors(ir::Value value) const {
    std::set<int> found;
    for (std::vector<int> stack = {value.node}; !stack.empty();) {
      const int id = stack.back();
      stack.pop_back();
      if (outcomes_.contains(id) || !found.insert(id).second) continue;
      for (const ir::Value operand : graph_.node(id).operands) stack.push_back(operand.node);
    }
    return found;
  }

  Outcome lower(int id) {
    const ir::Node& node = graph_.node(id);
    passes::Symbols operands;
    for (const ir::Value operand : node.operands) {
      const Outcome& outcome = outcomes_.at(operand.node);
      if (std::holds_alternative<Failure>(outcome)) return outcome;
      operands.push_back(std::get<passes::Symbols>(outcome)[operand.index]);
    }
    try {
      return passes::Lowerer(builder_, true).lower(node, operands);
    } catch (const Error& error) {
      return Failure{id, error};
    }
  }

  const ir::Graph& graph_;
  const int64_t stand_in_;
  ir::Builder builder_{ir::Graph::Kind::kFixed};
  std::map<int, Outcome> outcomes_;  // By node.
};

ShapeProbes::ShapeProbes(const ir::Graph& graph) {
  for (const int64_t stand_in : kStandIns) probes_.push_back(std::make_unique<Probe>(graph, stand_in));
}

ShapeProbes::~ShapeProbes() = default;

void ShapeProbes::declare(ir::Value input, const Shape& shape) {
  for (const auto& probe : probes_) probe->declare(input, shape);
}

Shape ShapeProbes::shape(ir::Value value) {
  std::vector<Shape> shapes;
  std::vector<Failure> failures;
  for (const auto& probe : probes_) {
    std::variant<Shape, Failure> outcome = probe->shape(value);
    if (auto* shape = std::get_if<Shape>(&outcome)) {
      shapes.push_back(std::move(*shape));
    } else {
      failures.push_back(std::get<Failure>(std::move(outcome)));
    }
  }
  if (shapes.size() < 2) {
    // A probe that failed sooner than others did so for its own number's sake.
    const int last = std::ranges::max_element(failures, {}, &Failure::node)->node;
    std::erase_if(failures, [&](const Failure& failure) { return failure.node != last; });
    const Error& error = failures.back().error;
    throw Error(error.code(), generalized(error.what(), failures.front().error.what()));
  }
  Shape common = shapes[0];
  for (const Shape& shape : shapes) {
    require(shape.rank() == common.rank(), "its number of axes depends on a size that is not fixed");
    for (int64_t axis = 0; axis < common.rank(); ++axis) {
      if (shape[axis] != common[axis]) common[axis] = kAny;
    }
  }
  return common;
}

}  // namespace wootz::nn
