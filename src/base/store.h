#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/tensor.h"

namespace wootz {

// What has been derived from weights, such as their packed form, kept from call to call and shared by the
// programs of all shapes. An entry holds on to the buffers that it was made from, and nobody writes to a
// buffer that is shared. So the same address means the same content.
class Store {
 public:
  // The content derived from the `sources` among `inputs`, under `key`; `derive` fills `bytes` with it if
  // need be. Gives null while the sources change from call to call, as in training: keeping them would only
  // cost memory.
  Buffer find(const std::string& key, std::span<const Tensor> inputs, const Dims& sources, int64_t bytes,
              FunctionRef<void(std::byte*)> derive);

 private:
  struct Entry {
    std::vector<const std::byte*> addresses;  // At the last call.
    std::vector<Buffer> held;
    Buffer content;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace wootz
