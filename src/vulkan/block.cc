#include "vulkan/block.h"

#include <sys/mman.h>

#include <optional>

namespace wootz::vulkan {
namespace {

constexpr uint32_t kAnyType = ~uint32_t{0};
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr auto kHostPages = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

std::atomic<int64_t> serials = 0;

// Drivers list their memory types best first.
std::optional<uint32_t> find_type(const Adapter& adapter, uint32_t allowed, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(adapter.handle, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & flags) == flags) return type;
  }
  return std::nullopt;
}

}  // namespace

Block::Block(const Connection& connection, Kind kind, int64_t bytes)
    : connection_(connection), kind_(kind), bytes_(bytes), serial_(++serials) {
  if (kind == Kind::kTensors && connection.adapter().is_unified() && import_pages()) return;
  create_buffer(nullptr);
  if (kind != Kind::kStaging) {
    bind_memory(kAnyType, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, nullptr);
    return;
  }
  bind_memory(kAnyType, kMappable, VK_MEMORY_PROPERTY_HOST_CACHED_BIT, nullptr);
  void* mapped = nullptr;
  check(vkMapMemory(connection.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "map memory");
  host_ = static_cast<std::byte*>(mapped);
}

void Block::create_buffer(const void* extension) {
  buffer_ = connection_.create(vkCreateBuffer, vkDestroyBuffer,
                               {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = extension,
                                .size = static_cast<VkDeviceSize>(bytes_),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                               "create a buffer");
}

void Block::bind_memory(uint32_t allowed_types, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred,
                        const void* extension) {
  VkMemoryRequirements requirements;
  vkGetBufferMemoryRequirements(connection_.handle(), buffer(), &requirements);
  allowed_types &= requirements.memoryTypeBits;
  std::optional<uint32_t> type = find_type(connection_.adapter(), allowed_types, needed | preferred);
  if (!type) type = find_type(connection_.adapter(), allowed_types, needed);
  if (!type || (pages_ && requirements.size != static_cast<VkDeviceSize>(bytes_)))
    fail(ErrorCode::kUnsupported, "the device has no fitting type of memory");
  memory_ = connection_.create(vkAllocateMemory, vkFreeMemory,
                               {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                .pNext = extension,
                                .allocationSize = requirements.size,
                                .memoryTypeIndex = *type},
                               "allocate memory");
  check(vkBindBufferMemory(connection_.handle(), buffer(), memory_.get(), 0), "bind memory");
}

// Mapped memory of the driver's would spare the copies as well, but would not outlive a lost device.
bool Block::import_pages() {
  void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail(ErrorCode::kOutOfMemory, "the system refused ", bytes_, " bytes");
  pages_ = {static_cast<std::byte*>(pages), [&connection = connection_, bytes = bytes_](std::byte* unused) {
              if (connection.is_alive()) munmap(unused, bytes);
            }};
  try {
    VkMemoryHostPointerPropertiesEXT properties = {.sType =
                                                       VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    check(vkGetMemoryHostPointerPropertiesEXT(connection_.handle(), kHostPages, pages, &properties),
          "import memory");
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHostPages};
    const VkImportMemoryHostPointerInfoEXT source = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = kHostPages,
        .pHostPointer = pages};
    create_buffer(&external);
    bind_memory(properties.memoryTypeBits, kMappable, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &source);
    host_ = pages_.get();
  } catch (const Error&) {  // The device's own memory will serve, with copies.
    buffer_ = nullptr;
    memory_ = nullptr;
    pages_ = nullptr;
  }
  return host_ != nullptr;
}

}  // namespace wootz::vulkan
