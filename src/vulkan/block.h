#pragma once

#include <memory>
#include <optional>

#include "vulkan/connection.h"

namespace wootz::vulkan {

// One allocation, with a buffer that spans it.
class Block {
 public:
  enum class Kind {
    kTensors,    // What crosses to or from the host. With unified memory it is the host's, imported.
    kWorkspace,  // The device's own.
    kStaging,    // The host's, for a discrete device to copy to and from.
  };

  // Throws kOutOfMemory.
  Block(const Connection& connection, Kind kind, int64_t bytes);

  // The host's own `pages`, imported. Throws if the driver refuses them.
  Block(const Connection& connection, Buffer pages, int64_t bytes);

  Kind kind() const { return kind_; }
  int64_t bytes() const { return bytes_; }
  VkBuffer buffer() const { return buffer_.get(); }

  // Where the host reaches it, or null.
  std::byte* host() const { return host_; }

  // Unlike a handle, it is never used again.
  int64_t serial() const { return serial_; }

 private:
  void create_buffer(const void* extension);
  void bind_memory(uint32_t allowed_types, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred,
                   const void* extension);
  void import_pages(Buffer pages);
  bool import_new_pages();

  const Connection& connection_;
  Kind kind_;
  int64_t bytes_, serial_;
  std::byte* host_ = nullptr;
  Buffer pages_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
};

// A block in use. It goes back to its pool with the last copy of this.
using Lease = std::shared_ptr<const Block>;

// Where a tensor lies: at a multiple of kAreaAlignment, with room up to the next one past its end. One that
// is borrowed has only what it takes to be bound, and read in quads.
struct Location {
  Lease block;
  int64_t offset = 0;
};

// The tensor where it is, for shaders to read, if the device shares the host's memory and takes its pages.
// The block keeps the tensor's buffer alive.
std::optional<Location> borrow(const Connection& connection, const Tensor& tensor);

}  // namespace wootz::vulkan
