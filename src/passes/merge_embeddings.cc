// Each addition takes over the slices of its operands, and only the last one is spelled. Terms are moved past
// zeros alone, so every element is rounded as before.

#include "passes/merge_embeddings.h"

#include <map>

#include "ir/ops/elementwise.h"
#include "ir/ops/window.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// Parts that lie on zeros in windows of one pattern, which do not overlap; and perhaps one more term.
struct Mosaic {
  Window pattern;
  std::map<int64_t, Value> parts;  // By offset.
  Value zero;
  std::optional<Value> base = {};
};

// Whether the parts of both are sure not to overlap: they are runs, or bands of columns.
bool are_disjoint(const Mosaic& large, const Mosaic& small) {
  const Window& flat = large.pattern;
  if (flat.shape != small.pattern.shape || flat.strides != small.pattern.strides) return false;
  const int64_t run = flat.strides.back() == 1 ? flat.shape.back() : 1;
  const int64_t outer_axes = flat.shape.rank() - (run > 1 ? 1 : 0);
  const int64_t span = std::max(large.parts.rbegin()->first, small.parts.rbegin()->first) -
                       std::min(large.parts.begin()->first, small.parts.begin()->first) + run;
  const auto collides = [&](const auto& part) {
    const auto neighbour = large.parts.upper_bound(part.first - run);
    return neighbour != large.parts.end() && neighbour->first < part.first + run;
  };
  return (outer_axes == 0 || (outer_axes == 1 && span <= flat.strides[0])) &&
         std::ranges::none_of(small.parts, collides);
}

class Merger {
 public:
  explicit Merger(const Graph& graph) : graph_(graph), readers_(find_readers(graph)) {
    for (int id = 0; id < graph.size(); ++id) {
      const Node& node = graph.node(id);
      if (!node.is(kElementwise) || node.attributes.get<Function>("function") != Function::kAdd) continue;
      if (std::optional<Mosaic> sum = add(node.operands[0], node.operands[1])) sums_[id] = std::move(*sum);
    }
  }

  Graph run() const {
    Builder builder(Graph::Kind::kFixed);
    ValueMap<Value> mapped(graph_);
    copy_inputs(builder, graph_, mapped);
    for (int id = 0; id < graph_.size(); ++id) {
      if (const auto sum = sums_.find(id); sum != sums_.end() && sum->second.parts.size() > 1) {
        builder.set_source(graph_.node(id).source);
        mapped[{id, 0}] = spell(builder, mapped, sum->second, graph_.shape({id, 0}));
      } else if (!graph_.node(id).is(kInput)) {
        keep_node(builder, graph_, id, mapped);
      }
    }
    return std::move(builder).finish(mapped.at(graph_.outputs()));
  }

 private:
  int origin(Value value) const { return unaliased(graph_, value).node; }

  // The mosaic that a term is, if there is one that its reader may take over.
  std::optional<Mosaic> take(Value term) {
    const int id = origin(term);
    if (sums_.contains(id) && readers_[{id, 0}].size() == 1) return std::move(sums_.extract(id).mapped());
    const Node& node = graph_.node(id);
    if (!node.is(kEmbed) || graph_.count(node.operands[0]) == 0) return std::nullopt;
    const Node& background = graph_.node(origin(node.operands.back()));
    if (!background.is(kConstant) || background.attributes.get<Tensor>("value").number(0) != 0)
      return std::nullopt;
    const std::vector<Window> windows = Window::all_of(node.attributes);
    Mosaic mosaic{windows[0].collapsed(), {}, node.operands.back()};
    for (size_t i = 0; i < windows.size(); ++i) mosaic.parts[windows[i].offset] = node.operands[i];
    return mosaic;
  }

  // For a term that is spelled by itself after all.
  void put_back(Value term, std::optional<Mosaic> mosaic) {
    if (mosaic && !graph_.node(origin(term)).is(kEmbed)) sums_[origin(term)] = std::move(*mosaic);
  }

  std::optional<Mosaic> add(Value a, Value b) {
    std::optional<Mosaic> first = take(a);
    std::optional<Mosaic> second = take(b);
    if (first && second && !(first->base && second->base)) {
      const bool is_larger = first->parts.size() >= second->parts.size();
      Mosaic& large = is_larger ? *first : *second;
      Mosaic& small = is_larger ? *second : *first;
      if (are_disjoint(large, small)) {
        large.parts.merge(small.parts);
        if (small.base) large.base = small.base;
        return std::move(large);
      }
    }
    if (!second || second->base) {
      std::swap(a, b);
      std::swap(first, second);
    }
    put_back(a, std::move(first));
    if (!second || second->base) {
      put_back(b, std::move(second));
      return std::nullopt;
    }
    second->base = a;
    return second;
  }

  static Value spell(Builder& builder, const ValueMap<Value>& mapped, const Mosaic& mosaic,
                     const Shape& shape) {
    Values operands;
    Dims offsets;
    for (const auto& [offset, part] : mosaic.parts) {
      offsets.push_back(offset);
      operands.push_back(mapped[part]);
    }
    operands.push_back(mapped[mosaic.zero]);
    const Value whole = builder.add(kEmbed, operands,
                                    {{"shape", mosaic.pattern.shape},
                                     {"strides", mosaic.pattern.strides},
                                     {"offsets", offsets},
                                     {"whole", shape}});
    if (!mosaic.base) return whole;
    return apply(builder, Function::kAdd, {alias(builder, mapped[*mosaic.base], shape), whole});
  }

  const Graph& graph_;
  const ValueMap<std::vector<int>> readers_;
  std::map<int, Mosaic> sums_;  // By addition, until a later one takes it over.
};

}  // namespace

Graph merge_embeddings(Graph graph) {
  if (std::ranges::count(graph.nodes(), &kEmbed, &Node::op) < 2) return graph;
  return Merger(graph).run();
}

}  // namespace wootz::passes
