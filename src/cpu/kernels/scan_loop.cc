// With several blocks of rows, each is a task that one thread takes through all the steps. With one, the
// threads share the work of each kernel. The body reads its sequences, and writes its stacks, where they lie.

#include <array>
#include <map>

#include "base/text.h"
#include "cpu/kernels/control.h"
#include "cpu/schedule.h"
#include "ir/ops/control.h"

namespace wootz::cpu {
namespace {

using Role = ir::Scan::Role;

// Where a block finds its part of an operand or a result of the scan.
struct Track {
  int64_t block_bytes, position_bytes;

  std::byte* at(void* whole, int64_t block, int64_t position) const {
    return static_cast<std::byte*>(whole) + block * block_bytes + position * position_bytes;
  }
};

// The body for a block of one size.
class Walker {
 public:
  Walker(const Site& site, const ir::Scan& scan, const ir::Graph& body, const ir::MemoryPlan& plan)
      : scan_(scan),
        states_(scan.states()),
        schedule_(body, plan,
                  {site.routines, scan.blocks() > 1 ? 1 : site.threads, invariants_of(scan), true}) {
    const auto track = [&](const Shape& shape, DType dtype, bool is_stack, bool is_shared) {
      const int64_t bytes = shape.count() * size_of(dtype) / (is_stack ? scan.steps : 1);
      return Track{is_shared ? 0 : bytes / scan.rows * scan.block_rows, is_stack ? bytes : 0};
    };
    memory_.add_bytes(schedule_.bytes());
    for (int i = 0; i < std::ssize(scan.roles); ++i) {
      inputs_.push_back(
          track(site.shape(i), site.dtype(i), scan.roles[i] == Role::kSequence, scan.shared[i]));
      if (scan.roles[i] == Role::kSequence) sequences_.push_back(i);
    }
    for (int i = 0; i < std::ssize(body.outputs()); ++i) {
      const ir::Value value = body.outputs()[i];
      const bool is_state = i < std::ssize(states_);
      Output output{track(site.result_shape(i), body.dtype(value), !is_state, false), plan.places[value],
                    body.bytes(value)};
      if (is_state) output.buffers = {memory_.add_bytes(output.bytes), memory_.add_bytes(output.bytes)};
      outputs_.push_back(output);
    }
    pointers_ =
        memory_.add_bytes(static_cast<int64_t>((inputs_.size() + 2 * outputs_.size()) * sizeof(void*)));
  }

  int64_t bytes() const { return memory_.bytes(); }

  // Gives each of the body's preparations a place in the scan's. Blocks of both sizes often need the same.
  void plan_preparation(Kernel::Preparation& whole, std::map<std::string, int64_t>& places) {
    for (const Kernel::Preparation& part : schedule_.preparations()) {
      const auto [entry, is_new] = places.emplace(part.form, whole.bytes);
      prepared_.push_back({entry->second, is_new});
      if (!is_new) continue;
      whole.operands.insert(whole.operands.end(), part.operands.begin(), part.operands.end());
      whole.form += text('(', part.form, ')');
      whole.bytes += round_up(part.bytes, kAlignment);
    }
  }

  void prepare(const Invocation& call, std::byte* target) const {
    const Schedule::Frame frame{call.operands, call.scratch_at<void*>(pointers_), call.scratch, call.team};
    for (size_t i = 0; i < prepared_.size(); ++i) {
      if (prepared_[i].is_own) schedule_.prepare(i, frame, target + prepared_[i].offset);
    }
  }

  void walk(const Invocation& call, int64_t block, std::byte* memory, const Team& team) const {
    auto** inputs = reinterpret_cast<void**>(memory + pointers_);
    void** targets = inputs + inputs_.size();
    void** results = targets + outputs_.size();
    const Schedule::Frame frame{inputs, results, memory, team};
    for (size_t i = 0; i < inputs_.size(); ++i) inputs[i] = inputs_[i].at(call.operands[i], block, 0);
    for (int64_t step = 0; step < scan_.steps; ++step) {
      const int64_t position = scan_.position(step);
      for (const int i : sequences_) inputs[i] = inputs_[i].at(call.operands[i], block, position);
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const Output& output = outputs_[i];
        const bool goes_round = i < states_.size() && step + 1 < scan_.steps;
        targets[i] = goes_round ? memory + output.buffers[step % 2]
                                : output.track.at(call.results[i], block, position);
        if (output.place.kind == ir::Place::Kind::kResult) results[output.place.where] = targets[i];
      }
      schedule_.run(frame, [&](size_t number, FunctionRef<void(std::byte*)>) -> const std::byte* {
        return call.prepared + prepared_[number].offset;
      });
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const auto* value = static_cast<const std::byte*>(schedule_.address(frame, outputs_[i].place));
        if (value != targets[i]) std::copy_n(value, outputs_[i].bytes, static_cast<std::byte*>(targets[i]));
      }
      for (size_t i = 0; i < states_.size(); ++i) inputs[states_[i]] = targets[i];
    }
  }

 private:
  struct Output {
    Track track;
    ir::Place place;
    int64_t bytes;
    std::array<int64_t, 2> buffers = {};  // A state is written to each in turn, while the other is read.
  };

  struct Prepared {
    int64_t offset;
    bool is_own;
  };

  static std::vector<bool> invariants_of(const ir::Scan& scan) {
    std::vector<bool> marks;
    marks.reserve(scan.roles.size());
    for (size_t i = 0; i < scan.roles.size(); ++i)
      marks.push_back(scan.roles[i] == Role::kInvariant && (scan.shared[i] || scan.blocks() == 1));
    return marks;
  }

  const ir::Scan& scan_;
  std::vector<int> states_, sequences_;
  Schedule schedule_;
  std::vector<Track> inputs_;
  std::vector<Output> outputs_;
  std::vector<Prepared> prepared_;
  Layout memory_;  // The schedule's comes first.
  int64_t pointers_ = 0;
};

class ScanKernel final : public Kernel {
 public:
  ScanKernel(const Site& site, const ir::MemoryPlan& plan) : scan_(ir::Scan::of(site.node.attributes)) {
    std::map<std::string, int64_t> places;
    for (const ir::Region& body : {scan_.body, scan_.short_body}) {
      if (!body) continue;
      walkers_.emplace_back(site, scan_, *body, plan.of(*body));
      walkers_.back().plan_preparation(preparation_, places);
      thread_bytes_ = std::max(thread_bytes_, walkers_.back().bytes());
    }
    scratch_.add_bytes(thread_bytes_ * (scan_.blocks() > 1 ? site.threads : 1));
  }

  void prepare(const Invocation& call, std::byte* target) const override {
    for (const Walker& walker : walkers_) walker.prepare(call, target);
  }

  void run(const Invocation& call) const override {
    if (scan_.blocks() == 1) return walkers_[0].walk(call, 0, call.scratch, call.team);
    call.team.for_each(scan_.blocks(), [&](int64_t block, int thread) {
      walkers_[scan_.is_short(block) ? 1 : 0].walk(call, block, call.scratch + thread * thread_bytes_,
                                                   Team());
    });
  }

 private:
  ir::Scan scan_;
  std::vector<Walker> walkers_;
  int64_t thread_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_scan_loop(const Site& site, const ir::MemoryPlan& plan) {
  return std::make_unique<ScanKernel>(site, plan);
}

}  // namespace wootz::cpu
