// A fused op is one chain. If a product is its head, that runs the chain on its results as it makes them,
// unless the chain has sums: those need workgroups of another shape.

#include <set>

#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/reduction.h"
#include "vulkan/kernels/chain_writer.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/planner.h"

namespace wootz::vulkan {
namespace {

class Fused {
 public:
  explicit Fused(const Site& site)
      : site_(site),
        body_(*site.attributes().get<ir::Region>("body")),
        head_(ir::find_head(body_)),
        memory_(body_.size()),
        roots_(body_.size()),
        uses_(body_.size()),
        last_uses_(body_.size()) {
    for (int i = 0; i < std::ssize(body_.inputs()); ++i) memory_[body_.inputs()[i].node] = site.operand(i);
    for (int i = 0; i < std::ssize(body_.outputs()); ++i) memory_[body_.outputs()[i].node] = site.result(i);
    for (int id = 0; id < body_.size(); ++id) {
      const ir::Node& node = body_.node(id);
      roots_[id] = node.is(ir::kAlias) ? roots_[node.operands[0].node] : id;
      if (!node.is(ir::kElementwise) && !node.is(ir::kReduceMiddle)) continue;
      for (const ir::Value operand : node.operands) {
        ++uses_[roots_[operand.node]];
        last_uses_[roots_[operand.node]] = id;
      }
      if (node.is(ir::kReduceMiddle)) sums_.push_back(id);
      count_ = body_.count(node.operands[0]);
    }
  }

  void plan() {
    const Extent head_place = head_ ? place_head() : Extent{};
    const Chain chain = write_chain(head_place);
    if (chain.registers > Chain::kMostRegisters || turns_of(chain) > kMostTurns)
      return site_.run_plainly(body_, site_.operands(), site_.results());
    if (head_ && run_head(head_place)) return;
    site_.run(chain);
    for (const int id : sums_) {
      if (!is_in_chain(id)) site_.add_up(terms_.at(id), shape_of_sum(id), memory_[id]);
    }
  }

 private:
  const Shape& shape_of_sum(int id) const { return body_.shape(body_.node(id).operands[0]); }

  // The sums of other shapes than the first have their terms stored, and are made afterwards.
  bool is_in_chain(int sum) const { return shape_of_sum(sum) == shape_of_sum(sums_[0]); }

  // The head may borrow a result that is written no earlier than the head's last use.
  Extent place_head() const {
    if (memory_[head_->node].bytes > 0) return memory_[head_->node];
    for (const ir::Value output : body_.outputs()) {
      if (output.node >= last_uses_[head_->node] && body_.producer(output).is(ir::kElementwise) &&
          body_.dtype(output) == DType::kFloat32)
        return memory_[output.node];
    }
    return site_.scratch_floats(count_);
  }

  // Without a place for the head, the chain is its epilogue.
  Chain write_chain(std::optional<Extent> head_place) {
    ChainWriter writer(
        static_cast<int>(std::ranges::count_if(sums_, [&](int id) { return is_in_chain(id); })));
    std::vector<ChainWriter::Id> ids(body_.size());
    for (int id = 0; id < body_.size(); ++id) {
      const ir::Node& node = body_.node(id);
      const DType dtype = node.results[0].dtype;
      std::vector<ChainWriter::Id> operands;
      for (const ir::Value operand : node.operands) operands.push_back(ids[roots_[operand.node]]);
      if (node.is(ir::kInput)) {
        ids[id] = writer.read({memory_[id], dtype});
      } else if (node.is(ir::kWindow)) {
        ids[id] =
            writer.read({memory_[roots_[node.operands[0].node]], dtype, ir::Window::of(node.attributes)});
      } else if (node.is(ir::kElementwise)) {
        ids[id] = writer.apply(node.attributes.get<ir::Function>("function"), operands, dtype, uses_[id]);
        if (memory_[id].bytes > 0) writer.store(ids[id], memory_[id]);
      } else if (node.is(ir::kReduceMiddle)) {
        is_in_chain(id) ? writer.reduce(operands[0], memory_[id])
                        : writer.spill(operands[0], terms_[id] = site_.scratch_floats(count_));
      } else if (ir::can_be_head(node)) {
        ids[id] = head_place ? writer.read({*head_place}) : writer.head();
        if (!head_place && memory_[id].bytes > 0) writer.store(ids[id], memory_[id]);
      }
    }
    return std::move(writer).finish(sums_.empty() ? Shape{1, count_, 1} : shape_of_sum(sums_[0]));
  }

  // A product runs its epilogue many times in each invocation, beside its own loops, bindings and registers.
  static bool suits_product(const Chain& epilogue) {
    std::set<int64_t> inputs;
    for (const Access& access : accesses_of(epilogue)) {
      if (access.extent.area == Extent::Area::kInput) inputs.insert(access.extent.input);
    }
    return turns_of(epilogue) <= kMostTurns / 32 && inputs.size() <= kWindows / 2 && epilogue.registers <= 12;
  }

  // Gives whether the product has run the chain.
  bool run_head(Extent place) {
    const ir::Node& node = body_.producer(*head_);
    Site head(site_.planner(), body_, node,
              {memory_[roots_[node.operands[0].node]], memory_[roots_[node.operands[1].node]]}, {place},
              {true});
    const std::optional<Chain> epilogue =
        sums_.empty() ? std::optional(write_chain(std::nullopt)) : std::nullopt;
    if (epilogue && suits_product(*epilogue)) head.offer_epilogue(&*epilogue);
    const int64_t before = site_.planner().fused_epilogues();
    plan_kernel(head);
    return site_.planner().fused_epilogues() > before;
  }

  const Site& site_;
  const ir::Graph& body_;
  std::optional<ir::Value> head_;
  std::vector<Extent> memory_;  // Of the nodes that are inputs or outputs.
  std::vector<int> roots_;      // Aliases do not matter to a flat pass.
  std::vector<int> uses_, last_uses_, sums_;
  std::map<int, Extent> terms_;
  int64_t count_ = 0;
};

}  // namespace

void plan_fused(const Site& site) { Fused(site).plan(); }

void plan_elementwise(const Site& site) {
  ChainWriter writer;
  std::vector<ChainWriter::Id> operands(site.operands().size());
  for (int i = 0; i < std::ssize(operands); ++i) operands[i] = writer.read({site.operand(i), site.dtype(i)});
  writer.store(writer.apply(site.attributes().get<ir::Function>("function"), operands,
                            site.node().results[0].dtype, 0),
               site.result());
  site.run(std::move(writer).finish({1, site.result_shape().count(), 1}));
}

}  // namespace wootz::vulkan
