// Activations and their gradients, with TensorFlow's own formulas, so that NaN goes where it does there.

#include "ir/ops/nonlinearity.h"
#include "tensorflow/importer.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;
using ir::Activation;

template <Activation kActivation>
Terms activation(const Site& site) {
  return activate(kActivation, site[0]);
}

template <Activation kActivation>
Terms rectifier_gradient(const Site& site) {
  return ir::rectifier_gradient(kActivation, site[1], with_shape_of(site[1], site[0]));
}

Term leaky_relu_gradient(const Site& site) {
  const Term gradient = with_shape_of(site[1], site[0]);
  return select(site[1] > 0, gradient, gradient * site.real("alpha", ir::kLeakySlope));
}

Term compose(const Site& site) {
  Term x = site[0];
  for (const std::string_view name : site.node.at("op_names").strings()) x = apply_named(name, x, site);
  return x;
}

}  // namespace

Term apply_named(std::string_view name, Term x, const Site& site) {
  if (name == "GeluExact") return activate(Activation::kGelu, x);
  if (name == "GeluApproximate") return approximate_gelu(x);
  if (name == "LeakyRelu") return leaky_relu(x, site.real("leakyrelu_alpha", ir::kLeakySlope));
  const NodeDef step{
      .op = std::string(name), .inputs = {Endpoint{}}, .attributes = {{"T", Attribute::of_type(x.dtype())}}};
  return {x.builder, import_node(*x.builder, step, {x.value}).at(0)};
}

Rules activation_rules() {
  return {
      {"Elu", "T", activation<Activation::kElu>},
      {"LeakyRelu", "T", [](const Site& in) { return leaky_relu(in[0], in.real("alpha", ir::kLeakySlope)); }},
      {"Relu", "T", activation<Activation::kRelu>},
      {"Relu6", "T", activation<Activation::kRelu6>},
      {"Selu", "T", activation<Activation::kSelu>},
      {"Sigmoid", "T", activation<Activation::kSigmoid>},
      {"Softplus", "T", activation<Activation::kSoftplus>},
      {"Softsign", "T", activation<Activation::kSoftsign>},
      {"Tanh", "T", activation<Activation::kTanh>},

      // `x` is the forward op's input, and `y` its result.
      {"EluGrad", "T T", rectifier_gradient<Activation::kElu>},
      {"LeakyReluGrad", "T T", by<leaky_relu_gradient>},
      {"ReluGrad", "T T", rectifier_gradient<Activation::kRelu>},
      {"Relu6Grad", "T T", rectifier_gradient<Activation::kRelu6>},
      {"SeluGrad", "T T", rectifier_gradient<Activation::kSelu>},
      {"SigmoidGrad", "T T", [](Term y, Term dy) { return with_shape_of(y, dy) * y * (1 - y); }},
      {"SoftplusGrad", "T T", [](Term dy, Term x) { return with_shape_of(x, dy) / (compute(kExp, -x) + 1); }},
      {"SoftsignGrad", "T T",
       [](Term dy, Term x) { return with_shape_of(x, dy) / square(compute(kAbs, x) + 1); }},
      {"TanhGrad", "T T", [](Term y, Term dy) { return with_shape_of(y, dy) * (1 - square(y)); }},

      // What Grappler makes of chains of the others.
      {"_MklFusedMish", "T", activation<Activation::kMish>},
      {"_MklSwish", "T", activation<Activation::kSilu>},
      {"_UnaryOpsComposition", "T", by<compose>},
  };
}

}  // namespace wootz::tensorflow::rules
