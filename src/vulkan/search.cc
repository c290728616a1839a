#include "vulkan/search.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "vulkan/instance.h"
#include "vulkan/isolation.h"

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

// Needs Vulkan 1.2.
VkPhysicalDeviceDriverProperties driver_of(VkPhysicalDevice handle) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceDriverProperties driver = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = &driver};
  vkGetPhysicalDeviceProperties2(handle, &all);
  return driver;
}

// Throws kUnsupported if the device will not do.
Adapter examine(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(handle, &properties);
  Adapter adapter = {.handle = handle, .name = properties.deviceName, .type = properties.deviceType};
  need(properties.apiVersion >= VK_API_VERSION_1_2, adapter, "Vulkan 1.2");
  check_driver(driver_of(handle).driverID, properties.driverVersion);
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

Candidate introduce(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(handle, &properties);
  std::string driver = text("version ", properties.driverVersion);
  if (properties.apiVersion >= VK_API_VERSION_1_2) {
    const VkPhysicalDeviceDriverProperties named = driver_of(handle);
    driver = text(named.driverName, ' ', named.driverInfo);
  }
  return {.name = properties.deviceName,
          .driver = text(driver, ", Vulkan ", VK_API_VERSION_MAJOR(properties.apiVersion), '.',
                         VK_API_VERSION_MINOR(properties.apiVersion)),
          .is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
}

std::string loaded_library() {
  Dl_info library;
  return dladdr(reinterpret_cast<void*>(vkGetInstanceProcAddr), &library) != 0 ? library.dli_fname : "";
}

Search search() {
  Search found;
  std::vector<VkPhysicalDevice> handles;
  try {
    VkInstance instance = create_instance();
    handles = enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance);
  } catch (const Error& error) {
    found.rejections = error.what();
  }
  found.library = loaded_library();
  for (VkPhysicalDevice handle : handles) {
    Candidate& candidate = found.candidates.emplace_back(introduce(handle));
    try {
      Adapter adapter = examine(handle);
      if (!found.best || merit(adapter) > merit(*found.best)) found.best = std::move(adapter);
    } catch (const Error& error) {
      candidate.rejection = error.what();
      found.rejections += text(found.rejections.empty() ? "" : "; ", candidate.rejection);
    }
  }
  return found;
}

}  // namespace

// Older ones leave a specialisation constant at its default if it sizes an array, as many of ours do.
void check_driver(VkDriverId driver, uint32_t version) {
  constexpr uint32_t kOldestMoltenVk = 1'03'00;  // Its numbers are decimal.
  if (driver != VK_DRIVER_ID_MOLTENVK || version >= kOldestMoltenVk) return;
  fail(ErrorCode::kUnsupported, "MoltenVK ", version / 10000, '.', version / 100 % 100, '.', version % 100,
       " is too old: Wootz needs 1.3.0");
}

const Search& shared_search() {
  pid_t nobody = 0;
  starter.compare_exchange_strong(nobody, getpid());
  static const auto* const instance =
      new Search(search());  // Never destroyed: a step may be running at exit.
  return *instance;
}

bool is_forked() { return starter != 0 && starter != getpid(); }

}  // namespace wootz::vulkan
