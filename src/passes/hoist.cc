// Cheap element-wise work stays in the loop even if it need not: fused there, it costs less than a stack
// does.

#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/scan_editor.h"

namespace wootz::passes {

using namespace ir;

namespace {

bool gains_from_stacking(const Graph& body, int id) {
  const Node& node = body.node(id);
  // On so little, a kernel's call costs more than its work.
  constexpr int64_t kTinyCount = 128;
  if (node.is(kTake) || body.count({id, 0}) <= kTinyCount) return true;
  if (!node.is(kGemm)) return false;
  // With very short sums, a product is done sooner than its stack is written and read.
  constexpr int64_t kShortestSum = 8;
  return GemmSizes::of(body.shape(node.operands[0]), body.shape(node.operands[1]), node.attributes).k >=
         kShortestSum;
}

std::vector<bool> find_moved(const ScanEditor& editor) {
  const Graph& body = editor.body();
  std::vector<bool> movable(body.size());
  for (int id = 0; id < body.size(); ++id) {
    movable[id] = !editor.recurs({id, 0}) && editor.can_move(id) &&
                  (!editor.varies({id, 0}) || editor.stack_bytes({id, 0}) <= kMaxExtraStackBytes) &&
                  std::ranges::all_of(body.node(id).operands, [&](Value operand) {
                    return movable[operand.node] || editor.is_outside(operand);
                  });
  }
  std::vector<bool> moved(body.size());
  for (size_t i = editor.state_count(); i < body.outputs().size(); ++i) moved[body.outputs()[i].node] = true;
  for (int id = body.size() - 1; id >= 0; --id) {
    moved[id] = movable[id] && (moved[id] || !editor.varies({id, 0}) || gains_from_stacking(body, id));
    if (!moved[id]) continue;
    for (const Value operand : body.node(id).operands) moved[operand.node] = true;
  }
  return moved;
}

std::optional<Values> hoist_from(Builder& builder, const Node& node) {
  if (!node.is(kScanLoop)) return std::nullopt;
  ScanEditor editor(builder, node);
  const std::vector<bool> moved = find_moved(editor);
  for (int id = 0; id < editor.body().size(); ++id) {
    if (moved[id]) editor.move(id);
  }
  const Values stacked(editor.body().outputs().begin() + static_cast<int64_t>(editor.state_count()),
                       editor.body().outputs().end());
  editor.rebuild(std::vector(editor.state_count(), true), stacked);
  Values results;
  for (size_t i = 0; i < editor.state_count(); ++i) results.push_back(editor.last_value(i));
  for (const Value value : stacked) results.push_back(editor.stack(value));
  return results;
}

}  // namespace

Graph hoist(const Graph& graph) { return rewrite(graph, &hoist_from); }

}  // namespace wootz::passes
