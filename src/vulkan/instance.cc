#include "vulkan/instance.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include "vulkan/isolation.h"
#include "vulkan/options.h"

namespace wootz::vulkan {
namespace {

namespace fs = std::filesystem;

// The wheel, the conda prefix, Homebrew, the SDK, and wherever the system looks.
std::vector<fs::path> library_folders() {
  std::vector<fs::path> folders;
  if (Dl_info self; dladdr(reinterpret_cast<void*>(&create_instance), &self) != 0)
    folders.push_back(fs::path(self.dli_fname).parent_path());
  for (const char* variable : {"CONDA_PREFIX", "HOMEBREW_PREFIX", "VULKAN_SDK"}) {
    if (const char* prefix = std::getenv(variable); prefix != nullptr && *prefix == '/')
      folders.push_back(fs::path(prefix) / "lib");
  }
#if defined(__APPLE__)
  folders.insert(folders.end(), {"/opt/homebrew/lib", "/usr/local/lib"});
#endif
  folders.emplace_back();
  return folders;
}

std::vector<fs::path> libraries() {
  std::vector<fs::path> paths;
  for (const fs::path& folder : library_folders()) {
#if defined(__APPLE__)
    // MoltenVK also works without a loader, which is how the wheel has it.
    paths.insert(paths.end(), {folder / "libvulkan.1.dylib", folder / "libMoltenVK.dylib"});
#else
    paths.push_back(folder / "libvulkan.so.1");
#endif
  }
  return paths;
}

// With argument buffers some kernels are reported to lose their stores. Fast math would lose NaN and
// infinity.
void configure_moltenvk() {
#if defined(__APPLE__)
  setenv("MVK_CONFIG_USE_METAL_ARGUMENT_BUFFERS", "0", 0);
  setenv("MVK_CONFIG_FAST_MATH_ENABLED", "0", 0);
  setenv("MVK_CONFIG_LOG_LEVEL", "1", 0);  // Errors only.
#endif
}

struct Objections {
  std::mutex mutex;
  std::string first;
};

Objections& objections() {
  static auto* const instance = new Objections;  // Never destroyed: the layer may speak during exit.
  return *instance;
}

VKAPI_ATTR VkBool32 VKAPI_CALL note_objection(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                              const VkDebugUtilsMessengerCallbackDataEXT* data,
                                              void* /*context*/) {
  std::fprintf(stderr, "%s\n", data->pMessage);
  const std::lock_guard lock(objections().mutex);
  if (objections().first.empty()) objections().first = data->pMessage;
  return VK_FALSE;
}

void listen_to_validation(VkInstance instance) {
  const VkDebugUtilsMessengerCreateInfoEXT info = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType =
          VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = note_objection};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(vkCreateDebugUtilsMessengerEXT(instance, &info, nullptr, &messenger), "report validation messages");
}

// With the library that volk has been given.
VkInstance create_loaded_instance() {
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Wootz", .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  if (has_extension(enumerate<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr),
                    VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const VkValidationFeatureEnableEXT synchronization =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                          .enabledValidationFeatureCount = 1,
                                          .pEnabledValidationFeatures = &synchronization};
  if (options().validate) {
    extensions.insert(extensions.end(),
                      {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME});
    info.pNext = &checks;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
  }
  info.enabledExtensionCount = length_of(extensions);
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &instance);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) fail(ErrorCode::kUnsupported, "the validation layer is missing");
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail(ErrorCode::kUnsupported, "Vulkan has no driver");
  check(result, "start");
  volkLoadInstance(instance);
  if (enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance).empty()) {
    vkDestroyInstance(instance, nullptr);
    fail(ErrorCode::kUnsupported, "Vulkan finds no device");
  }
  if (options().validate) listen_to_validation(instance);
  return instance;
}

}  // namespace

VkInstance create_instance() {
  configure_moltenvk();
  std::string reason = "Vulkan is not installed";
  for (const fs::path& path : libraries()) {
    // Never closed: drivers leave threads and exit handlers behind.
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
    if (entry == nullptr) {
      const char* cause = dlerror();
      if (std::error_code ignored; cause != nullptr && path.has_parent_path() && fs::exists(path, ignored))
        reason = text("Vulkan does not load: ", cause);
      continue;
    }
    isolate_drivers(path);
    volkInitializeCustom(reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry));
    try {
      if (volkGetInstanceVersion() >= VK_API_VERSION_1_2) return create_loaded_instance();
      reason = path.string() + " is older than Vulkan 1.2";
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  fail(ErrorCode::kUnsupported, reason);
}

void raise_objections() {
  if (!options().validate) return;
  const std::lock_guard lock(objections().mutex);
  if (!objections().first.empty())
    fail(ErrorCode::kInternal, "the validation layer objects: ", std::exchange(objections().first, {}));
}

}  // namespace wootz::vulkan
