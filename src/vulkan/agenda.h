#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vulkan/job.h"
#include "vulkan/launch.h"

namespace wootz::vulkan {

// Puts work in order, in as few dispatches as it can: a job joins the first batch of jobs that comes after
// all that it must wait for, and a launch goes before the batches that need not come first.
class Agenda {
 public:
  // Past so many jobs and launches, as in a very long loop, it throws kUnsupported.
  static constexpr int64_t kMostEntries = 100'000;

  Agenda(const Limits& limits, std::vector<uint32_t>& table) : limits_(limits), table_(table) {}

  void add(const Launch& launch, const std::string& label);

  // Jobs of one family are known to write different elements, and not to read one another's.
  void add(Job job, int64_t family, const std::string& label);

  std::vector<Dispatch> finish();

 private:
  struct Claim {
    Access access;
    int64_t family;
  };

  // A launch, or a batch of jobs.
  struct Stage {
    Dispatch dispatch;
    int64_t groups = 0;
    std::vector<Claim> claims;
    std::vector<Job> jobs;
    Variant variant;

    bool is_batch() const { return !jobs.empty(); }
    bool conflicts_with(const Stage& other) const;
    std::vector<Extent> extents() const;
  };

  void count_entry();
  bool can_join(const Stage& batch, const Stage& other) const;
  Windows windows_of(const Stage& stage) const;
  void encode_launch(const Launch& launch, Stage& stage);
  static void encode_custom(const Launch& launch, Stage& stage);
  void encode_batch(Stage& batch);

  const Limits& limits_;
  Table table_;
  std::vector<Stage> stages_;
  int64_t entries_ = 0;
};

}  // namespace wootz::vulkan
