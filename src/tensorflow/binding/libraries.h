#pragma once

#include <filesystem>
#include <optional>
#include <vector>

// The other shared libraries of this process.
namespace wootz::tensorflow {

std::vector<std::filesystem::path> loaded_libraries();

// Whether another copy of Wootz, from another installation, is already on.
bool is_on_elsewhere();

// A plugin that has registered a graph optimizer for "CPU", or is going to. TensorFlow aborts at a second.
std::optional<std::filesystem::path> find_rival_optimizer();

}  // namespace wootz::tensorflow
