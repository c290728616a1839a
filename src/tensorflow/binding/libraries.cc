#include "tensorflow/binding/libraries.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <set>
#include <string_view>

#if defined(__APPLE__)
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

#include "tensorflow/binding/c_api.h"
#include "tensorflow/binding/plugin.h"

namespace wootz::tensorflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPluginFolder = "tensorflow-plugins";

bool is_library(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.ends_with(".so") || name.ends_with(".dylib") || name.find(".so.") != std::string::npos;
}

// TensorFlow goes through its plugin folders in no fixed order, so a rival may be still to come. We look
// beside each copy of TensorFlow and Wootz, and wherever a plugin has been loaded from.
std::set<fs::path> find_plugins() {
  std::set<fs::path> places;
  if (const char* extra = std::getenv("TF_PLUGGABLE_DEVICE_LIBRARY_PATH")) places.insert(extra);
  for (const fs::path& library : loaded_libraries()) {
    const std::string name = library.filename().string();
    if (name.starts_with("libtensorflow_framework.") || name.starts_with("libwootz") ||
        library.parent_path().filename() == kPluginFolder) {
      places.insert(library.parent_path().parent_path() / kPluginFolder);
    }
  }
  std::set<fs::path> plugins;
  std::error_code ignored;
  for (const fs::path& place : places) {
    if (fs::is_regular_file(place, ignored)) plugins.insert(place);
    for (const fs::directory_entry& entry : fs::directory_iterator(place, ignored)) {
      if (is_library(entry.path())) plugins.insert(entry.path());
    }
  }
  return plugins;
}

// Only the plugin knows its device type, so it is given a form to fill in that nobody registers.
bool optimizes_for_cpu(InitGraph* init) {
  constexpr size_t kRoomForSwitches = 32;
  std::array<TP_OptimizerConfigs, kRoomForSwitches> configs{{{.struct_size = sizeof configs}}};
  TP_Optimizer optimizer{.struct_size = sizeof optimizer};
  TP_OptimizerRegistrationParams form{.struct_size = sizeof form,
                                      .major_version = kGrapplerMajorVersion,
                                      .optimizer_configs = configs.data(),
                                      .optimizer = &optimizer};
  init(&form, Status().get());
  return form.device_type != nullptr && std::string_view(form.device_type) == "CPU";
}

}  // namespace

std::vector<fs::path> loaded_libraries() {
  std::vector<fs::path> libraries;
#if defined(__APPLE__)
  for (uint32_t i = 0; i < _dyld_image_count(); ++i) {
    if (const char* name = _dyld_get_image_name(i)) libraries.emplace_back(name);
  }
#else
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* list) {
        static_cast<std::vector<fs::path>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &libraries);
#endif
  return libraries;
}

bool is_on_elsewhere() {
  for (const fs::path& library : loaded_libraries()) {
    if (!library.filename().string().starts_with("libwootz.")) continue;
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    void* state = handle != nullptr ? dlsym(handle, "wootz_private_plugin_state") : nullptr;
    if (state != nullptr && reinterpret_cast<int (*)()>(state)() == static_cast<int>(PluginState::kOn))
      return true;
  }
  return false;
}

std::optional<fs::path> find_rival_optimizer() {
  for (const fs::path& plugin : find_plugins()) {
    if (plugin.filename().string().starts_with("libwootz")) continue;
    // As TensorFlow opens it, now or in a moment. It is never closed: it may have registered ops.
    void* handle = dlopen(plugin.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* init = handle != nullptr ? dlsym(handle, "TF_InitGraph") : nullptr;
    if (init != nullptr && optimizes_for_cpu(reinterpret_cast<InitGraph*>(init))) return plugin;
  }
  return std::nullopt;
}

}  // namespace wootz::tensorflow
