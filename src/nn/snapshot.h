#pragma once

#include <map>
#include <optional>

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/precision.h"
#include "nn/optimizer.h"

// A model at one moment, as plain data: what a file holds.
namespace wootz::nn {

inline constexpr int64_t kMaxRank = 8;
inline constexpr size_t kMaxNameBytes = 1024;

// A size that is not fixed.
inline constexpr int64_t kAny = -1;

// An input or an output.
struct Port {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
};

// Such as "[?,60,1]".
std::string shape_text(const Shape& shape);

// Throws unless there is a tensor for each port, of its type and shape.
void check_arguments(const std::vector<Port>& ports, std::span<const Tensor> tensors);
void check_argument_count(const std::vector<Port>& ports, size_t count);
void check_argument(const Port& port, DType dtype, const Shape& shape);

// Throws if it is empty or too long.
void check_name(const std::string& name);

// A generic graph over a model's weights. It takes `inputs`, then the `weights`, then the seed of its random
// draws, an int64 [2]. It gives `outputs`.
struct Function {
  ir::Region graph;
  std::vector<Port> inputs, outputs;
  Dims weights;  // Their numbers in the model, all different.
};

using ir::Precision;

struct Snapshot {
  struct Weight {
    std::string name;
    Tensor value;              // float32.
    bool is_trainable = true;  // A moving average is not.
    bool is_frozen = false;
  };

  struct Training {
    Function loss;  // Its one output is a float scalar.
    Optimizer optimizer;
    int64_t steps = 0;
    std::vector<std::vector<Tensor>> slots;  // For each of the model's weights; none until it is trained.
  };

  // Throws kInvalidArgument if the parts do not fit together.
  void check() const;

  std::vector<Weight> weights;
  Function forward;
  std::optional<Training> training;
  uint64_t seed = 0;
  std::map<std::string, std::string> metadata;
  Precision precision;  // Of `forward`, with these very weights: see nn/halving.h.
};

}  // namespace wootz::nn
