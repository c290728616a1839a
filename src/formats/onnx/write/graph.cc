#include "formats/onnx/write/graph.h"

#include <numeric>

#include "base/error.h"
#include "formats/permuted.h"

namespace wootz::formats::onnx::writing {
namespace {

// The same for two nodes only if they compute the same.
std::string key_of(const Node& node) {
  std::string key = text(node.op, Dims(node.inputs.begin(), node.inputs.end()));
  for (const Attribute& attribute : node.attributes) {
    key += attribute.name + '=';
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_same_v<T, Subgraph>) {
            key += text(value.body, ';');
          } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, int64_t>) {
            key += text(value, ';');
          } else {
            for (const auto& entry : value) key += text(entry, ',');
          }
        },
        attribute.value);
  }
  return key;
}

}  // namespace

Sizes operator+(Sizes front, const Sizes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Sizes part_of(const Sizes& sizes, int64_t first, int64_t last) {
  require(0 <= first && first <= last && last <= std::ssize(sizes), "an operand has too few axes");
  return {sizes.begin() + first, sizes.begin() + last};
}

std::optional<Dims> fixed(const Sizes& sizes) {
  Dims numbers;
  for (const Size size : sizes) {
    if (!size.is_fixed()) return std::nullopt;
    numbers.push_back(size.number);
  }
  return numbers;
}

Sizes broadcast(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Sizes shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Size& size = shape[a.size() - b.size() + i];
    if (size == b[i] || b[i] == 1) continue;
    if (size == 1 || b[i].is_fixed()) {
      size = b[i];
    } else if (!size.is_fixed()) {
      size = Size::unknown();
    }
  }
  return shape;
}

Dims counting(int64_t first, int64_t last) {
  Dims numbers(std::max<int64_t>(last - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Dims inverse(const Dims& permutation) {
  Dims undoing(permutation.size());
  for (int64_t i = 0; i < permutation.rank(); ++i) undoing[permutation[i]] = i;
  return undoing;
}

const Slot& Value::content() const {
  require(slot != kAbsent, "a list stands in the place of a tensor");
  return graph->slots[slot];
}

Sizes Value::shape() const {
  Sizes sizes;
  for (int64_t axis = 0; axis < rank(); ++axis) sizes.push_back(size(axis));
  return sizes;
}

Value Value::plain() const {
  if (std::ranges::is_sorted(order)) return *this;
  if (!is_constant()) return emit("Transpose", {stored()}, shape(), {{"perm", order}});
  const std::string key = text(slot, order);
  if (!graph->constants_.contains(key))
    graph->constants_[key] = graph->constant(permuted(*content().constant, order), content().name).slot;
  return graph->value_of(graph->constants_[key]);
}

Graph::Graph() : bodies(1), scopes_{{kMain}} {}

int Graph::add_slot(Slot slot) {
  const auto id = static_cast<int>(slots.size());
  for (int64_t axis = 0; axis < std::ssize(slot.shape); ++axis) {
    if (!slot.shape[axis].is_unknown()) continue;
    slot.shape[axis] = Size::open(std::ssize(origins));
    origins.push_back({id, axis});
  }
  slots.push_back(std::move(slot));
  return id;
}

Value Graph::value_of(int slot) { return {this, slot, counting(0, std::ssize(slots[slot].shape))}; }

Value Graph::input(Slot slot) {
  return value_of(bodies[scopes_.back().body].inputs.emplace_back(add_slot(std::move(slot))));
}

Value Graph::constant(Tensor tensor, std::string name) {
  constexpr int64_t kMostSharedBytes = 256;
  std::string key;
  if (name.empty() && tensor.bytes() <= kMostSharedBytes) {
    key = text(tensor.dtype(), tensor.shape(), std::string_view(tensor.data<char>(), tensor.bytes()));
    if (const auto found = constants_.find(key); found != constants_.end()) return value_of(found->second);
  }
  const Sizes shape(tensor.shape().begin(), tensor.shape().end());
  const int slot = add_slot({tensor.dtype(), shape, std::move(tensor), std::move(name)});
  if (!key.empty()) constants_[key] = slot;
  return value_of(slot);
}

Values Graph::add(std::string op, const Values& inputs, std::vector<Slot> results, Attributes attributes) {
  Node node{std::move(op), {}, {}, std::move(attributes), layer};
  for (const Value& input : inputs) node.inputs.push_back(input.plain().slot);
  const std::string key = key_of(node);
  const auto seen = std::ranges::find_if(scopes_, [&](const Scope& one) { return one.nodes.contains(key); });
  const int id = seen != scopes_.end() ? seen->nodes.at(key) : static_cast<int>(nodes.size());
  if (seen == scopes_.end()) {
    for (Slot& result : results) {
      result.producer = id;
      node.outputs.push_back(add_slot(std::move(result)));
    }
    nodes.push_back(std::move(node));
    bodies[scopes_.back().body].nodes.push_back(id);
    scopes_.back().nodes[key] = id;
  }
  Values values;
  for (const int slot : nodes[id].outputs) values.push_back(value_of(slot));
  return values;
}

Subgraph Graph::nest(FunctionRef<Values()> fill) {
  const Subgraph subgraph{static_cast<int>(bodies.size())};
  const std::string outer_layer = layer;
  Body& body = bodies.emplace_back();
  scopes_.push_back({subgraph.body});
  try {
    for (const Value& output : fill()) body.outputs.push_back(output.plain().slot);
  } catch (...) {
    scopes_.pop_back();
    throw;
  }
  scopes_.pop_back();
  layer = outer_layer;
  return subgraph;
}

const Node* Graph::producer(int slot, std::string_view op) const {
  const int id = slots[slot].producer;
  return id >= 0 && nodes[id].op == op ? &nodes[id] : nullptr;
}

Value emit(std::string op, const Values& inputs, Sizes shape, Attributes attributes,
           std::optional<DType> dtype) {
  const Slot result{dtype.value_or(inputs[0].dtype()), std::move(shape)};
  return inputs[0].graph->add(std::move(op), inputs, {result}, std::move(attributes))[0];
}

}  // namespace wootz::formats::onnx::writing
