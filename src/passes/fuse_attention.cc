// No formula is recognised here. Around each softmax of a product lies a web of values that have an element
// for each score, the gradient's included. If the web is only read by further products, then each of those
// can compute the scores that it needs, some rows at a time, and the web is dead.
//
// A node's level is the most such products on a path to it. Those of one web and level do not depend on each
// other, and share a kAttention node: usually there is one going forward, and one going back.

#include <map>
#include <numeric>
#include <set>

#include "ir/ops/attention.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/matmul.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// Past this width of a head, making the scores again costs more than keeping them does.
constexpr int64_t kMaxDepth = 256;
// With fewer rows the scores are small, and packing the keys would not pay.
constexpr int64_t kMinRows = 4;

struct Web {
  Shape scores;
  std::set<int> members;
  std::map<int, int> exits;  // For each product that reads it: itself, or the window that puts it in order.
};

bool are_alike(const Window& a, const Window& b) {
  return a.collapsed().shape == b.collapsed().shape && a.collapsed().strides == b.collapsed().strides;
}

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph), readers_(graph.size()) {
    for (int id = 0; id < graph.size(); ++id) {
      if (graph.node(id).is(kAlias)) continue;
      for (const Value operand : graph.node(id).operands) readers_[origin(operand)].push_back(id);
    }
    for (const Value output : graph.outputs()) readers_[origin(output)].push_back(kCaller);
  }

  std::vector<Web> find_webs() const {
    std::vector<Web> webs;
    std::set<int> seen;
    for (int id = 0; id < graph_.size(); ++id) {
      if (!graph_.node(id).is(kSoftmax) || seen.contains(id)) continue;
      Web web{find_scores(id)};
      if (web.scores.empty() || !flood(id, web)) continue;
      seen.insert(web.members.begin(), web.members.end());
      webs.push_back(std::move(web));
    }
    return webs;
  }

 private:
  static constexpr int kCaller = -1;

  int origin(Value value) const { return unaliased(graph_, value).node; }
  const Shape& shape(int id) const { return graph_.shape({id, 0}); }

  static bool is_shallow(int64_t depth) { return 0 < depth && depth <= kMaxDepth; }

  // The shape of the stack, if the node is a product that could make scores or the transposition of one.
  Shape product_shape(int id) const {
    const Node& node = graph_.node(id);
    if (node.is(kGemm)) {
      const auto sizes =
          GemmSizes::of(graph_.shape(node.operands[0]), graph_.shape(node.operands[1]), node.attributes);
      return is_shallow(sizes.k) ? shape(id) : Shape{};
    }
    if (!node.is(kWindow)) return {};
    const int inner = origin(node.operands[0]);
    if (!graph_.node(inner).is(kGemm) || readers_[inner].size() > 1 || product_shape(inner).empty())
      return {};
    const Shape& from = shape(inner);
    const Window turned = {{from[0], from[2], from[1]}, {from[1] * from[2], 1, from[2]}};
    return are_alike(Window::of(node.attributes), turned) ? turned.shape : Shape{};
  }

  // The shape of the nearest product behind a softmax, or nothing.
  Shape find_scores(int softmax) const {
    const int64_t columns = shape(softmax).back();
    std::vector<int> queue = {softmax};
    for (size_t next = 0; next < std::min<size_t>(queue.size(), kMaxAttentionNodes); ++next) {
      const int id = queue[next];
      Shape found = product_shape(id);
      if (!found.empty() && found[0] > 0 && found[1] >= kMinRows && found[2] == columns && columns > 1) {
        return found;
      }
      if (id != softmax && !graph_.node(id).is(kElementwise)) continue;
      for (const Value operand : graph_.node(id).operands) queue.push_back(origin(operand));
    }
    return {};
  }

  // Whether each row of the node's result follows from that row of its operands.
  bool works_on_rows(int id, const Shape& scores) const {
    const Node& node = graph_.node(id);
    const auto is_plain = [&](Value value) { return !is_index(graph_.dtype(value)); };
    const int64_t rows = scores.count(0, 2);
    if (!is_plain({id, 0}) || !std::ranges::all_of(node.operands, is_plain)) return false;
    if (node.is(kSoftmax)) return shape(id).back() == scores[2] && !node.attributes.get<bool>("log");
    if (node.is(kReduceMiddle)) return graph_.shape(node.operands[0]) == Shape{rows, scores[2], 1};
    if (!node.is(kWindow)) return node.is(kElementwise);
    return graph_.count(node.operands[0]) == rows &&
           are_alike(Window::of(node.attributes), {{rows, scores[2]}, {1, 0}});
  }

  // Whether the node multiplies the scores `member` by something narrow.
  bool reads_scores(int id, int member, const Shape& scores) const {
    const Node& node = graph_.node(id);
    if (!node.is(kGemm)) return false;
    const int side = origin(node.operands[0]) == member ? 0 : 1;
    return graph_.shape(node.operands[side]) == scores && shape(id)[0] == scores[0] &&
           is_shallow(shape(id)[2 - side]);
  }

  int exit_of(int product) const {
    const int reader = readers_[product].size() == 1 ? readers_[product][0] : kCaller;
    if (reader == kCaller || !graph_.node(reader).is(kWindow)) return product;
    return placement(Window::of(graph_.node(reader).attributes), shape(product)) ? reader : product;
  }

  // Fills in the web, and says whether products alone read it.
  bool flood(int softmax, Web& web) const {
    std::vector<int> stack;
    const auto add = [&](int id) {
      if (web.members.insert(id).second) stack.push_back(id);
    };
    for (add(softmax); !stack.empty();) {
      const int id = stack.back();
      stack.pop_back();
      for (const Value operand : product_shape(id).empty() ? graph_.node(id).operands : Values{}) {
        const int before = origin(operand);
        const Node& node = graph_.node(before);
        const bool is_work = (node.is(kElementwise) || node.is(kSoftmax)) &&
                             graph_.count(operand) == web.scores.count() && works_on_rows(before, web.scores);
        if (is_work || product_shape(before) == web.scores) add(before);
      }
      for (const int reader : readers_[id]) {
        if (reader == kCaller) return false;
        if (reads_scores(reader, id, web.scores)) {
          web.exits[reader] = exit_of(reader);
        } else if (works_on_rows(reader, web.scores)) {
          add(reader);
        } else {
          return false;
        }
      }
    }
    const auto is_member = [&](Value value) { return web.members.contains(origin(value)); };
    return std::ranges::none_of(web.exits, [&](const auto& exit) {
      return is_member({exit.first, 0}) || is_member({exit.second, 0}) ||
             std::ranges::all_of(graph_.node(exit.first).operands, is_member);
    });
  }

  const Graph& graph_;
  std::vector<std::vector<int>> readers_;  // Of each node, through aliases.
};

