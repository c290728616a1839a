#pragma once

#include <array>
#include <optional>
#include <string>

#include "ir/ops/activation.h"
#include "ir/ops/pooling.h"
#include "nn/argument.h"

// Layers, with Keras's formulas and weights. Each adds to the network of its input, and makes up a name if
// `name` is empty. Their twins in the C API explain the options.
namespace wootz::nn {

Term dense(const std::string& name, const Argument& x, int64_t units, ir::Activation activation,
           bool has_bias);
Term embedding(const std::string& name, const Argument& ids, int64_t vocabulary, int64_t size);
Term dropout(const Argument& x, double rate);

Term batch_norm(const std::string& name, const Argument& x, double momentum, double epsilon);
Term layer_norm(const std::string& name, const Argument& x, double epsilon);
Term group_norm(const std::string& name, const Argument& x, int64_t groups, double epsilon);

enum class Padding { kValid, kSame, kSymmetric };

// For the height and the width.
using Pair = std::array<int64_t, 2>;

struct Convolution {
  int64_t filters;
  Pair size, strides, dilations;
  int64_t groups;
  Padding padding;
  ir::Activation activation;
  bool has_bias, is_transposed;
};

Term convolution(const std::string& name, const Argument& x, const Convolution& options);

struct Pool {
  ir::Pooling pooling;
  Pair size, strides;
  Padding padding;
};

Term pool(const Argument& x, const Pool& options);

struct Attention {
  int64_t heads, head_size;
  double dropout;
  bool is_causal;
};

Term attention(const std::string& name, const Argument& x, const Argument& context,
               const std::optional<Argument>& mask, const Attention& options);

}  // namespace wootz::nn
