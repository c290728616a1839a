#include "vulkan/device.h"

namespace wootz::vulkan {
namespace {

std::atomic<Device*> opened = nullptr;

}  // namespace

Device& Device::shared() {
  const Adapter& adapter = Adapter::shared();
  static const std::string* const failure = [&]() -> const std::string* {
    try {
      opened = new Device(adapter);
      return nullptr;
    } catch (const Error& error) {
      return new std::string(error.what());
    }
  }();
  if (failure != nullptr) fail(ErrorCode::kUnsupported, *failure);
  return *opened;
}

Device* Device::if_open() { return is_forked() ? nullptr : opened.load(); }

}  // namespace wootz::vulkan
