#include "vulkan/recording.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/profile.h"

namespace wootz::vulkan {
namespace {

struct Range {
  VkBuffer buffer;
  int64_t offset, bytes;

  auto operator<=>(const Range&) const = default;
};

// What one descriptor set binds, in the order of the bindings.
using Ranges = std::array<Range, Pipelines::kDescriptors>;

const Location& location_of(const Extent& extent, const Areas& areas) {
  switch (extent.area) {
    case Extent::Area::kInput: return areas.inputs[extent.input];
    case Extent::Area::kConstants: return areas.constants;
    case Extent::Area::kResults: return areas.results;
    case Extent::Area::kWorkspace: break;
  }
  return areas.workspace;
}

Ranges ranges_of(const Dispatch& dispatch, const Plan& plan, const Areas& areas, const Block& status) {
  const bool is_ours = dispatch.custom == nullptr;
  const Range unused = {status.buffer(), kAreaAlignment, kAreaAlignment};
  const auto range = [&](const Location& area, int64_t offset, int64_t bytes) {
    return bytes == 0 ? unused
                      : Range{area.block->buffer(), area.offset + offset,
                              is_ours ? round_up(bytes, kQuadBytes) : bytes};
  };
  Ranges ranges;
  ranges.fill(unused);
  if (is_ours) {
    ranges[Pipelines::kTableBinding] =
        range(areas.table, 0, std::ssize(plan.table) * int64_t{sizeof(uint32_t)});
    ranges[Pipelines::kStatusBinding] = {status.buffer(), 0, sizeof(Status)};
  }
  size_t next = is_ours ? Pipelines::kWindowsBinding : 0;
  for (const Extent& window : dispatch.windows)
    ranges.at(next++) = range(location_of(window, areas), window.offset, window.bytes);
  return ranges;
}

void write_set(VkDevice device, VkDescriptorSet set, const Pipelines::Layout& layout, const Ranges& ranges) {
  std::array<VkDescriptorBufferInfo, Pipelines::kDescriptors> buffers;
  std::ranges::transform(ranges, buffers.begin(), [](const Range& range) {
    return VkDescriptorBufferInfo{range.buffer, static_cast<VkDeviceSize>(range.offset),
                                  static_cast<VkDeviceSize>(range.bytes)};
  });
  std::vector<VkWriteDescriptorSet> writes;
  writes.reserve(layout.counts.size());
  const VkDescriptorBufferInfo* next = buffers.data();
  for (const uint32_t count : layout.counts) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = length_of(writes),
                      .descriptorCount = count,
                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                      .pBufferInfo = std::exchange(next, next + count)});
  }
  vkUpdateDescriptorSets(device, length_of(writes), writes.data(), 0, nullptr);
}

}  // namespace

std::vector<int64_t> Areas::identity() const {
  std::vector<int64_t> numbers;
  numbers.reserve(2 * inputs.size() + 8);
  const auto add = [&](const Location& area) {
    numbers.insert(numbers.end(), {area.block ? area.block->serial() : 0, area.offset});
  };
  for (const Location& input : inputs) add(input);
  for (const Location* area : {&results, &workspace, &constants, &table}) add(*area);
  return numbers;
}

Recording::Recording(Device& device, const Plan& plan, std::span<const VkPipeline> pipelines,
                     const Areas& areas, std::span<const size_t> ends)
    : device_(device), commands_(device.connection, ends.size()) {
  const std::vector<VkDescriptorSet> sets = describe(plan, areas);
  if (profile::is_on() && device.connection.adapter().tick_nanoseconds > 0) {
    timestamps_ = device.connection.create(vkCreateQueryPool, vkDestroyQueryPool,
                                           {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                            .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                            .queryCount = 2 * length_of(plan.dispatches)},
                                           "create timestamps");
  }
  for (size_t part = 0; part < ends.size(); ++part) {
    commands_.record(part, [&](VkCommandBuffer commands) {
      const auto stamp = [&](size_t query) {
        if (!timestamps_) return;
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, timestamps_.get(),
                            static_cast<uint32_t>(query));
      };
      if (part == 0 && timestamps_)
        vkCmdResetQueryPool(commands, timestamps_.get(), 0, 2 * length_of(plan.dispatches));
      const size_t first = part == 0 ? 0 : ends[part - 1];
      for (size_t i = first; i < ends[part]; ++i) {
        VkPipelineLayout layout = device.pipelines.layout_of(plan.dispatches[i]).pipeline.get();
        if (i > first) separate_dispatches(commands);
        if (i == first || pipelines[i] != pipelines[i - 1])
          vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines[i]);
        if (i == first || sets[i] != sets[i - 1])
          vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &sets[i], 0,
                                  nullptr);
        const std::vector<uint32_t>& given = plan.dispatches[i].parameters;
        std::array<uint32_t, kParameterWords> parameters = {};
        std::copy_n(given.begin(), std::min(given.size(), parameters.size()), parameters.begin());
        vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof parameters,
                           parameters.data());
        stamp(2 * i);
        vkCmdDispatch(commands, plan.dispatches[i].groups, 1, 1);
        stamp(2 * i + 1);
      }
    });
  }
}

// A set for each dispatch. Those that bind the same, as the steps of a loop tend to, share one.
std::vector<VkDescriptorSet> Recording::describe(const Plan& plan, const Areas& areas) {
  std::map<std::pair<const Pipelines::Layout*, Ranges>, size_t> distinct;
  std::vector<VkDescriptorSetLayout> layouts;
  std::vector<size_t> numbers;
  numbers.reserve(plan.dispatches.size());
  for (const Dispatch& dispatch : plan.dispatches) {
    const Pipelines::Layout& layout = device_.pipelines.layout_of(dispatch);
    const auto [entry, is_new] =
        distinct.try_emplace({&layout, ranges_of(dispatch, plan, areas, device_.status)}, distinct.size());
    if (is_new) layouts.push_back(layout.set.get());
    numbers.push_back(entry->second);
  }
  const Connection& connection = device_.connection;
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     length_of(distinct) * Pipelines::kDescriptors};
  descriptors_ = connection.create(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                                   {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                    .maxSets = length_of(distinct),
                                    .poolSizeCount = 1,
                                    .pPoolSizes = &size},
                                   "create a descriptor pool");

  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = descriptors_.get(),
                                            .descriptorSetCount = length_of(layouts),
                                            .pSetLayouts = layouts.data()};
  std::vector<VkDescriptorSet> allocated(distinct.size());
  check(vkAllocateDescriptorSets(connection.handle(), &info, allocated.data()), "allocate descriptors");
  for (const auto& [content, number] : distinct)
    write_set(connection.handle(), allocated[number], *content.first, content.second);

  std::vector<VkDescriptorSet> sets(numbers.size());
  std::ranges::transform(numbers, sets.begin(), [&](size_t number) { return allocated[number]; });
  return sets;
}

void Recording::add_to_profile(const Plan& plan) const {
  if (!timestamps_) return;
  std::vector<uint64_t> ticks(2 * plan.dispatches.size());
  if (vkGetQueryPoolResults(device_.connection.handle(), timestamps_.get(), 0, length_of(ticks),
                            ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                            VK_QUERY_RESULT_64_BIT) != VK_SUCCESS) {
    return;
  }
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const double nanoseconds =
        static_cast<double>(ticks[2 * i + 1] - ticks[2 * i]) * device_.connection.adapter().tick_nanoseconds;
    profile::timer(text("GPU ", plan.dispatches[i].shader, ": ", plan.dispatches[i].label))
        .add_call(static_cast<int64_t>(nanoseconds));
  }
}

}  // namespace wootz::vulkan