// Copies into a body all that some exits of a web need.
class Extraction {
 public:
  Extraction(const Graph& graph, const Web& web, const std::vector<int>& products)
      : graph_(graph), web_(web) {
    std::set<int> needed;
    for (std::vector<int> stack = products; !stack.empty();) {
      const Node& node = graph.node(stack.back());
      stack.pop_back();
      for (const Value operand : node.operands) {
        const int id = unaliased(graph, operand).node;
        if (web.members.contains(id) && needed.insert(id).second) stack.push_back(id);
      }
    }
    for (const int id : needed) copy_member(id);
    for (const int id : products) {
      const Node& product = graph.node(id);
      Value result = copy_node(body_, product, {factor(product.operands[0]), factor(product.operands[1])})[0];
      if (web.exits.at(id) != id) result = copy_node(body_, graph.node(web.exits.at(id)), {result})[0];
      outputs_.push_back(result);
    }
  }

  bool fits() const { return body_.graph().size() <= kMaxAttentionNodes; }
  const Values& operands() const { return operands_; }  // Of the old graph.
  Region finish() && { return std::make_shared<Graph>(std::move(body_).finish(outputs_)); }

 private:
  void copy_member(int id) {
    const Node& node = graph_.node(id);
    const Node& inner = graph_.producer(unaliased(graph_, node.operands[0]));
    Values arguments;
    if (node.is(kWindow) && inner.is(kGemm)) {
      // (a b)' = b' a'
      arguments = {factor(inner.operands[1]), factor(inner.operands[0])};
      inside_[{id, 0}] = body_.add(kGemm, arguments,
                                   {{"transpose_a", !inner.attributes.get<bool>("transpose_b")},
                                    {"transpose_b", !inner.attributes.get<bool>("transpose_a")}});
      return;
    }
    for (const Value operand : node.operands) {
      arguments.push_back(node.is(kGemm) ? factor(operand) : fetch(operand, true));
    }
    inside_[{id, 0}] = copy_node(body_, node, arguments)[0];
  }

