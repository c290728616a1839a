#include "tensorflow/binding/ops.h"

#include <vector>

#include "ir/ops/recurrent.h"
#include "tensorflow/binding/c_api.h"
#include "tensorflow/binding/kernel.h"
#include "tensorflow/cluster_op.h"

namespace wootz::tensorflow {
namespace {

using Specs = std::vector<const char*>;

struct OpDefinition {
  const char* name;
  Specs inputs, outputs, attributes;
  void (*shapes)(TF_ShapeInferenceContext*, TF_Status*);
};

Specs operator+(Specs front, const Specs& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void copy_shape(TF_ShapeInferenceContext* context, int input, int output, TF_Status* status) {
  const OwnedShape shape(tf().NewShapeHandle());
  tf().ShapeInferenceContextGetInput(context, input, shape.get(), status);
  tf().ShapeInferenceContextSetOutput(context, output, shape.get(), status);
}

// A shape function of the C API cannot read attributes, so the output's shape is left to the caller.
void recurrent_shapes(TF_ShapeInferenceContext* context, TF_Status* status) {
  tf().ShapeInferenceContextSetUnknownShape(context, status);
  copy_shape(context, ir::recurrent::kH0, ir::recurrent::kH, status);
  copy_shape(context, ir::recurrent::kC0, ir::recurrent::kC, status);
}

void gradient_shapes(TF_ShapeInferenceContext* context, TF_Status* status) {
  for (int i = 0; i < ir::recurrent::kGradientResults; ++i) copy_shape(context, i, i, status);
}

std::vector<OpDefinition> definitions() {
  const Specs layer_inputs = {"x: float",
                              "kernel: float",
                              "recurrent_kernel: float",
                              "input_bias: float",
                              "recurrent_bias: float",
                              "h0: float",
                              "c0: float",
                              "mask: bool",
                              "input_dropout: float",
                              "recurrent_dropout: float"};
  const Specs layer_attributes = {
      "cell: string",          "activation: string = 'tanh'", "recurrent_activation: string = 'sigmoid'",
      "reverse: bool = false", "sequences: bool = false",     "zero_masked: bool = false"};
  return {
      {.name = kClusterOp,
       .inputs = {"inputs: Tin"},
       .outputs = {"outputs: Tout"},
       .attributes = {"Tin: list(type) >= 0", "Tout: list(type) >= 0", "body: string", "title: string",
                      "feedback: list(int) = []", "deferrable: list(int) = []"},
       .shapes = tf().ShapeInferenceContextSetUnknownShape},
      {.name = "WootzRecurrent",
       .inputs = layer_inputs,
       .outputs = {"output: float", "h: float", "c: float", "reserve: float"},
       .attributes = layer_attributes + Specs{"keep_reserve: bool = true"},
       .shapes = recurrent_shapes},
      {.name = "WootzRecurrentGrad",
       .inputs = layer_inputs + Specs{"reserve: float", "d_output: float", "d_h: float", "d_c: float"},
       .outputs = {"d_x: float", "d_kernel: float", "d_recurrent_kernel: float", "d_input_bias: float",
                   "d_recurrent_bias: float", "d_h0: float", "d_c0: float"},
       .attributes = layer_attributes,
       .shapes = gradient_shapes},
  };
}

}  // namespace

void register_ops() {
  for (const OpDefinition& op : definitions()) {
    TF_OpDefinitionBuilder* builder = tf().NewOpDefinitionBuilder(op.name);
    for (const char* spec : op.inputs) tf().OpDefinitionBuilderAddInput(builder, spec);
    for (const char* spec : op.outputs) tf().OpDefinitionBuilderAddOutput(builder, spec);
    for (const char* spec : op.attributes) tf().OpDefinitionBuilderAddAttr(builder, spec);
    tf().OpDefinitionBuilderSetShapeInferenceFunction(builder, op.shapes);
    const Status status;
    tf().RegisterOpDefinition(builder, status.get());
    status.check();
    register_kernel(op.name);
  }
}

}  // namespace wootz::tensorflow
