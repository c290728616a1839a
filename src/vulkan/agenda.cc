#include "vulkan/agenda.h"

#include <algorithm>

#include "base/error.h"
#include "ir/ops/custom.h"

namespace wootz::vulkan {
namespace {

constexpr int64_t kLookBack = 24;     // Stages.
constexpr size_t kMostJobs = 64;      // In a batch.
constexpr double kFlopsPerByte = 20;  // About what a GPU does in the time that it takes to move one.

std::vector<Access> accesses_of(const Parameter::Content& content) {
  if (const auto* memory = std::get_if<Reads>(&content)) return {{memory->extent, false}};
  if (const auto* memory = std::get_if<Writes>(&content)) return {{memory->extent, true}};
  const auto* output = std::get_if<Output>(&content);
  if (output == nullptr) return {};
  return output->epilogue != nullptr ? accesses_of(*output->epilogue)
                                     : std::vector<Access>{{output->plain, true}};
}

// Cuts a dispatch where it would have too many workgroups, or keep the device from others for too long.
void add_pieces(const Dispatch& whole, int64_t groups, const Limits& limits,
                std::vector<Dispatch>& dispatches) {
  constexpr int64_t kMostGroups = 65535;
  constexpr double kMostWorkOfCore = 1e9;
  const double pieces = std::max(whole.work / (kMostWorkOfCore * static_cast<double>(limits.cores)), 1.0);
  const int64_t size =
      std::min(round_up(divide_up(groups, static_cast<int64_t>(pieces)), 4 * limits.cores), kMostGroups);
  for (int64_t first = 0; first < groups; first += size) {
    Dispatch& piece = dispatches.emplace_back(whole);
    piece.parameters[0] = to_word(whole.custom != nullptr ? first * whole.custom->invocations : first);
    piece.groups = to_word(std::min(size, groups - first));
    piece.work *= piece.groups / static_cast<double>(groups);
  }
}

}  // namespace

bool Agenda::Stage::conflicts_with(const Stage& other) const {
  return std::ranges::any_of(other.claims, [&](const Claim& theirs) {
    return std::ranges::any_of(claims, [&](const Claim& ours) {
      return (ours.access.writes || theirs.access.writes) && ours.family != theirs.family &&
             ours.access.extent.overlaps(theirs.access.extent);
    });
  });
}

std::vector<Extent> Agenda::Stage::extents() const {
  std::vector<Extent> list;
  list.reserve(claims.size());
  for (const Claim& claim : claims) list.push_back(claim.access.extent);
  return list;
}

void Agenda::count_entry() {
  if (++entries_ > kMostEntries)
    fail(ErrorCode::kUnsupported, "the step has more than ", kMostEntries, " kernels");
}

Windows Agenda::windows_of(const Stage& stage) const {
  std::optional<Windows> windows = Windows::over(stage.extents(), limits_);
  if (!windows) fail(ErrorCode::kUnsupported, "a kernel needs more than ", kWindows, " bindings");
  return *std::move(windows);
}

void Agenda::encode_launch(const Launch& launch, Stage& stage) {
  const Windows windows = windows_of(stage);
  for (const Parameter& parameter : launch.parameters) {
    const auto* output = std::get_if<Output>(&parameter.content());
    if (output != nullptr && output->epilogue != nullptr) {
      stage.variant = Variant::of(*output->epilogue);
      stage.dispatch.parameters.push_back(table_.add_program(*output->epilogue, windows));
    } else if (const auto* word = std::get_if<uint32_t>(&parameter.content())) {
      stage.dispatch.parameters.push_back(*word);
    } else {
      stage.dispatch.parameters.push_back(windows.ref(accesses_of(parameter.content())[0].extent));
    }
  }
  stage.dispatch.constants = {stage.variant.tier, stage.variant.registers};
  for (const int64_t constant : launch.constants) stage.dispatch.constants.push_back(to_word(constant));
  stage.dispatch.windows = windows.list();
}

void Agenda::encode_custom(const Launch& launch, Stage& stage) {
  for (const Parameter& parameter : launch.parameters) {
    if (const auto* word = std::get_if<uint32_t>(&parameter.content()))
      stage.dispatch.parameters.push_back(*word);
  }
  stage.dispatch.windows = stage.extents();
  stage.dispatch.custom = launch.custom;
}

void Agenda::add(const Launch& launch, const std::string& label) {
  count_entry();
  if (launch.parameters.size() >= kParameterWords)
    fail(ErrorCode::kInternal, launch.shader, " has too many parameters");
  Stage stage{{.shader = launch.shader, .parameters = {0}, .label = label}, launch.groups};
  double bytes = 0;
  for (const Parameter& parameter : launch.parameters) {
    for (const Access& access : accesses_of(parameter.content())) {
      stage.claims.push_back({access, -entries_});
      bytes += static_cast<double>(access.extent.bytes);
    }
  }
  if (launch.custom != nullptr) {
    encode_custom(launch, stage);
  } else {
    encode_launch(launch, stage);
  }
  stage.dispatch.work = std::max(launch.flops, launch.is_sparse ? 0 : kFlopsPerByte * bytes);

  auto place = stages_.end();
  while (place != stages_.begin() && stages_.end() - place < kLookBack && place[-1].is_batch() &&
         !place[-1].conflicts_with(stage))
    --place;
  stages_.insert(place, std::move(stage));
}

bool Agenda::can_join(const Stage& batch, const Stage& other) const {
  if (!batch.is_batch() || batch.jobs.size() == kMostJobs) return false;
  // A richer variant has fewer workgroups in flight, which costs much work more than a dispatch does.
  const Variant joint = batch.variant.with(other.variant);
  const auto suffers = [&](const Stage& stage) {
    return stage.variant != joint && stage.groups > 16 * limits_.cores;
  };
  if (suffers(batch) || suffers(other)) return false;
  std::vector<Extent> extents = batch.extents();
  for (const Claim& claim : other.claims) extents.push_back(claim.access.extent);
  return Windows::over(std::move(extents), limits_).has_value();
}

void Agenda::add(Job job, int64_t family, const std::string& label) {
  count_entry();
  Stage own{{.shader = "chain", .label = label}, job.groups(), {}, {}, Variant::of(job.chain)};
  for (const Access& access : accesses_of(job.chain)) own.claims.push_back({access, family});
  own.dispatch.work =
      kFlopsPerByte * static_cast<double>(job.chain.shape.count() * std::ssize(job.chain.steps));

  auto place = stages_.end();
  while (place != stages_.begin() && stages_.end() - place < kLookBack && !place[-1].conflicts_with(own))
    --place;
  place = std::find_if(place, stages_.end(), [&](const Stage& stage) { return can_join(stage, own); });
  if (place == stages_.end()) {
    stages_.emplace_back(std::move(own)).jobs.push_back(std::move(job));
    return;
  }
  if (own.dispatch.work > place->dispatch.work) place->dispatch.label = label;
  place->dispatch.work += own.dispatch.work;
  place->groups += own.groups;
  place->claims.insert(place->claims.end(), own.claims.begin(), own.claims.end());
  place->variant = place->variant.with(own.variant);
  place->jobs.push_back(std::move(job));
}

void Agenda::encode_batch(Stage& batch) {
  const Windows windows = windows_of(batch);
  std::vector<std::array<int64_t, 4>> entries;
  int64_t first_group = 0;
  for (const Job& job : batch.jobs) {
    entries.push_back({first_group, job.describe(table_, windows), table_.add_program(job.chain, windows)});
    first_group += job.groups();
  }
  batch.dispatch.parameters = {0, table_.size(), to_word(std::ssize(entries))};
  for (const auto& entry : entries) table_.add(entry);
  batch.dispatch.constants = {batch.variant.tier, batch.variant.registers};
  batch.dispatch.windows = windows.list();
}

std::vector<Dispatch> Agenda::finish() {
  std::vector<Dispatch> dispatches;
  for (Stage& stage : stages_) {
    if (stage.is_batch()) encode_batch(stage);
    add_pieces(stage.dispatch, stage.groups, limits_, dispatches);
  }
  return dispatches;
}

}  // namespace wootz::vulkan