  Value factor(Value value) {
    const Node& node = graph_.producer(unaliased(graph_, value));
    return fetch(value, node.is(kWindow) && Stack::of(Window::of(node.attributes), graph_.shape(value)));
  }

  // The body's own value for this one. Windows and random draws need not be in memory, if it `may_remake`
  // them.
  Value fetch(Value value, bool may_remake) {
    const Value source = unaliased(graph_, value);
    const Node& node = graph_.producer(source);
    const bool is_member = web_.members.contains(source.node);
    if (!is_member && !(may_remake && (node.is(kWindow) || node.is(kPhiloxUniform)))) return input(value);
    if (!inside_.contains(source)) {
      Values arguments;
      for (const Value operand : node.operands) arguments.push_back(input(operand));
      inside_[source] = copy_node(body_, node, arguments)[0];
    }
    return alias(body_, inside_[source], graph_.shape(value));
  }

  Value input(Value value) {
    const Value source = unaliased(graph_, value);
    const auto index = std::ranges::find(operands_, source) - operands_.begin();
    if (index == std::ssize(operands_)) {
      operands_.push_back(source);
      body_.input(graph_.type(source));
    }
    return alias(body_, body_.graph().inputs()[index], graph_.shape(value));
  }

  const Graph& graph_;
  const Web& web_;
  Builder body_{Graph::Kind::kFixed};
  std::map<Value, Value> inside_;
  Values operands_, outputs_;
};

std::vector<int> find_levels(const Graph& graph, const std::vector<Web>& webs) {
  std::vector<int> rises(graph.size());
  for (const Web& web : webs) {
    for (const auto& [product, exit] : web.exits) rises[exit] = 1;
  }
  std::vector<int> levels(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    for (const Value operand : graph.node(id).operands) {
      levels[id] = std::max(levels[id], levels[operand.node] + rises[operand.node]);
    }
  }
  return levels;
}

}  // namespace

Graph fuse_attention(const Graph& graph) {
  const std::vector<Web> webs = Finder(graph).find_webs();
  if (webs.empty()) return graph;
  const std::vector<int> levels = find_levels(graph, webs);
  struct Level {
    std::vector<int> nodes;
    std::map<size_t, std::vector<int>> products;  // By web.
  };
  std::map<int, Level> schedule;
  for (int id = 0; id < graph.size(); ++id) {
    if (!graph.node(id).is(kInput)) schedule[levels[id]].nodes.push_back(id);
  }
  for (size_t web = 0; web < webs.size(); ++web) {
    for (const auto& [product, exit] : webs[web].exits)
      schedule[levels[exit]].products[web].push_back(product);
  }

  // Every node is copied, and what is no longer read is then pruned.
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (const auto& [number, level] : schedule) {
    for (const int id : level.nodes) {
      mapped.set(id, copy_node(builder, graph.node(id), mapped.at(graph.node(id).operands)));
    }
    for (const auto& [web, products] : level.products) {
      Extraction extraction(graph, webs[web], products);
      if (!extraction.fits()) continue;
      const Values operands = mapped.at(extraction.operands());
      builder.set_source(graph.node(products[0]).source);
      const Values results = builder.add_all(
          kAttention, operands, {{"scores", webs[web].scores}, {"body", std::move(extraction).finish()}});
      for (size_t i = 0; i < results.size(); ++i) mapped[{webs[web].exits.at(products[i]), 0}] = results[i];
    }
  }
  return prune(std::move(builder).finish(mapped.at(graph.outputs())));
}

}  // namespace wootz::passes
