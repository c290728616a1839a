#include "vulkan/executable.h"

#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "vulkan/faults.h"
#include "vulkan/options.h"

namespace wootz::vulkan {
namespace {

// Training alternates between two. The first calls, and weights that another computation writes, add a few.
constexpr size_t kMostRecordings = 8;

// A run this long tells the device's speed; a shorter one mostly tells the cost of a submit.
constexpr double kTellingSeconds = 0.01;

double submit_seconds(const Device& device) {
  if (options().submit_microseconds > 0) return 1e-6 * static_cast<double>(options().submit_microseconds);
  // A software device has neither a display nor a watchdog.
  return device.limits().is_software ? std::numeric_limits<double>::infinity() : Pacing::kSubmitSeconds;
}

}  // namespace

Executable::Executable(Device& device, Plan plan)
    : device_(device),
      plan_(std::move(plan)),
      pacing_(plan_, device.work_per_second, submit_seconds(device)) {
  for (const Dispatch& dispatch : plan_.dispatches) {
    for (const Extent& window : dispatch.windows) {
      if (window.area != Extent::Area::kInput || window.bytes == 0) continue;
      is_read_.resize(std::max<size_t>(is_read_.size(), window.input + 1));
      is_read_[window.input] = true;
    }
  }
  ++device.executables;
}

Executable::~Executable() {
  constants_ = nullptr;
  if (--device_.executables == 0) device_.pool.trim();
}

bool Executable::prepare(double seconds) {
  if (pipelines_.size() == plan_.dispatches.size()) return true;
  const Stopwatch watch;
  bool has_compiled = false;
  while (pipelines_.size() < plan_.dispatches.size()) {
    const Dispatch& dispatch = plan_.dispatches[pipelines_.size()];
    if (!device_.pipelines.has(dispatch) && std::exchange(has_compiled, true) && watch.seconds() > seconds)
      break;
    pipelines_.push_back(device_.pipelines.get(dispatch));
  }
  device_.pipelines.save();
  return pipelines_.size() == plan_.dispatches.size();
}

bool Executable::run(Call call, Traffic& traffic) {
  if (plan_.dispatches.empty()) return true;
  prepare();
  inject_failure(device_);

  const int64_t table_offset = round_up(std::ssize(plan_.constants), kAreaAlignment);
  Lease constants = constants_;
  if (!constants) {
    const int64_t table_bytes = std::ssize(plan_.table) * int64_t{sizeof(uint32_t)};
    constants = device_.pool.take(Block::Kind::kTensors, table_offset + table_bytes);
    call.uploads.push_back({plan_.constants.data(), {constants, 0}, std::ssize(plan_.constants)});
    call.uploads.push_back(
        {reinterpret_cast<std::byte*>(plan_.table.data()), {constants, table_offset}, table_bytes});
  }
  const Areas areas = {call.inputs, {call.results}, {call.workspace}, {constants}, {constants, table_offset}};
  const Recording& recording = recording_for(areas, traffic);

  auto* status = reinterpret_cast<Status*>(device_.status.host());
  *status = {};
  const double seconds = device_.queue.run(
      {call.uploads, recording.parts(), call.downloads, pacing_.expected_seconds()}, traffic);
  constants_ = std::move(constants);
  traffic.dispatches += std::ssize(plan_.dispatches);
  recording.add_to_profile(plan_);
  inject_corruption(call.results, call.downloads);

  if (pacing_.note(seconds)) recordings_.clear();
  if (pacing_.expected_seconds() > kTellingSeconds)
    device_.work_per_second = pacing_.work() / pacing_.expected_seconds();
  // First, since the infinities that follow from it may pass for bad data.
  if (status->overflowed_layer != 0) throw Overflow(plan_.half_layers.at(status->overflowed_layer - 1));
  return status->has_faulted == 0;
}

const Recording& Executable::recording_for(const Areas& areas, Traffic& traffic) {
  std::vector<int64_t> identity = areas.identity();
  if (const auto found = std::ranges::find(recordings_, identity, &Recorded::identity);
      found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
  } else {
    if (recordings_.size() == kMostRecordings) recordings_.pop_back();
    recordings_.push_front({std::move(identity),
                            std::make_unique<Recording>(device_, plan_, pipelines_, areas, pacing_.ends())});
    ++traffic.recordings;
  }
  return *recordings_.front().recording;
}

}  // namespace wootz::vulkan
