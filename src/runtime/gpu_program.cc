#include "runtime/gpu_program.h"

#include <algorithm>

#include "passes/passes.h"
#include "runtime/program.h"
#include "vulkan/options.h"

namespace wootz::runtime {
namespace {

using vulkan::Block;
using vulkan::kAreaAlignment;

// Costs, as the bytes that a core copies meanwhile, at some 10 GB a second. An import makes a buffer and has
// the system pin and map its pages, in about 100 microseconds; describing and recording a dispatch takes a
// few.
constexpr int64_t kImportBytes = 1 << 20;
constexpr int64_t kRecordBytes = 32 << 10;

// How old a backup may grow: short of ten seconds, as steps differ in length.
double backup_seconds() {
  const int64_t milliseconds = vulkan::options().backup_milliseconds;
  return milliseconds > 0 ? 1e-3 * static_cast<double>(milliseconds) : 8;
}

}  // namespace

// One call, which has the turn: where its inputs are found or put, and what becomes of its results.
class GpuProgram::Run {
 public:
  Run(GpuProgram& program, ir::Operands inputs, Holdings& holdings)
      : program_(program),
        plan_(program.executable_.plan()),
        inputs_(inputs),
        holdings_(holdings),
        previous_(program.graph_.outputs().size()) {}

  void bind_inputs() {
    const std::shared_ptr<Lodging> last_results = holdings_.results.lock();
    call_.inputs.resize(inputs_.size());
    std::vector<size_t> passing, staying;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::byte* address = inputs_[i].data();
      const bool is_again = std::exchange(holdings_.addresses[i], address) == address;
      if (!is_again) holdings_.weights[i] = nullptr;
      const std::shared_ptr<Resident> resident = residency_.find(inputs_[i]);
      if (resident && resident->lodging == last_results && resident->result_of >= 0)
        previous_[resident->result_of] = resident;
      if (!program_.executable_.reads(static_cast<int64_t>(i))) continue;
      if (resident) call_.inputs[i] = resident->location();
      if (!call_.inputs[i].block) (is_again && holdings_.is_weight[i] ? staying : passing).push_back(i);
    }
    if (last_results) last_results->block = nullptr;
    place(passing, recording_bytes());
    place(staying, 0);
    for (const size_t i : staying) {
      const auto lodging = std::make_shared<Lodging>(Lodging{call_.inputs[i].block});
      new_weights_.emplace_back(i, std::make_shared<Resident>(inputs_[i].buffer(), inputs_[i].bytes(),
                                                              lodging, call_.inputs[i].offset));
    }
  }

  std::vector<Tensor> make_results(BufferPool& pool, Delivery delivery) {
    call_.results = device_.pool.take(Block::Kind::kTensors, plan_.result_bytes);
    call_.workspace = device_.pool.take(Block::Kind::kWorkspace, plan_.workspace_bytes);
    lodging_ = std::make_shared<Lodging>(Lodging{call_.results, holdings_.tally});
    const bool may_defer =
        delivery != Delivery::kAtOnce && residency_.may_defer(holdings_.always_defers) && are_backups_fresh();
    pool.allow(plan_.result_bytes);
    std::vector<Tensor> results;
    results.reserve(plan_.results.size());
    for (size_t i = 0; i < plan_.results.size(); ++i) {
      const ir::Value value = program_.memory_.results[i];
      const DType dtype = program_.graph_.dtype(value);
      const int64_t bytes = program_.graph_.bytes(value);
      const auto resident = std::make_shared<Resident>(nullptr, bytes, lodging_, plan_.results[i].offset,
                                                       program_.output_of_[i]);
      give_host_buffer(*resident, pool, may_defer, delivery == Delivery::kRehearsal);
      results.emplace_back(dtype, program_.graph_.shape(value), Buffer(resident, resident->host.get()));
      if (bytes > 0) new_results_.push_back(resident);
    }
    return results;
  }

  bool execute(vulkan::Traffic& traffic) {
    const Stopwatch watch;
    if (!program_.executable_.run(std::move(call_), traffic)) return false;
    holdings_.seconds = watch.seconds();
    holdings_.results = lodging_;
    for (const auto& resident : new_results_) residency_.add(resident);
    for (const auto& [input, resident] : new_weights_) residency_.add(holdings_.weights[input] = resident);
    return true;
  }

 private:
  // A block that is borrowed for one call has that call recorded anew.
  int64_t recording_bytes() const { return kRecordBytes * std::ssize(plan_.dispatches); }

  // Borrows the large ones among these inputs, if that spares more than `cost` in all, and uploads the rest.
  void place(std::vector<size_t> numbers, int64_t cost) {
    const auto gain = [&](size_t i) { return std::max<int64_t>(inputs_[i].bytes() - kImportBytes, 0); };
    int64_t total = 0;
    for (const size_t i : numbers) total += gain(i);
    std::erase_if(numbers, [&](size_t i) {
      if (total <= cost || gain(i) == 0) return false;
      call_.inputs[i] = vulkan::borrow(device_.connection, inputs_[i]).value_or(vulkan::Location{});
      return call_.inputs[i].block != nullptr;
    });
    upload(numbers);
  }

