#include "base/disk_cache.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/hash.h"
#include "base/text.h"

namespace wootz::disk_cache {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> path_of(const std::string& key) {
  const fs::path file = fs::path("wootz") / WOOTZ_VERSION / text(std::hex, stable_hash(key));
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/')
    return caches / file;
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/')
    return fs::path(home) / ".cache" / file;
  return std::nullopt;
}

// A file's first line. A driver may crash on a damaged pipeline cache.
std::string checksum(const std::string& content) { return text(stable_hash(content)); }

}  // namespace

std::optional<std::string> read(const std::string& key) {
  const std::optional<fs::path> path = path_of(key);
  if (!path) return std::nullopt;
  std::ifstream file(*path, std::ios::binary);
  std::string expected;
  if (!std::getline(file, expected)) return std::nullopt;
  std::string content = text(file.rdbuf());
  if (checksum(content) != expected) return std::nullopt;
  return content;
}

void write(const std::string& key, const std::string& content) {
  static std::atomic<int> drafts = 0;
  const std::optional<fs::path> path = path_of(key);
  if (!path) return;
  std::error_code ignored;
  fs::create_directories(path->parent_path(), ignored);
  const fs::path draft = text(path->string(), '.', getpid(), '.', ++drafts);
  if (std::ofstream(draft, std::ios::binary) << checksum(content) << '\n' << content << std::flush)
    fs::rename(draft, *path, ignored);
  fs::remove(draft, ignored);
}

}  // namespace wootz::disk_cache
