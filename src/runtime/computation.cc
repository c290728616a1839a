#include "runtime/computation.h"

#include <chrono>
#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "passes/passes.h"
#include "runtime/device.h"

namespace wootz::runtime {

Computation::Computation(std::string name, ir::Graph graph, std::vector<bool> weights, Placement /*placement*/)
    : name_(std::move(name)),
      graph_(std::move(graph)),
      static_inputs_(passes::find_static_inputs(graph_)),
      weights_(std::move(weights)) {
  weights_.resize(graph_.inputs().size());
}

std::vector<Tensor> Computation::operator()(ir::Operands inputs) {
  require(inputs.size() == graph_.inputs().size(), name_, " takes ", graph_.inputs().size(), " inputs, not ",
          inputs.size());
  const FlushDenormals flush;
  const std::shared_ptr<const Program> program = program_for(inputs);
  const auto start = std::chrono::steady_clock::now();
  std::vector<Tensor> outputs = program->run(inputs, store_, *pool_);
  tally_->nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  ++tally_->calls;
  return outputs;
}

// All that a program depends on: each input's type and shape, and the bytes of the static ones.
std::vector<int64_t> Computation::signature_of(ir::Operands inputs) const {
  std::vector<int64_t> signature;
  signature.reserve(4 * inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    signature.push_back(static_cast<int64_t>(input.dtype()));
    signature.push_back(input.shape().rank());
    signature.insert(signature.end(), input.shape().begin(), input.shape().end());
    if (!static_inputs_[i] || input.count() == 0) continue;
    const size_t end = signature.size();
    signature.resize(end + divide_up(input.bytes(), sizeof(int64_t)));
    std::memcpy(&signature[end], input.data(), input.bytes());
  }
  return signature;
}

std::shared_ptr<const Program> Computation::program_for(ir::Operands inputs) {
  std::vector<int64_t> signature = signature_of(inputs);
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(programs_, signature, &Compiled::signature);
      found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
    return found->program;
  }
  const ir::Backend& backend = choose_backend();
  auto program = std::make_shared<const Program>(passes::specialize(graph_, inputs), backend, weights_);
  if (tally_ == nullptr) {
    const auto ops = std::ranges::count_if(
        graph_.nodes(), [](const ir::Node& node) { return !node.is(ir::kInput) && !node.is(ir::kConstant); });
    tally_ = &report::open_tally(name_, backend.device(), ops, program->kernel_count());
  }
  ++tally_->compilations;
  if (programs_.size() == kMaxPrograms) programs_.pop_back();
  programs_.push_front({std::move(signature), program});
  return program;
}

}  // namespace wootz::runtime
