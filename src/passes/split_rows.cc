// A value goes "by rows" if its elements, in order, are one equal part for each row of the batch, and each
// part follows from that row alone. A body whose outputs all go by rows can be narrowed to any number of
// them.

#include <numeric>

#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/softmax.h"
#include "ir/ops/window.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// The first axis that is longer than 1, or the rank.
int64_t lead_axis(const Shape& shape) {
  return std::ranges::find_if(shape, [](int64_t size) { return size != 1; }) - shape.begin();
}

int64_t lead_size(const Shape& shape) {
  return lead_axis(shape) < shape.rank() ? shape[lead_axis(shape)] : 1;
}

class Splitter {
 public:
  Splitter(const Scan& scan, int64_t rows)
      : scan_(scan), body_(*scan.body), rows_(rows), by_rows_(body_), whole_(body_) {}

  // Marks how each value is needed. Gives false if rows meet.
  bool analyse() {
    for (const Value output : body_.outputs()) by_rows_[output] = true;
    for (int id = body_.size() - 1; id >= 0; --id) {
      const Node& node = body_.node(id);
      for (Value value{id, 0}; value.index < std::ssize(node.results); ++value.index) {
        for (const Value operand : node.operands) whole_[operand] |= whole_[value];
        if (!by_rows_[value]) continue;
        const std::optional<std::vector<bool>> operands = operands_by_rows(node);
        if (!operands || !divides(body_.shape(value))) return false;
        for (size_t i = 0; i < node.operands.size(); ++i)
          ((*operands)[i] ? by_rows_ : whole_)[node.operands[i]] = true;
      }
    }
    return std::ranges::all_of(scan_.states(), [&](int state) {
      const Value input = body_.inputs()[state];
      by_rows_[input] = true;
      return !whole_[input];
    });
  }

  // What all blocks read at every step, such as weights.
  int64_t shared_bytes() const {
    int64_t bytes = 0;
    for (const Node& node : body_.nodes()) {
      if (node.is(kGemm) && whole_[node.operands[1]])
        bytes += body_.count(node.operands[1]) * size_of(DType::kFloat32);
    }
    return bytes;
  }

