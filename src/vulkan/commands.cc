#include "vulkan/commands.h"

namespace wootz::vulkan {
namespace {

// Some stages of the pipeline, and how they reach memory.
struct Party {
  VkPipelineStageFlags stages;
  VkAccessFlags reads, writes;
};

constexpr Party kShaders = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                            VK_ACCESS_SHADER_WRITE_BIT};
constexpr Party kDevice = {kShaders.stages | VK_PIPELINE_STAGE_TRANSFER_BIT,
                           kShaders.reads | VK_ACCESS_TRANSFER_READ_BIT,
                           kShaders.writes | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Party kHost = {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT};

void barrier(VkCommandBuffer commands, const Party& first, const Party& second) {
  const VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = first.writes,
                                  .dstAccessMask = second.reads | second.writes};
  vkCmdPipelineBarrier(commands, first.stages, second.stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace

Commands::Commands(const Connection& connection, size_t count)
    : pool_(connection.create(vkCreateCommandPool, vkDestroyCommandPool,
                              {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                               .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                               .queueFamilyIndex = connection.adapter().queue_family},
                              "create a command pool")),
      buffers_(count) {
  const VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = pool_.get(),
                                            .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                            .commandBufferCount = length_of(buffers_)};
  check(vkAllocateCommandBuffers(connection.handle(), &info, buffers_.data()), "allocate command buffers");
}

void Commands::record(size_t index, FunctionRef<void(VkCommandBuffer)> write) const {
  VkCommandBuffer commands = buffers_[index];
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands, &info), "record commands");
  barrier(commands, kDevice, kDevice);
  write(commands);
  barrier(commands, kDevice, kHost);
  check(vkEndCommandBuffer(commands), "record commands");
}

void separate_dispatches(VkCommandBuffer commands) { barrier(commands, kShaders, kShaders); }

}  // namespace wootz::vulkan
