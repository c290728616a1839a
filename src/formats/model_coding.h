#pragma once

#include "nn/snapshot.h"

// A snapshot as the description in a .wootz file, and the tensors that it lists. What is amiss is
// kInvalidArgument; or kBadFile, if it is only unknown to this version.
namespace wootz::formats {

struct EncodedModel {
  std::string description;
  std::vector<Tensor> tensors;
  std::vector<bool> is_half;  // For each tensor: whether the file has its floats as float16.
};

EncodedModel encode_model(const nn::Snapshot& snapshot);

// With the types and shapes of its tensors, which have no buffers yet.
EncodedModel list_tensors(std::string description);

// The names of the custom ops in it that are not registered.
std::vector<std::string> missing_custom_ops(std::string_view description);

nn::Snapshot decode_model(const EncodedModel& encoded);

}  // namespace wootz::formats
