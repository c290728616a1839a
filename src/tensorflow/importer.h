#pragma once

#include <array>
#include <string_view>

#include "ir/builder.h"
#include "tensorflow/graph_def.h"

// TensorFlow's ops, spelled in the engine's. Nothing here needs TensorFlow itself.
namespace wootz::tensorflow {

// Ops that only the bodies of clusters have: a raised loop and branch, and a list on its way between
// clusters.
inline constexpr const char* kLoopOp = "_WootzLoop";
inline constexpr const char* kBranchOp = "_WootzBranch";
inline constexpr const char* kPackListOp = "_WootzPackList";
inline constexpr const char* kUnpackListOp = "_WootzUnpackList";

// The attributes in which those loops and branches hold their functions, as serialised GraphDefs.
inline constexpr std::array kFunctionAttributes = {"condition", "body", "then", "else"};

// Reading recurses into functions, so they may be nested only as deep as a model's file can hold them.
inline constexpr int kMaxFunctionDepth = 16;
void require_shallow(const GraphDef& function);

bool has_rule(std::string_view op);
bool asks_for_other_kernel(const NodeDef& node);

// The element types of a node's inputs. Throws if it has no rule, or if the engine lacks one of the types.
ir::DTypes input_dtypes(const NodeDef& node);

// Adds a node to a generic graph, and gives its outputs. Throws, with the reason, if the rule does not cover
// the node's types, attributes or constant inputs.
ir::Values import_node(ir::Builder& builder, const NodeDef& node, const ir::Values& inputs);

// The generic graph of a pure function, whose inputs and outputs are its _Arg and _Retval nodes.
ir::Graph import_function(const GraphDef& function);

// The function that runs just this node, on all its inputs, and gives all its outputs.
ir::Graph import_alone(const NodeDef& node);

// An attribute that names a node's layer, which is then its source.
inline constexpr const char* kLayerMark = "_wootz_layer";

// An attribute on AddV2 and Sub, which TensorFlow ignores: the operands do not broadcast.
inline constexpr const char* kSameShapeMark = "_wootz_same_shape";

}  // namespace wootz::tensorflow
