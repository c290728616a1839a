#pragma once

#include <limits>
#include <list>
#include <stdexcept>

#include "vulkan/pacing.h"
#include "vulkan/recording.h"

namespace wootz::vulkan {

// A product in float16 has met a finite number that float16 cannot hold. The run's results are void.
class Overflow : public std::runtime_error {
 public:
  explicit Overflow(const std::string& layer)
      : std::runtime_error((layer.empty() ? "a layer with no name" : "the layer '" + layer + "'") +
                           " met a number past 65504, which float16 cannot hold") {}
};

// A plan, on the device. Only one thread at a time may run any of them.
class Executable {
 public:
  // The memory of one run, and the copies around it.
  struct Call {
    std::vector<Location> inputs;  // Only those that the plan `reads` need a block.
    Lease results, workspace;
    std::vector<Copy> uploads = {}, downloads = {};
  };

  Executable(Device& device, Plan plan);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Plan& plan() const { return plan_; }
  bool reads(int64_t input) const { return input < std::ssize(is_read_) && is_read_[input]; }

  // Compiles pipelines until there are none left, which it tells, or the time is up. A run does so by itself.
  bool prepare(double seconds = std::numeric_limits<double>::infinity());

  // One for each dispatch, once it is prepared.
  const std::vector<VkPipeline>& pipelines() const { return pipelines_; }

  double expected_seconds() const { return pacing_.expected_seconds(); }
  double work() const { return pacing_.work(); }

  // False if a shader met bad data: the results are then void. Throws Overflow, DeviceLost and kOutOfMemory.
  bool run(Call call, Traffic& traffic);

 private:
  struct Recorded {
    std::vector<int64_t> identity;
    std::unique_ptr<const Recording> recording;
  };

  const Recording& recording_for(const Areas& areas, Traffic& traffic);

  Device& device_;
  Plan plan_;
  std::vector<bool> is_read_;
  std::vector<VkPipeline> pipelines_;
  Pacing pacing_;
  Lease constants_;                 // With the table after them. The first run uploads both.
  std::list<Recorded> recordings_;  // The last used first.
};

}  // namespace wootz::vulkan
