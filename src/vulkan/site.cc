#include "vulkan/site.h"

#include "vulkan/kernels/movement.h"
#include "vulkan/planner.h"

namespace wootz::vulkan {

Site::Site(Planner& planner, const ir::Graph& graph, const ir::Node& node, std::vector<Extent> operands,
           std::vector<Extent> results, std::vector<bool> wanted)
    : planner_(planner),
      graph_(graph),
      node_(node),
      operands_(std::move(operands)),
      results_(std::move(results)),
      wanted_(std::move(wanted)) {}

const Limits& Site::limits() const { return planner_.limits(); }

Extent Site::scratch(int64_t bytes) const { return planner_.scratch(bytes); }

void Site::with_own_scratch(FunctionRef<void()> work) const { planner_.with_own_scratch(work); }

Extent Site::constant(std::span<const std::byte> content) const { return planner_.constant(content); }

void Site::launch(const Launch& launch) const { planner_.launch(launch); }

void Site::run(const Chain& chain) const { planner_.run({chain}); }

void Site::copy(const View& source, const View& target, int64_t count) const {
  run(copying(source, target, count));
}

void Site::fill_zeros(Extent target) const {
  const DType dtype = target.offset % 4 == 0 && target.bytes % 4 == 0 ? DType::kInt32 : DType::kBool;
  run({.steps = {{Step::Code::kLoad, dtype, Step::Operand::kLiteral}, Step::store({target, dtype})},
       .shape = {1, target.bytes / size_of(dtype), 1}});
}

void Site::reduce(ir::Function function, const View& source, const Shape& outer_length_inner,
                  Extent target) const {
  run(reducing(function, source, outer_length_inner, target));
}

void Site::run_plainly(const ir::Graph& region, const std::vector<Extent>& inputs,
                       const std::vector<Extent>& outputs) const {
  planner_.walk(region, nullptr, inputs, region.outputs(), outputs);
}

}  // namespace wootz::vulkan
