#include "ir/ops/custom.h"

#include "cpu/kernels/kernels.h"

namespace wootz::cpu {
namespace {

// The user's function, on the step's own memory.
class Custom final : public Kernel {
 public:
  explicit Custom(const Site& site)
      : op_(ir::custom_op(site.node.attributes.get<std::string>("name"))), results_(site.node.results) {
    for (const ir::Value operand : site.node.operands) operands_.push_back(site.graph.type(operand));
  }

  void run(const Invocation& call) const override {
    op_.compute(views(operands_, call.operands), views(results_, call.results));
  }

 private:
  static std::vector<Tensor> views(const std::vector<ir::Type>& types, void* const* places) {
    std::vector<Tensor> tensors;
    tensors.reserve(types.size());
    for (const ir::Type& type : types)
      tensors.emplace_back(type.dtype, type.shape.value(),
                           Buffer(Buffer(), static_cast<std::byte*>(*places++)));
    return tensors;
  }

  const ir::CustomOp& op_;
  std::vector<ir::Type> operands_, results_;
};

}  // namespace

std::unique_ptr<Kernel> make_custom(const Site& site) { return std::make_unique<Custom>(site); }

}  // namespace wootz::cpu
