#include "base/store.h"

namespace wootz {

Buffer Store::find(const std::string& key, std::span<const Tensor* const> sources, int64_t bytes,
                   FunctionRef<void(std::byte*)> derive) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key];
  if (!std::ranges::equal(entry.addresses, sources, {}, {}, &Tensor::data<std::byte>)) {
    entry.addresses.clear();
    for (const Tensor* source : sources) entry.addresses.push_back(source->data());
    entry.held.clear();
    entry.content = nullptr;
  } else if (!entry.content) {
    Buffer content = allocate_buffer(bytes);
    derive(content.get());
    for (const Tensor* source : sources) entry.held.push_back(source->buffer());
    entry.content = std::move(content);
  }
  return entry.content;
}

}  // namespace wootz
