#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ir/op.h"

// Ops of the user's own.
namespace wootz::ir {

// A compute shader, with what back ends need to know of it. docs/custom-ops.md has its contract.
struct CustomShader {
  std::vector<uint32_t> words;
  int64_t invocations = 0;   // In a workgroup.
  int64_t shared_bytes = 0;  // Likewise.
};

// Its functions throw to fail, and may be called on several threads at once.
struct CustomOp {
  std::string name;
  DTypes input_dtypes, output_dtypes;
  std::function<Shapes(const Shapes& inputs)> shapes;
  std::function<void(Operands, Results)> compute;
  std::optional<CustomShader> shader;
};

// For the life of the process. Throws if the name is taken.
void register_custom(CustomOp op);

bool is_custom_registered(const std::string& name);

// Throws, saying how to register it, if there is no such op.
const CustomOp& custom_op(const std::string& name);

// Those of a node that has no gradient.
Attributes custom_attributes(const CustomOp& op);

// (inputs...): the outputs of a registered op. Adding it throws if there is none of that name and those
// types. Its attributes are:
//   "name"      a string.
//   "dtypes"    the outputs' types, as Dims.
//   "gradient"  if it has one: a generic graph from the inputs, the outputs and the outputs' cotangents, to a
//               cotangent for each float input.
extern const Op kCustom;

}  // namespace wootz::ir
