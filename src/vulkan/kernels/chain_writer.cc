#include "vulkan/kernels/chain_writer.h"

#include <algorithm>

namespace wootz::vulkan {

using enum Step::Code;
using Operand = Step::Operand;

ChainWriter::Id ChainWriter::read(const View& view) {
  values_.push_back({Step::load(view)});
  return static_cast<Id>(values_.size()) - 1;
}

ChainWriter::Id ChainWriter::head() {
  values_.push_back({{kLoad, DType::kFloat32, Operand::kHead}});
  return static_cast<Id>(values_.size()) - 1;
}

uint32_t ChainWriter::take_register() {
  if (free_registers_.empty()) return chain_.registers++;
  const uint32_t number = free_registers_.back();
  free_registers_.pop_back();
  return number;
}

void ChainWriter::keep_running() {
  Step& source = values_[running_].source;
  source.operand = Operand::kRegister;
  source.number = take_register();
  chain_.steps.push_back({kKeep, source.dtype, Operand::kNone, source.number});
}

// For a step that replaces the running value, and takes `uses` of `id` from there.
void ChainWriter::make_running(Id id, int uses) {
  if (running_ != kNone && values_[running_].source.operand == Operand::kNone &&
      values_[running_].uses_left > (id == running_ ? uses : 0))
    keep_running();
  if (id != running_) chain_.steps.push_back(values_[id].source);
  running_ = id;
}

void ChainWriter::release(Id id) {
  if (--values_[id].uses_left == 0 && values_[id].source.operand == Operand::kRegister)
    free_registers_.push_back(values_[id].source.number);
}

ChainWriter::Id ChainWriter::apply(ir::Function function, const std::vector<Id>& operands, DType result,
                                   int uses) {
  Step step{kLoad};
  if (function == ir::Function::kSelect) {
    const Id otherwise = operands[2];
    const bool needs_register = values_[otherwise].source.operand != Operand::kRegister;
    const uint32_t number = needs_register ? take_register() : values_[otherwise].source.number;
    if (needs_register) {
      make_running(otherwise, values_[otherwise].uses_left);
      chain_.steps.push_back({kKeep, result, Operand::kNone, number});
    }
    // A computed value keeps the register; one in memory has it for this step.
    const bool is_borrowed = needs_register && values_[otherwise].source.operand != Operand::kNone;
    if (needs_register && !is_borrowed)
      values_[otherwise].source = {kLoad, result, Operand::kRegister, number};
    make_running(operands[0], 1);
    step = values_[operands[1]].source;
    step.third = number;
    if (is_borrowed) free_registers_.push_back(number);
  } else {
    const bool is_swapped = operands.back() == running_ && operands.front() != running_;
    const Id first = is_swapped ? operands.back() : operands.front();
    const Id second = is_swapped ? operands.front() : operands.back();
    make_running(first, static_cast<int>(std::ranges::count(operands, first)));
    step = first == second ? Step{kLoad, values_[first].source.dtype} : values_[second].source;
    step.is_swapped = is_swapped;
    step.third = static_cast<uint32_t>(result);
  }
  step.code = Step::code_of(function);
  chain_.steps.push_back(step);
  for (const Id operand : operands) release(operand);
  values_.push_back({{kLoad, result}, uses});
  return running_ = static_cast<Id>(values_.size()) - 1;
}

void ChainWriter::store(Id id, Extent target) {
  make_running(id, values_[id].uses_left);
  chain_.steps.push_back(Step::store({target, values_[id].source.dtype}));
}

void ChainWriter::spill(Id id, Extent target) {
  store(id, target);
  release(id);
}

void ChainWriter::reduce(Id id, Extent total) {
  make_running(id, values_[id].uses_left);
  chain_.steps.push_back(
      {kReduce, DType::kFloat32, Operand::kNone, static_cast<uint32_t>(chain_.totals.size())});
  chain_.totals.push_back(total);
  release(id);
}

Chain ChainWriter::finish(const Shape& shape) && {
  chain_.shape = shape;
  return std::move(chain_);
}

}  // namespace wootz::vulkan
