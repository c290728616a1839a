#include "runtime/gpu.h"

#include "base/error.h"
#include "base/settings.h"
#include "cpu/cblas.h"
#include "runtime/device.h"
#include "runtime/residency.h"
#include "vulkan/device.h"

namespace wootz::runtime::gpu {

std::optional<std::string> name() {
  const settings::Device asked = settings::device();
  if (asked == settings::Device::kCpu || !vulkan::why_no_adapter(asked == settings::Device::kGpu).empty())
    return std::nullopt;
  return vulkan::Adapter::shared().name;
}

const std::string& demand() {
  const std::string reason = vulkan::why_no_adapter(true);
  if (!reason.empty()) fail(ErrorCode::kUnsupported, "there is no usable GPU: ", reason);
  return vulkan::Adapter::shared().name;
}

bool is_possible() {
  const settings::Device asked = settings::device();
  return asked == settings::Device::kGpu || (asked == settings::Device::kAuto && vulkan::may_have_hardware());
}

void hide(bool hidden) { is_gpu_hidden = hidden; }

void choose_by_rule(bool by_rule) {
  is_choice_by_rule = by_rule;
  cpu::cblas::forbid(by_rule);
}

MemoryUse memory_use() {
  vulkan::Device* device = vulkan::Device::if_open();
  if (device == nullptr) return {};
  const vulkan::BlockPool::Use use = device->pool.use();
  return {use.current, use.peak};
}

void reset_peak_memory() {
  if (vulkan::Device* device = vulkan::Device::if_open()) device->pool.reset_peak();
}

void limit_memory(int64_t bytes) { vulkan::BlockPool::limit(bytes); }

void defer_outputs() { Residency::shared().start_deferring(); }

void flush() { Residency::shared().flush(); }

void fetch(std::span<const Tensor> tensors) { Residency::shared().fill(tensors); }

void disown(const Tensor& output) { Residency::shared().forget(output); }

}  // namespace wootz::runtime::gpu
