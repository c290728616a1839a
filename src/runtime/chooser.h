#pragma once

#include <map>
#include <mutex>

#include "runtime/allowance.h"
#include "runtime/placement.h"
#include "runtime/report.h"
#include "runtime/trial.h"
#include "runtime/verdict.h"

namespace wootz::runtime {

// WOOTZ_DEVICE=auto, for one computation. Its calls start on the CPU, and earn the time for a trial of the
// GPU. Several threads may use it at once.
class Chooser {
 public:
  Chooser(std::string name, std::shared_ptr<const ir::Graph> graph, std::vector<bool> weights,
          const Placement& placement);

  report::Choice choose(SizeClass size);

  // After a call on the CPU that took `seconds`, and `least_seconds` at the best with these shapes. It may
  // start a trial.
  void note(SizeClass size, ir::Operands inputs, double seconds, double least_seconds);

 private:
  struct Case {
    std::string key;
    std::optional<Verdict> verdict;
    std::optional<report::Choice> choice;  // By the verdict, or a refusal.
    bool is_closed = false;  // A remembered verdict for the CPU is open until its driver is known.
    int64_t calls = 0;
    double needed_seconds = 0;  // For a trial, as far as an earlier one has told.
  };

  Case& case_of(SizeClass size);
  const Case* precedent_for(SizeClass size) const;
  void end_trial(const Trial::Outcome& outcome);
  void adopt(Case& its_case, const Verdict& verdict, const char* when);

  const std::string name_;
  const bool is_native_;
  const Trial::Subject subject_;  // Without the parts that each call gives.

  std::mutex mutex_;  // Guards what follows.
  std::map<SizeClass, Case> cases_;
  Allowance allowance_;
  std::optional<Trial> trial_;
  SizeClass trial_size_;
  double trial_cpu_seconds_ = 0;
  std::optional<bool> has_said_gpu_;
};

}  // namespace wootz::runtime
