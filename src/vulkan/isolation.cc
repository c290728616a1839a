#include "vulkan/isolation.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

namespace wootz::vulkan {

#if defined(RTLD_DEEPBIND)
namespace {

namespace fs = std::filesystem;

// The vtable of llvm::raw_ostream, which every part of LLVM needs. TensorFlow before 2.21 lacks the C API.
bool has_foreign_llvm() { return dlsym(RTLD_DEFAULT, "_ZTVN4llvm11raw_ostreamE") != nullptr; }

// An isolated driver would bypass a preloaded allocator, and free what the C library had from that.
// `malloc` would not tell: a program at a fixed address, such as Debian's Python, has a stub of that name.
bool has_foreign_allocator() {
  void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  return libc == nullptr || dlsym(libc, "posix_memalign") != dlsym(RTLD_DEFAULT, "posix_memalign");
}

std::vector<fs::path> paths_in(const char* variable, const char* otherwise = "") {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr && *value != '\0' ? value : otherwise);
  std::vector<fs::path> paths;
  for (std::string path; std::getline(list, path, ':');) paths.emplace_back(path);
  return paths;
}

// The drivers' manifests, and folders of them, where the loader will look.
std::vector<fs::path> manifest_places(const fs::path& library) {
  for (const char* variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"}) {
    if (std::vector<fs::path> only = paths_in(variable); !only.empty()) return only;
  }
  std::vector<fs::path> places = paths_in("VK_ADD_DRIVER_FILES");
  const auto add = [&](const std::vector<fs::path>& roots, const char* below) {
    for (const fs::path& root : roots) places.push_back(root / below / "vulkan/icd.d");
  };
  add(paths_in("HOME"), ".local/share");
  add(paths_in("XDG_DATA_HOME"), "");
  add(paths_in("XDG_CONFIG_DIRS", "/etc/xdg"), "");
  add({"/etc"}, "");
  add(paths_in("XDG_DATA_DIRS", "/usr/local/share:/usr/share"), "");
  if (library.has_parent_path()) add({library.parent_path()}, "../share");
  return places;
}

// Only these two link to LLVM.
void load_if_llvm(const fs::path& manifest, int flags) {
  std::ifstream file(manifest);
  std::string word;
  while (std::getline(file, word, '"') && word != "library_path") continue;
  std::getline(file, word, ':');
  if (!(file >> std::quoted(word))) return;
  fs::path driver = word;
  if (driver.filename() != "libvulkan_lvp.so" && driver.filename() != "libvulkan_radeon.so") return;
  if (driver.has_parent_path()) driver = manifest.parent_path() / driver;
  dlopen(driver.c_str(), flags);
}

}  // namespace

void isolate_drivers(const std::filesystem::path& library) {
  if (!can_isolate_drivers()) return;
  // Vulkan's loader would bind each function at its first call, by when TensorFlow may have been imported.
  const int flags = RTLD_NOW | RTLD_LOCAL | (has_foreign_llvm() ? RTLD_DEEPBIND : 0);
  for (const fs::path& place : manifest_places(library)) {
    std::error_code error;
    if (place.extension() == ".json") load_if_llvm(place, flags);
    for (fs::directory_iterator entry(place, error), end; entry != end; entry.increment(error)) {
      if (entry->path().extension() == ".json") load_if_llvm(entry->path(), flags);
    }
  }
}

bool can_isolate_drivers() { return !has_foreign_llvm() || !has_foreign_allocator(); }
#else
// A Mac's libraries name the library of each symbol that they use.
void isolate_drivers(const std::filesystem::path& /*library*/) {}

bool can_isolate_drivers() { return true; }
#endif

}  // namespace wootz::vulkan
