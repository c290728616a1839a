#include "base/store.h"

namespace wootz {

Buffer Store::find(const std::string& key, std::span<const Tensor> inputs, const Dims& sources, int64_t bytes,
                   FunctionRef<void(std::byte*)> derive) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key];
  const auto address = [&](int64_t source) { return inputs[source].data(); };
  if (!std::ranges::equal(entry.addresses, sources, {}, {}, address)) {
    entry.addresses.clear();
    for (const int64_t source : sources) entry.addresses.push_back(address(source));
    entry.held.clear();
    entry.content = nullptr;
  } else if (!entry.content) {
    Buffer content = allocate_buffer(bytes);
    derive(content.get());
    for (const int64_t source : sources) entry.held.push_back(inputs[source].buffer());
    entry.content = std::move(content);
  }
  return entry.content;
}

}  // namespace wootz