  Values add(Builder& builder, const Node& node, int64_t block_rows) const {
    Scan split{.steps = scan_.steps, .reverse = scan_.reverse, .rows = rows_, .block_rows = block_rows};
    Values operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      for (const bool is_shared : {false, true}) {
        if (!(is_shared ? whole_ : by_rows_)[body_.inputs()[i]]) continue;
        operands.push_back(node.operands[i]);
        split.roles.push_back(scan_.roles[i]);
        split.shared.push_back(is_shared);
      }
    }
    split.body = narrowed(block_rows);
    if (rows_ % block_rows > 0) split.short_body = narrowed(rows_ % block_rows);
    Values results = builder.add_all(kScanLoop, operands, split.attributes());
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = alias(builder, results[i], node.results[i].shape.value());
    return results;
  }

 private:
  bool divides(const Shape& shape) const { return shape.count() > 0 && lead_size(shape) % rows_ == 0; }

  // Whether each row's part of a window lies in that row's part of a tensor of `count` elements.
  bool keeps_rows(const Window& window, int64_t count) const {
    if (!divides(window.shape) || count % rows_ != 0) return false;
    const int64_t lead = lead_axis(window.shape);
    int64_t lowest = window.offset;
    int64_t highest = window.offset;
    for (int64_t axis = lead; axis < window.shape.rank(); ++axis) {
      const int64_t size = window.shape[axis] / (axis == lead ? rows_ : 1);
      (window.strides[axis] < 0 ? lowest : highest) += (size - 1) * window.strides[axis];
    }
    return window.strides[lead] * window.shape[lead] == count && lowest >= 0 && highest < count / rows_;
  }

  // For a node whose results go by rows, which operands do. The others are needed whole.
  std::optional<std::vector<bool>> operands_by_rows(const Node& node) const {
    std::vector<bool> marks(node.operands.size(), true);
    const auto shape = [&](int operand) { return body_.shape(node.operands[operand]); };
    const auto provided = [&](bool condition) { return condition ? std::optional(marks) : std::nullopt; };
    const Shape& result = node.results[0].shape.value();
    if (node.is(kInput) || node.is(kAlias) || node.is(kElementwise)) return marks;
    if (node.is(kJoin) || node.is(kReduceMiddle) || node.is(kLocateExtreme) || node.is(kCrossEntropy))
      return provided(result[0] > 1);
    if (node.is(kSoftmax)) return provided(lead_axis(result) < result.rank() - 1);
    if (node.is(kWindow) && divides(result)) {
      const Window window = Window::of(node.attributes);
      marks[0] = window.strides[lead_axis(result)] != 0;
      return provided(!marks[0] || keeps_rows(window, shape(0).count()));
    }
    if (node.is(kEmbed)) {
      marks.back() = false;
      return provided(std::ranges::all_of(Window::all_of(node.attributes), [&](const Window& window) {
        return keeps_rows(window, result.count());
      }));
    }
    if (node.is(kGemm)) {
      marks = {result[0] == 1 || shape(0)[0] > 1, shape(1)[0] > 1};
      return provided(result[0] > 1 || (result[1] > 1 && !node.attributes.get<bool>("transpose_a")));
    }
    if (node.is(kTake)) {
      marks[0] = result[0] > 1;
      return provided(result[0] > 1 || (result[1] == 1 && result[2] > 1));
    }
    return std::nullopt;
  }

  Region narrowed(int64_t rows) const {
    Builder builder(Graph::Kind::kFixed);
    ValueMap<Value> parts(body_);
    ValueMap<Value> wholes(body_);
    const auto narrow = [&](Shape shape) {
      shape[lead_axis(shape)] = lead_size(shape) / rows_ * rows;
      return shape;
    };
    for (const Value input : body_.inputs()) {
      if (by_rows_[input]) parts[input] = builder.input({body_.dtype(input), narrow(body_.shape(input))});
      if (whole_[input]) wholes[input] = builder.input(body_.type(input));
    }
    for (int id = 0; id < body_.size(); ++id) {
      Node node = body_.node(id);
      if (node.is(kInput)) continue;
      if (is_marked(whole_, id)) wholes.set(id, copy_node(builder, node, wholes.at(node.operands)));
      if (!is_marked(by_rows_, id)) continue;
      const std::vector<bool> marks = operands_by_rows(node).value();
      for (size_t i = 0; i < marks.size(); ++i)
        node.operands[i] = (marks[i] ? parts : wholes)[node.operands[i]];
      if (node.is(kAlias) || node.is(kWindow) || node.is(kEmbed))
        node.attributes.set({"shape", narrow(node.attributes.get<Shape>("shape"))});
      if (node.is(kEmbed)) node.attributes.set({"whole", narrow(node.attributes.get<Shape>("whole"))});
      parts.set(id, copy_node(builder, node, node.operands));
    }
    return std::make_shared<const Graph>(std::move(builder).finish(parts.at(body_.outputs())));
  }

  bool is_marked(const ValueMap<bool>& marks, int id) const {
    for (Value value{id, 0}; value.index < std::ssize(body_.node(id).results); ++value.index) {
      if (marks[value]) return true;
    }
    return false;
  }

  const Scan& scan_;
  const Graph& body_;
  const int64_t rows_;
  ValueMap<bool> by_rows_, whole_;
};

// The rows in a block, or all of them if blocks would not pay.
int64_t choose_block_rows(const Scan& scan, int64_t rows, int64_t shared_bytes, int threads) {
  constexpr int64_t kLeastWork = 1 << 17;     // Elements, over all steps, that are worth waking a thread for.
  constexpr int64_t kCachedBytes = 1 << 20;   // Larger weights come from afar at each step of each block,
  constexpr int64_t kRowsPerWeightRead = 32;  // which takes so many rows to hide.
  constexpr int64_t kLargestBlock = 64;       // Its values stay in the cache from step to step.
  constexpr int64_t kTileRows = 4;
  int64_t work = 0;
  for (const Node& node : scan.body->nodes()) work += node.results[0].shape.value().count();
  const int64_t blocks = round_up(divide_up(rows, kLargestBlock), threads);
  int64_t block_rows = divide_up(rows, blocks);
  if (block_rows > 2 * kTileRows) block_rows = round_up(block_rows, kTileRows);
  const bool starves = shared_bytes > kCachedBytes && block_rows < kRowsPerWeightRead;
  return starves || work < kLeastWork / scan.steps ? rows : block_rows;
}

}  // namespace

Graph split_rows(const Graph& graph, int threads) {
  return rewrite(graph, [&](Builder& builder, const Node& node) -> std::optional<Values> {
    if (!node.is(kScanLoop)) return std::nullopt;
    const Scan scan = Scan::of(node.attributes);
    int64_t rows = 0;
    for (const Value output : scan.body->outputs())
      rows = std::gcd(rows, lead_size(scan.body->shape(output)));
    if (rows <= 1) return std::nullopt;
    Splitter splitter(scan, rows);
    if (!splitter.analyse()) return std::nullopt;
    const int64_t block_rows = choose_block_rows(scan, rows, splitter.shared_bytes(), threads);
    return block_rows < rows ? std::optional(splitter.add(builder, node, block_rows)) : std::nullopt;
  });
}

}  // namespace wootz::passes