  // Puts these inputs in one new block.
  void upload(const std::vector<size_t>& numbers) {
    if (numbers.empty()) return;
    int64_t bytes = 0;
    for (const size_t i : numbers) {
      call_.inputs[i].offset = bytes;
      bytes += round_up(inputs_[i].bytes(), kAreaAlignment);
    }
    const vulkan::Lease block = device_.pool.take(Block::Kind::kTensors, bytes);
    for (const size_t i : numbers) {
      call_.inputs[i].block = block;
      call_.uploads.push_back({inputs_[i].data(), call_.inputs[i], inputs_[i].bytes()});
    }
  }

  // They must last through this call and the next, which would renew them.
  bool are_backups_fresh() const {
    return std::ranges::all_of(previous_, [&](const std::shared_ptr<Resident>& previous) {
      const double age = previous && previous->is_stale ? previous->backup.age.seconds() : 0;
      return age + 2 * holdings_.seconds < backup_seconds();
    });
  }

  void give_host_buffer(Resident& resident, BufferPool& pool, bool may_defer, bool is_rehearsal) {
    const int64_t output = resident.result_of;
    const Resident* previous = output >= 0 ? previous_[output].get() : nullptr;
    const bool is_deferrable = output >= 0 && holdings_.is_deferrable[output];
    const bool is_state = previous != nullptr || (is_rehearsal && is_deferrable);

    // With unified memory the block is the buffer. That keeps the whole block, so it will not do for a small
    // output that the caller may collect, such as a loss.
    constexpr int64_t kSmallBytes = 4096;
    if (call_.results->host() != nullptr && resident.bytes >= kSmallBytes &&
        (is_state || 4 * resident.bytes >= plan_.result_bytes)) {
      resident.host = Buffer(call_.results, call_.results->host() + resident.offset);
      resident.kept = call_.results;
      return;
    }
    resident.host = pool.take(resident.bytes);
    if (may_defer && is_deferrable && is_rehearsal) return;
    if (may_defer && is_deferrable && is_state && previous->bytes == resident.bytes) {
      resident.kept = call_.results;
      resident.backup = previous->is_stale ? previous->backup : Backup{previous->host};
      ++resident.backup.steps_behind;
      resident.is_stale = true;
    } else {
      call_.downloads.push_back({resident.host.get(), resident.location(), resident.bytes});
    }
  }

  vulkan::Device& device_ = vulkan::Device::shared();
  Residency& residency_ = Residency::shared();
  GpuProgram& program_;
  const vulkan::Plan& plan_;
  ir::Operands inputs_;
  Holdings& holdings_;

  // For each output, the one of the last call, if that has come back in its own buffer. A host that copies an
  // output would copy a stale one too, and only this shows that it does not.
  std::vector<std::shared_ptr<Resident>> previous_;

  vulkan::Executable::Call call_;
  std::shared_ptr<Lodging> lodging_;
  std::vector<std::shared_ptr<Resident>> new_results_;
  std::vector<std::pair<size_t, std::shared_ptr<Resident>>> new_weights_;
};

GpuProgram::GpuProgram(ir::Graph graph, const ir::Precision& precision)
    : graph_(optimized(std::move(graph), 0)),
      memory_(passes::plan_memory(graph_)),
      executable_(vulkan::Device::shared(),
                  vulkan::make_plan(graph_, memory_, vulkan::Device::shared().limits(), precision)),
      output_of_(memory_.results.size(), -1),
      passes_through_(graph_.inputs().size()) {
  std::vector<int> uses(memory_.results.size());
  for (int64_t output = 0; output < std::ssize(graph_.outputs()); ++output) {
    const ir::Place place = memory_.places[graph_.outputs()[output]];
    if (place.kind == ir::Place::Kind::kInput) passes_through_[place.where] = true;
    if (place.kind == ir::Place::Kind::kResult)
      output_of_[place.where] = ++uses[place.where] == 1 ? output : -1;
  }
}

std::optional<std::vector<Tensor>> GpuProgram::run(ir::Operands inputs, Holdings& holdings, BufferPool& pool,
                                                   Delivery delivery, vulkan::Traffic& traffic) {
  Residency& residency = Residency::shared();
  residency.fill(inputs, passes_through_);
  const std::lock_guard lock(residency.turn());
  if (residency.is_abandoned()) throw vulkan::DeviceLost("it has been given up");
  Run call(*this, inputs, holdings);
  call.bind_inputs();
  const std::vector<Tensor> results = call.make_results(pool, delivery);
  if (!call.execute(traffic)) return std::nullopt;
  return memory_.outputs_of(graph_, inputs, results);
}

// In the flops that a CPU does meanwhile, at a few hundred billion a second.
bool GpuProgram::is_worthwhile(const Holdings& holdings) const {
  constexpr double kSubmitCost = 5e8, kDispatchCost = 5e6, kByteCost = 50;
  int64_t bytes = 0;
  const auto cross = [&](const ir::Values& values, const std::vector<bool>& stays) {
    for (size_t i = 0; i < values.size(); ++i) bytes += stays[i] ? 0 : graph_.bytes(values[i]);
  };
  cross(graph_.inputs(), holdings.is_weight);
  cross(graph_.outputs(), holdings.is_deferrable);
  double gain = -kSubmitCost - kByteCost * static_cast<double>(bytes);
  for (const vulkan::Dispatch& dispatch : executable_.plan().dispatches)
    gain += dispatch.work - kDispatchCost;
  return gain > 0;
}

}  // namespace wootz::runtime
