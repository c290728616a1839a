#include "runtime/chooser.h"

#include <iomanip>

#include "base/machine.h"
#include "base/messages.h"
#include "runtime/device.h"
#include "vulkan/adapter.h"
#include "vulkan/options.h"

namespace wootz::runtime {
namespace {

// What a trial cannot cut short, the driver's start or one compilation, takes up to about this long.
constexpr double kShortestTrialSeconds = 0.5;

std::string milliseconds(double seconds) {
  return text(std::fixed, std::setprecision(seconds < 0.01 ? 3 : 1), seconds * 1e3, " ms");
}

int cpus() {
  static const int count = usable_cpus();
  return count;
}

}  // namespace

Chooser::Chooser(std::string name, std::shared_ptr<const ir::Graph> graph, std::vector<bool> weights,
                 const Placement& placement)
    : name_(std::move(name)),
      is_native_(placement.is_native),
      subject_{.graph = std::move(graph),
               .weights = std::move(weights),
               .deferrable = placement.deferrable,
               .precision = placement.precision},
      allowance_(cpus()) {}

report::Choice Chooser::choose(SizeClass size) {
  const std::lock_guard lock(mutex_);
  if (trial_ && trial_->outcome() != nullptr) {
    end_trial(*trial_->outcome());
    trial_.reset();
  }
  if (const Case& its_case = case_of(size); its_case.choice) return *its_case.choice;
  if (const Case* precedent = precedent_for(size)) return *precedent->choice;
  return {false, "it has not run long enough to pay for a trial of the GPU"};
}

void Chooser::note(SizeClass size, ir::Operands inputs, double seconds, double least_seconds) {
  const std::lock_guard lock(mutex_);
  allowance_.earn(seconds, trial_ ? seconds - least_seconds : 0);
  Case& its_case = case_of(size);
  if (++its_case.calls < 2) return;  // The first is slowed by fresh memory.
  if (trial_ || its_case.is_closed || precedent_for(size) != nullptr) return;
  const double allowed = vulkan::options().eager ? 1e9 : allowance_.seconds();
  if (allowed < std::max({kShortestTrialSeconds, least_seconds, its_case.needed_seconds})) return;

  Trial::Subject subject = subject_;
  subject.inputs.assign(inputs.begin(), inputs.end());
  // The native library's caller may change or free its data once the call has returned.
  for (size_t i = 0; is_native_ && i < inputs.size(); ++i) {
    if (!subject.weights[i]) subject.inputs[i] = inputs[i].clone();
  }
  subject.cpu_seconds = trial_cpu_seconds_ = least_seconds;
  subject.known_driver = its_case.verdict ? its_case.verdict->driver : "";
  subject.allowed_seconds = allowed;
  trial_size_ = size;
  trial_.emplace(std::move(subject));
}

Chooser::Case& Chooser::case_of(SizeClass size) {
  const auto [entry, is_new] = cases_.try_emplace(size);
  Case& its_case = entry->second;
  if (!is_new) return its_case;
  its_case.key = Verdict::key(*subject_.graph, size, subject_.precision);
  const std::optional<Verdict> verdict = Verdict::recall(its_case.key);
  if (!verdict) return its_case;
  // Only a GPU that has won is worth starting at once.
  its_case.is_closed = verdict->is_gpu() && vulkan::why_no_adapter(false).empty() &&
                       vulkan::Adapter::shared().driver == verdict->driver;
  if (its_case.is_closed || !verdict->is_gpu()) adopt(its_case, *verdict, "in an earlier run, ");
  return its_case;
}

// With the same weights, more data favours the GPU and less the CPU.
const Chooser::Case* Chooser::precedent_for(SizeClass size) const {
  for (const auto& [other, its_case] : cases_) {
    if (other.weights != size.weights || !its_case.verdict) continue;
    if (its_case.verdict->is_gpu() ? other.data < size.data : other.data > size.data && its_case.is_closed)
      return &its_case;
  }
  return nullptr;
}

void Chooser::end_trial(const Trial::Outcome& outcome) {
  allowance_.spend(outcome.spent_seconds);
  Case& its_case = cases_.at(trial_size_);
  its_case.is_closed = outcome.gpu_seconds || !outcome.refusal.empty() || outcome.is_known_driver;
  its_case.needed_seconds = outcome.needed_seconds;
  if (outcome.gpu_seconds) {
    const Verdict verdict = {trial_cpu_seconds_, *outcome.gpu_seconds, outcome.driver};
    verdict.remember(its_case.key);
    adopt(its_case, verdict, "");
  } else if (!outcome.refusal.empty()) {
    its_case.choice = {false, outcome.refusal};
  }
}

void Chooser::adopt(Case& its_case, const Verdict& verdict, const char* when) {
  const std::string reason = text(when, "a call took ", milliseconds(verdict.gpu_seconds), " on the GPU and ",
                                  milliseconds(verdict.cpu_seconds), " on the CPU");
  its_case.verdict = verdict;
  its_case.choice = {verdict.is_gpu(), reason, verdict.cpu_seconds, verdict.gpu_seconds};
  if (is_native_ || std::exchange(has_said_gpu_, verdict.is_gpu()) == verdict.is_gpu()) return;
  announce(verdict.is_gpu());
  messages::inform(text("Wootz runs ", name_, " on ", verdict.is_gpu() ? gpu_description() : "the CPU", ": ",
                        reason, "."));
}

}  // namespace wootz::runtime
