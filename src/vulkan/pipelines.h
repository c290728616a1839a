#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "vulkan/connection.h"

namespace wootz::vulkan {

// The layouts of shaders, and their pipelines, each compiled when it is first needed.
class Pipelines {
 public:
  // The bindings of shaders/common.glsl. The last is an array of kWindows.
  static constexpr uint32_t kTableBinding = 0, kStatusBinding = 1, kWindowsBinding = 2;
  static constexpr uint32_t kDescriptors = kWindowsBinding + kWindows;

  // All of our shaders have one, and all of the user's another. Each has kDescriptors buffers.
  struct Layout {
    Layout(const Connection& connection, std::vector<uint32_t> buffer_counts);

    std::vector<uint32_t> counts;  // Of the buffers in each binding.
    Owned<VkDescriptorSetLayout> set;
    Owned<VkPipelineLayout> pipeline;
  };

  explicit Pipelines(const Connection& connection);

  const Layout& layout_of(const Dispatch& dispatch) const {
    return dispatch.custom != nullptr ? custom_layout_ : own_layout_;
  }

  bool has(const Dispatch& dispatch);

  // It lives as long as the process. Throws kUnsupported if the driver cannot compile it.
  VkPipeline get(const Dispatch& dispatch);

  // Writes the driver's cache to disk, if anything has been compiled since the last time.
  void save();

 private:
  Owned<VkPipeline> compile(const Dispatch& dispatch) const;
  std::string cache_key() const { return "pipelines for " + connection_.adapter().driver; }

  const Connection& connection_;
  const Layout own_layout_{connection_, {1, 1, kWindows}};
  const Layout custom_layout_{connection_, std::vector<uint32_t>(kDescriptors, 1)};
  Owned<VkPipelineCache> cache_;

  std::mutex mutex_;  // Guards what follows.
  std::map<std::pair<std::string, std::vector<uint32_t>>, Owned<VkPipeline>> pipelines_;
  size_t saved_pipelines_ = 0, saved_bytes_ = 0;
};

}  // namespace wootz::vulkan
