#pragma once

#include <optional>
#include <string>

// What is worth keeping from process to process, in $XDG_CACHE_HOME/wootz or ~/.cache/wootz. Each version of
// Wootz has entries of its own. Where the folder cannot be used, nothing is kept and nothing is said.
namespace wootz::disk_cache {

// A damaged entry counts as none.
std::optional<std::string> read(const std::string& key);

// Other processes see the old entry or the new one, never a mixture.
void write(const std::string& key, const std::string& content);

}  // namespace wootz::disk_cache
