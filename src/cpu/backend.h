#pragma once

#include "ir/backend.h"

namespace wootz::cpu {

class Backend final : public ir::Backend {
 public:
  std::string device() const override { return "cpu"; }
  std::string description() const override;
  std::unique_ptr<ir::Executable> compile(const ir::Graph& graph, const ir::MemoryPlan& plan,
                                          const std::vector<bool>& weights) const override;
};

}  // namespace wootz::cpu
