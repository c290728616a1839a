#include "vulkan/pipelines.h"

#include <algorithm>

#include <utility>

#include "base/disk_cache.h"
#include "ir/ops/custom.h"
#include "vulkan/float_mode.h"
#include "vulkan/shaders.h"

namespace wootz::vulkan {
namespace {

std::span<const uint32_t> words_of(const Dispatch& dispatch) {
  if (dispatch.custom != nullptr) return dispatch.custom->words;
  for (const Shader& shader : shaders()) {
    if (shader.name == dispatch.shader) return {shader.words, shader.bytes / sizeof(uint32_t)};
  }
  fail(ErrorCode::kInternal, "there is no shader ", dispatch.shader);
}

}  // namespace

Pipelines::Layout::Layout(const Connection& connection, std::vector<uint32_t> buffer_counts)
    : counts(std::move(buffer_counts)) {
  std::vector<VkDescriptorSetLayoutBinding> bindings(counts.size());
  for (uint32_t i = 0; i < bindings.size(); ++i)
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, counts[i], VK_SHADER_STAGE_COMPUTE_BIT};
  set = connection.create(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                          {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                           .bindingCount = length_of(bindings),
                           .pBindings = bindings.data()},
                          "create a layout");
  VkDescriptorSetLayout only_set = set.get();
  const VkPushConstantRange parameters = {VK_SHADER_STAGE_COMPUTE_BIT, 0, kParameterWords * sizeof(uint32_t)};
  pipeline = connection.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                               {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                .setLayoutCount = 1,
                                .pSetLayouts = &only_set,
                                .pushConstantRangeCount = 1,
                                .pPushConstantRanges = &parameters},
                               "create a layout");
}

Pipelines::Pipelines(const Connection& connection) : connection_(connection) {
  const std::string saved = disk_cache::read(cache_key()).value_or("");
  saved_bytes_ = saved.size();
  cache_ = connection.create(vkCreatePipelineCache, vkDestroyPipelineCache,
                             {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                              .initialDataSize = saved.size(),
                              .pInitialData = saved.empty() ? nullptr : saved.data()},
                             "create a pipeline cache");
}

bool Pipelines::has(const Dispatch& dispatch) {
  const std::lock_guard lock(mutex_);
  return pipelines_.contains({dispatch.shader, dispatch.constants});
}

VkPipeline Pipelines::get(const Dispatch& dispatch) {
  const std::lock_guard lock(mutex_);
  std::pair key = {dispatch.shader, dispatch.constants};
  auto found = pipelines_.find(key);
  if (found == pipelines_.end()) found = pipelines_.emplace(std::move(key), compile(dispatch)).first;
  return found->second.get();
}

Owned<VkPipeline> Pipelines::compile(const Dispatch& dispatch) const {
  const DefaultFloatMode mode;
  const std::span<const uint32_t> words = words_of(dispatch);
  const Owned<VkShaderModule> code = connection_.create(vkCreateShaderModule, vkDestroyShaderModule,
                                                        {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                                         .codeSize = words.size_bytes(),
                                                         .pCode = words.data()},
                                                        "load a shader");
  constexpr uint32_t kWordBytes = sizeof(uint32_t);
  std::vector<VkSpecializationMapEntry> entries(dispatch.constants.size());
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * kWordBytes, kWordBytes};
  const VkSpecializationInfo constants = {length_of(entries), entries.data(), entries.size() * kWordBytes,
                                          dispatch.constants.data()};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = code.get(),
                .pName = "main",
                .pSpecializationInfo = entries.empty() ? nullptr : &constants},
      .layout = layout_of(dispatch).pipeline.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(connection_.handle(), cache_.get(), 1, &info, nullptr, &pipeline),
        "compile the shader " + dispatch.shader);
  return connection_.own(pipeline, vkDestroyPipeline);
}

void Pipelines::save() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(saved_pipelines_, pipelines_.size()) == pipelines_.size()) return;
  size_t bytes = 0;
  if (vkGetPipelineCacheData(connection_.handle(), cache_.get(), &bytes, nullptr) != VK_SUCCESS) return;
  if (std::exchange(saved_bytes_, bytes) == bytes) return;  // They all came from the cache.
  std::string content(bytes, '\0');
  if (vkGetPipelineCacheData(connection_.handle(), cache_.get(), &bytes, content.data()) == VK_SUCCESS)
    disk_cache::write(cache_key(), content.substr(0, bytes));
}

}  // namespace wootz::vulkan
