// A step is recorded once, so a loop's steps are written out, and a branch takes both ways and keeps one.

#include "ir/ops/control.h"

#include <array>

#include "base/error.h"
#include "vulkan/kernels/chain_writer.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/planner.h"

namespace wootz::vulkan {
namespace {

using Role = ir::Scan::Role;

void plan_block(const Site& site, const ir::Scan& scan, int64_t block) {
  const ir::Graph& body = scan.is_short(block) ? *scan.short_body : *scan.body;
  const std::vector<int> states = scan.states();
  const auto part_of = [&](Extent whole, ir::Value value, std::optional<int64_t> position, bool is_shared) {
    const int64_t step_bytes = position ? whole.bytes / scan.steps : whole.bytes;
    return whole.slice(position.value_or(0) * step_bytes +
                           (is_shared ? 0 : step_bytes / scan.rows * scan.block_rows * block),
                       body.bytes(value));
  };
  std::vector<Extent> inputs(scan.roles.size());
  std::vector<Extent> outputs(body.outputs().size());
  std::vector<std::array<Extent, 2>> buffers;  // A state is written to each in turn, while the other is read.
  for (int i = 0; i < std::ssize(inputs); ++i) {
    inputs[i] = part_of(site.operand(i), body.inputs()[i], std::nullopt, scan.shared[i]);
    if (scan.roles[i] == Role::kState)
      buffers.push_back({site.scratch(inputs[i].bytes), site.scratch(inputs[i].bytes)});
  }
  for (int64_t step = 0; step < scan.steps; ++step) {
    const int64_t position = scan.position(step);
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (scan.roles[i] == Role::kSequence)
        inputs[i] = part_of(site.operand(i), body.inputs()[i], position, scan.shared[i]);
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const bool is_state = i < std::ssize(states);
      outputs[i] = is_state && step + 1 < scan.steps
                       ? buffers[i][step % 2]
                       : part_of(site.result(i), body.outputs()[i],
                                 is_state ? std::nullopt : std::optional(position), false);
    }
    site.planner().walk(body, site.planner().memory_of(body), inputs, body.outputs(), outputs);
    for (size_t i = 0; i < states.size(); ++i) inputs[states[i]] = outputs[i];
  }
}

}  // namespace

void plan_scan_loop(const Site& site) {
  const ir::Scan scan = ir::Scan::of(site.attributes());
  if (scan.steps * scan.blocks() > Agenda::kMostEntries)
    fail(ErrorCode::kUnsupported, "a loop has ", scan.steps, " steps");
  for (int64_t block = 0; block < scan.blocks(); ++block) plan_block(site, scan, block);
}

// Bad data on the way not taken is a fault all the same, and sends the step to the CPU.
void plan_branch(const Site& site) {
  const std::vector<Extent> inputs(site.operands().begin(), site.operands().end() - 1);
  std::vector<Extent> others;
  for (const Extent& result : site.results()) others.push_back(site.scratch(result.bytes));
  for (const auto& [name, outputs] : {std::pair{"then", site.results()}, std::pair{"else", others}}) {
    const ir::Graph& way = *site.attributes().get<ir::Region>(name);
    site.planner().walk(way, site.planner().memory_of(way), inputs, way.outputs(), outputs);
  }
  for (int i = 0; i < std::ssize(others); ++i) {
    const DType dtype = site.node().results[i].dtype;
    const int64_t count = site.result_shape(i).count();
    ChainWriter writer;
    const std::vector operands = {
        writer.read({site.operands().back(), DType::kBool, ir::Window{{count}, {0}}}),
        writer.read({site.result(i), dtype}), writer.read({others[i], dtype})};
    writer.store(writer.apply(ir::Function::kSelect, operands, dtype, 0), site.result(i));
    site.run(std::move(writer).finish({1, count, 1}));
  }
}

}  // namespace wootz::vulkan
