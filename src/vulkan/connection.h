#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <type_traits>

#include "vulkan/adapter.h"

namespace wootz::vulkan {

// An object of a device's.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

// An adapter, opened. It is never closed, and so outlives all that is made with it.
class Connection {
 public:
  explicit Connection(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice handle() const { return handle_; }

  // A device that is not may still be at work on its objects, and any call on it may hang. They are leaked.
  bool is_alive() const { return is_alive_ && !is_forked(); }
  void set_alive(bool is_alive) { is_alive_ = is_alive; }

  template <typename Handle>
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  template <typename Handle>
  Owned<Handle> own(Handle object, Destroy<Handle> destroy) const {
    return {object, [this, destroy](Handle unused) {
              if (is_alive()) destroy(handle_, unused, nullptr);
            }};
  }

  // `action` is as for `check`.
  template <typename Info, typename Handle>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       Destroy<Handle> destroy, const std::type_identity_t<Info>& info,
                       const char* action) const {
    Handle object = VK_NULL_HANDLE;
    check(make(handle_, &info, nullptr, &object), action);
    return own(object, destroy);
  }

 private:
  const Adapter& adapter_;
  VkDevice handle_ = VK_NULL_HANDLE;
  std::atomic<bool> is_alive_ = true;
};

}  // namespace wootz::vulkan
