#include "vulkan/adapter.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "vulkan/instance.h"
#include "vulkan/isolation.h"
#include "vulkan/options.h"

namespace wootz::vulkan {
namespace {

std::atomic<pid_t> starter = 0;

// Puts a structure in the chain that a query fills.
template <typename Head, typename Link>
void attach(Head& head, Link& link) {
  link.pNext = head.pNext;
  head.pNext = &link;
}

void need(bool is_there, const Adapter& adapter, const char* what) {
  if (!is_there) fail(ErrorCode::kUnsupported, adapter.name, " lacks ", what);
}

void check_features(const Adapter& adapter) {
  VkPhysicalDeviceFeatures features;
  vkGetPhysicalDeviceFeatures(adapter.handle, &features);
  need(features.shaderInt64 != 0, adapter, "64-bit integers");
  need(features.shaderStorageBufferArrayDynamicIndexing != 0, adapter, "indexing of buffer arrays");
}

void read_limits(Adapter& adapter, const VkPhysicalDeviceLimits& limits) {
  const Limits least;
  adapter.limits = {
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .invocations = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .window_bytes =
          std::min<int64_t>(limits.maxStorageBufferRange, INT32_MAX) / kAreaAlignment * kAreaAlignment,
      .is_software = adapter.type == VK_PHYSICAL_DEVICE_TYPE_CPU,
      .binding_alignment = static_cast<int64_t>(limits.minStorageBufferOffsetAlignment)};
  need(adapter.limits.shared_bytes >= least.shared_bytes, adapter, "32 KiB of shared memory");
  need(adapter.limits.invocations >= least.invocations, adapter, "workgroups of 256");
  need(limits.maxPerStageDescriptorStorageBuffers >= kWindows + 2, adapter, "18 buffer bindings");

  const auto families =
      enumerate<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& candidate) {
    return (candidate.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  need(family != families.end(), adapter, "a compute queue");
  adapter.queue_family = static_cast<uint32_t>(family - families.begin());
  if (family->timestampValidBits > 0) adapter.tick_nanoseconds = limits.timestampPeriod;
}

void read_extensions(Adapter& adapter) {
  const auto offered =
      enumerate<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, adapter.handle, nullptr);
  const auto enable = [&](const char* name) {
    const bool is_offered = has_extension(offered, name);
    if (is_offered) adapter.extensions.push_back(name);
    return is_offered;
  };
  enable("VK_KHR_portability_subset");
  adapter.has_budget = enable(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);

  VkPhysicalDeviceVulkan11Properties core = {.sType =
                                                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCorePropertiesAMD amd = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &core};
  if (enable(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) attach(all, host);
  if (has_extension(offered, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) attach(all, nvidia);
  if (has_extension(offered, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) attach(all, amd);
  vkGetPhysicalDeviceProperties2(adapter.handle, &all);

  adapter.import_alignment = static_cast<int64_t>(host.minImportedHostPointerAlignment);
  adapter.largest_block = static_cast<int64_t>(std::min<uint64_t>(core.maxMemoryAllocationSize, kMaxCount));
  adapter.limits.subgroup = core.subgroupSize;
  // Only these two makers tell how many cores there are.
  const uint32_t cores = nvidia.shaderSMCount + amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
                                                    amd.computeUnitsPerShaderArray;
  if (cores > 0) adapter.limits.cores = cores;
}

bool has_halves(const Adapter& adapter) {
  VkPhysicalDeviceShaderFloat16Int8Features narrow = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &narrow};
  vkGetPhysicalDeviceFeatures2(adapter.handle, &all);
  return narrow.shaderFloat16 != 0;
}

// Throws kUnsupported if the device will not do.
Adapter examine(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(handle, &properties);
  Adapter adapter = {.handle = handle, .name = properties.deviceName, .type = properties.deviceType};
  need(properties.apiVersion >= VK_API_VERSION_1_2, adapter, "Vulkan 1.2");
  adapter.driver = text(adapter.name, ' ', properties.driverVersion, ' ');
  for (const uint8_t byte : properties.pipelineCacheUUID) adapter.driver += text(std::hex, int{byte});
  check_features(adapter);
  read_limits(adapter, properties.limits);
  adapter.limits.has_halves = has_halves(adapter);
  read_extensions(adapter);
  if (adapter.limits.is_software && !can_isolate_drivers())
    fail(ErrorCode::kUnsupported, adapter.name,
         " cannot run beside both another LLVM and a preloaded allocator");
  return adapter;
}

int merit(const Adapter& adapter) {
  if (adapter.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 2;
  return adapter.limits.is_software ? 0 : 1;
}

struct Search {
  std::optional<Adapter> best;
  std::string rejections;
};

Search search() {
  Search found;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      found.rejections += text(found.rejections.empty() ? "" : "; ", error.what());
    }
  };
  std::vector<VkPhysicalDevice> handles;
  attempt([&] {
    VkInstance instance = create_instance();
    handles = enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance);
  });
  for (VkPhysicalDevice handle : handles) {
    attempt([&] {
      Adapter adapter = examine(handle);
      if (!found.best || merit(adapter) > merit(*found.best)) found.best = std::move(adapter);
    });
  }
  return found;
}

const Search& shared_search() {
  pid_t nobody = 0;
  starter.compare_exchange_strong(nobody, getpid());
  static const auto* const instance =
      new Search(search());  // Never destroyed: a step may be running at exit.
  return *instance;
}

}  // namespace

const Adapter& Adapter::shared() {
  if (const std::string reason = why_no_adapter(true); !reason.empty()) fail(ErrorCode::kUnsupported, reason);
  return *shared_search().best;
}

bool Adapter::is_unified() const {
  if (import_alignment == 0) return false;
  return limits.is_software ? options().unified : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

std::string why_no_adapter(bool accepts_software) {
  if (options().absent) return "Vulkan is not installed";
  if (is_forked()) return "a forked process cannot use its parent's GPU";
  if (!accepts_software && !may_have_hardware()) return "this system has no GPU";
  const Search& found = shared_search();
  if (found.best && (accepts_software || options().hardware || !found.best->limits.is_software)) return "";
  return found.rejections.empty() ? "Vulkan has only a software device" : found.rejections;
}

bool may_have_hardware() {
#if defined(__linux__)
  static const bool has_device_file =
      access("/dev/dri", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  return has_device_file || options().hardware;
#else
  return true;
#endif
}

bool is_forked() { return starter != 0 && starter != getpid(); }

}  // namespace wootz::vulkan
