#include "vulkan/block.h"

#include <sys/mman.h>
#include <unistd.h>

#include "vulkan/options.h"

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

struct Import {
  Buffer pages;
  Import* next = nullptr;
};

// A list of those that a lost device still holds, by which a leak checker tells them from mistakes.
std::atomic<Import*> abandoned_imports = nullptr;

}  // namespace

Block::Block(const Connection& connection, Kind kind, int64_t bytes)
    : connection_(connection), kind_(kind), bytes_(bytes), serial_(++serials) {
  if (kind == Kind::kTensors && connection.adapter().is_unified() && import_new_pages()) return;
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

Block::Block(const Connection& connection, Buffer pages, int64_t bytes)
    : connection_(connection), kind_(Kind::kTensors), bytes_(bytes), serial_(++serials) {
  import_pages(std::move(pages));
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

void Block::import_pages(Buffer pages) {
  // A device that is not alive keeps the import, and so must keep the pages.
  std::byte* start = pages.get();
  pages_ = {start, [&connection = connection_, owner = new Import{std::move(pages)}](std::byte*) {
              if (connection.is_alive()) {
                delete owner;
              } else {
                owner->next = abandoned_imports.exchange(owner);
              }
            }};
  VkMemoryHostPointerPropertiesEXT properties = {.sType =
                                                     VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  check(options().refuse_imports
            ? VK_ERROR_INVALID_EXTERNAL_HANDLE
            : vkGetMemoryHostPointerPropertiesEXT(connection_.handle(), kHostPages, start, &properties),
        "import memory");
  const VkExternalMemoryBufferCreateInfo external = {
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHostPages};
  const VkImportMemoryHostPointerInfoEXT source = {
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = kHostPages,
      .pHostPointer = start};
  create_buffer(&external);
  bind_memory(properties.memoryTypeBits, kMappable, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &source);
  host_ = start;
}

// Mapped memory of the driver's would spare the copies as well, but would not outlive a lost device.
bool Block::import_new_pages() {
  void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail(ErrorCode::kOutOfMemory, "the system refused ", bytes_, " bytes");
  try {
    import_pages(
        {static_cast<std::byte*>(pages), [bytes = bytes_](std::byte* unused) { munmap(unused, bytes); }});
  } catch (const Error&) {  // The device's own memory will serve, with copies.
    buffer_ = nullptr;
    memory_ = nullptr;
    pages_ = nullptr;
  }
  return host_ != nullptr;
}

// An import is of whole pages. Those at the ends hold some of the tensor, and so stay mapped as long as it
// does; a driver's larger unit could reach past them.
std::optional<Location> borrow(const Connection& connection, const Tensor& tensor) {
  const Adapter& adapter = connection.adapter();
  const int64_t page = sysconf(_SC_PAGESIZE);
  if (!adapter.is_unified() || adapter.import_alignment > page || !connection.is_alive()) return std::nullopt;
  const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.data()) % page);
  const int64_t bytes = round_up(offset + tensor.bytes(), page);
  if (offset % std::max(adapter.limits.binding_alignment, kQuadBytes) != 0 || bytes > adapter.largest_block)
    return std::nullopt;
  try {
    return Location{
        std::make_shared<const Block>(connection, Buffer(tensor.buffer(), tensor.data() - offset), bytes),
        offset};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace wootz::vulkan
