// Code that loops in Python, as TimeDistributed does, cuts a tensor into slices and does the same to each.
// Nodes that differ only in which slice they stem from form a family, and one node on the whole replaces it.

#include <map>
#include <set>

#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/stacking.h"

namespace wootz::passes {

using namespace ir;

namespace {

class Reroller {
 public:
  explicit Reroller(const Graph& graph) : graph_(graph), members_(graph.size()), mapped_(graph) {
    for (int id = 0; id < graph.size(); ++id) {
      if (!enrol_slice(id)) enrol_by_operands(id);
    }
  }

  Graph run() && {
    copy_inputs(builder_, graph_, mapped_);
    for (int id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_.node(id);
      if (node.is(kInput)) continue;
      builder_.set_source(node.source);
      if (Family* family = members_[id].family; family != nullptr && family->is_whole()) {
        mapped_[{id, 0}] = slice_of(*family, node, members_[id].position);
      } else if (const Family* restacked = restacked_by(node)) {
        mapped_[{id, 0}] = alias(builder_, restacked->stack.value(), graph_.shape({id, 0}));
      } else {
        keep_node(builder_, graph_, id, mapped_);
      }
    }
    return std::move(builder_).finish(mapped_.at(graph_.outputs()));
  }

 private:
  // Fewer slices, such as the gates of a cell, are seldom treated alike, and are cheap if they are.
  static constexpr int64_t kFewestSlices = 5;

  struct Family {
    int example;
    int64_t size;
    bool slices_source;
    std::set<int64_t> positions = {};
    std::optional<Value> stack = {};

    // Then the families of its operands are whole too.
    bool is_whole() const { return std::ssize(positions) == size; }
  };

  struct Member {
    Family* family = nullptr;
    int64_t position = 0;
  };

  // For each operand, its family, or else the value that all the members share.
  using Origins = std::vector<std::pair<const Family*, Value>>;

  void enrol(int id, const Origins& origins, int64_t position, int64_t size, bool slices_source) {
    const Node& node = graph_.node(id);
    auto [entry, last] = families_.equal_range(origins);
    for (; entry != last; ++entry) {
      const Node& example = graph_.node(entry->second.example);
      if (example.op == node.op && example.results == node.results &&
          (slices_source || example.attributes == node.attributes)) {
        break;
      }
    }
    if (entry == last) entry = families_.emplace(origins, Family{id, size, slices_source});
    entry->second.positions.insert(position);
    members_[id] = {&entry->second, position};
  }

  bool enrol_slice(int id) {
    const Node& node = graph_.node(id);
    if (!node.is(kWindow) || members_[node.operands[0].node].family != nullptr) return false;
    const Window flat = Window::of(node.attributes).collapsed();
    const int64_t length = flat.shape[0];
    const int64_t total = graph_.count(node.operands[0]);
    if (flat.strides != Dims{1} || length == 0 || total % length != 0 || flat.offset % length != 0 ||
        total / length < kFewestSlices) {
      return false;
    }
    enrol(id, {{nullptr, unaliased(graph_, node.operands[0])}}, flat.offset / length, total / length, true);
    return true;
  }

  void enrol_by_operands(int id) {
    const Node& node = graph_.node(id);
    Origins origins;
    std::vector<bool> varies;
    Member last;
    for (const Value operand : node.operands) {
      const Member member = members_[operand.node];
      varies.push_back(member.family != nullptr);
      origins.emplace_back(member.family, varies.back() ? Value{} : operand);
      if (member.family == nullptr) continue;
      if (last.family != nullptr &&
          (last.position != member.position || last.family->size != member.family->size))
        return;
      last = member;
    }
    if (last.family != nullptr && node.results.size() == 1 && can_stack(graph_, node, varies))
      enrol(id, origins, last.position, last.family->size, false);
  }

  Value slice_of(Family& family, const Node& node, int64_t position) {
    const Shape& shape = node.results[0].shape.value();
    if (!family.stack && family.slices_source) {
      family.stack = alias(builder_, mapped_[node.operands[0]], Shape{family.size} + shape);
    } else if (!family.stack) {
      std::vector<Stack> operands;
      for (const Value operand : node.operands) {
        const Family* origin = members_[operand.node].family;
        operands.push_back({origin != nullptr ? origin->stack.value() : mapped_[operand], origin != nullptr});
      }
      family.stack = add_stacked(builder_, node, operands, family.size)[0];
    }
    return read_window(builder_, *family.stack, {shape, row_major_strides(shape), position * shape.count()});
  }

  // The family that this node puts together again, whole and in order, if it does.
  const Family* restacked_by(const Node& node) const {
    if (!node.is(kEmbed) && !(node.is(kJoin) && graph_.shape(node.operands[0])[0] == 1)) return nullptr;
    const Family* family = members_[node.operands[0].node].family;
    const int64_t parts = std::ssize(node.operands) - (node.is(kEmbed) ? 1 : 0);
    const int64_t length = graph_.count(node.operands[0]);
    if (family == nullptr || !family->is_whole() || family->size != parts ||
        node.results[0].shape.value().count() != parts * length) {
      return nullptr;
    }
    const std::vector<Window> windows =
        node.is(kEmbed) ? Window::all_of(node.attributes) : std::vector<Window>{};
    for (int64_t i = 0; i < parts; ++i) {
      const Member member = members_[node.operands[i].node];
      const Window place = node.is(kEmbed) ? windows[i].collapsed() : Window{{length}, {1}, i * length};
      if (member.family != family || place.strides != Dims{1} || place.offset != member.position * length)
        return nullptr;
    }
    return family;
  }

  const Graph& graph_;
  std::multimap<Origins, Family> families_;
  std::vector<Member> members_;  // By node.
  Builder builder_{Graph::Kind::kFixed};
  ValueMap<Value> mapped_;
};

}  // namespace

Graph reroll(const Graph& graph) { return Reroller(graph).run(); }

}  // namespace wootz::passes
