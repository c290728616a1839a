// The ops that are a whole optimizer step for one variable.

#include <map>

#include "tensorflow/update_writer.h"

namespace wootz::tensorflow {
namespace {

using update::Value;
using update::Writer;

// Each formula takes its op's inputs in order, and gives the new value of each variable. The arithmetic is in
// the order of TensorFlow's kernels, so that it rounds alike.
using Values = std::vector<Value>;
using Formula = Values (*)(Writer&);

Value square(const Value& x) { return call("Square", x); }
Value sqrt(const Value& x) { return call("Sqrt", x); }

Value moving_average(const Value& average, const Value& sample, const Value& decay) {
  return average + (sample - average) * (1 - decay);
}

Values gradient_descent(Writer& in) {
  const Value weights = in.variable(), rate = in.scalar(), gradient = in.gradient();
  return {weights - gradient * rate};
}

Values momentum(Writer& in) {
  const Value weights = in.variable(), before = in.variable();
  const Value rate = in.scalar(), gradient = in.gradient(), decay = in.scalar();
  const Value sum = before * decay + gradient;
  return {weights - (in.flag("use_nesterov") ? gradient * rate + sum * decay * rate : sum * rate), sum};
}

Values keras_momentum(Writer& in) {
  const Value weights = in.variable(), before = in.variable();
  const Value rate = in.scalar(), gradient = in.gradient(), decay = in.scalar();
  const Value step = gradient * rate, velocity = before * decay - step;
  return {weights + (in.flag("use_nesterov") ? velocity * decay - step : velocity), velocity};
}

template <bool kHasEpsilon>
Values adagrad(Writer& in) {
  const Value weights = in.variable(), before = in.variable(), rate = in.scalar();
  const Value epsilon = kHasEpsilon ? in.scalar() : Value{}, gradient = in.gradient();
  const Value sum = before + square(gradient);
  return {weights -
              (kHasEpsilon ? gradient / (sqrt(sum) + epsilon) * rate : gradient * rate * call("Rsqrt", sum)),
          sum};
}

Values adadelta(Writer& in) {
  const Value weights = in.variable(), old_power = in.variable(), old_step_power = in.variable();
  const Value rate = in.scalar(), decay = in.scalar(), epsilon = in.scalar(), gradient = in.gradient();
  const Value power = old_power * decay + square(gradient) * (1 - decay);
  const Value step = sqrt(old_step_power + epsilon) * call("Rsqrt", power + epsilon) * gradient;
  return {weights - step * rate, power, old_step_power * decay + square(step) * (1 - decay)};
}

template <bool kAmsgrad>
Values adam(Writer& in) {
  const Value weights = in.variable(), old_mean = in.variable(), old_power = in.variable();
  const Value old_peak = kAmsgrad ? in.variable() : Value{};
  const Value beta1_power = in.scalar(), beta2_power = in.scalar(), rate = in.scalar();
  const Value beta1 = in.scalar(), beta2 = in.scalar(), epsilon = in.scalar(), gradient = in.gradient();
  const Value mean = moving_average(old_mean, gradient, beta1);
  const Value power = moving_average(old_power, square(gradient), beta2);
  const Value peak = kAmsgrad ? call("Maximum", old_peak, power) : power;
  const Value direction = in.flag("use_nesterov") ? gradient * (1 - beta1) + beta1 * mean : mean;
  const Value corrected_rate = rate * sqrt(1 - beta2_power) / (1 - beta1_power);
  Values results = {weights - direction * corrected_rate / (sqrt(peak) + epsilon), mean, power};
  if (kAmsgrad) results.push_back(peak);
  return results;
}

Values adamax(Writer& in) {
  const Value weights = in.variable(), old_mean = in.variable(), old_peak = in.variable();
  const Value beta1_power = in.scalar(), rate = in.scalar(), beta1 = in.scalar(), beta2 = in.scalar();
  const Value epsilon = in.scalar(), gradient = in.gradient();
  const Value mean = moving_average(old_mean, gradient, beta1);
  const Value peak = call("Maximum", beta2 * old_peak, call("Abs", gradient));
  return {weights - rate / (1 - beta1_power) * (mean / (peak + epsilon)), mean, peak};
}

template <bool kCentered>
Values rms_prop(Writer& in) {
  const Value weights = in.variable(), old_mean = kCentered ? in.variable() : Value{};
  const Value old_power = in.variable(), old_step = in.variable();
  const Value rate = in.scalar(), decay = in.scalar(), inertia = in.scalar(), epsilon = in.scalar();
  const Value gradient = in.gradient();
  const Value mean = kCentered ? moving_average(old_mean, gradient, decay) : Value{};
  const Value power = moving_average(old_power, square(gradient), decay);
  const Value spread = kCentered ? power - square(mean) : power;
  const Value step = old_step * inertia + gradient * rate / sqrt(spread + epsilon);
  return kCentered ? Values{weights - step, mean, power, step} : Values{weights - step, power, step};
}

template <bool kShrinks>
Values ftrl(Writer& in) {
  const Value weights = in.variable(), old_sum = in.variable(), old_linear = in.variable();
  const Value gradient = in.gradient(), rate = in.scalar(), l1 = in.scalar(), l2 = in.scalar();
  const Value shrinkage = kShrinks ? in.scalar() : Value{}, exponent = in.scalar();
  // Two nearly equal powers are subtracted, so the usual one must be as exact as a square root is.
  const Value is_usual = call("Equal", exponent, in.constant(-0.5F));
  const auto power = [&](const Value& x) {
    return call("SelectV2", is_usual, sqrt(x), call("Pow", x, call("Neg", exponent)));
  };
  const Value sum = old_sum + square(gradient), scale = power(sum);
  const Value pull = kShrinks ? gradient + 2 * shrinkage * weights : gradient;
  const Value linear = old_linear + (pull - (scale - power(old_sum)) / rate * weights);
  const Value shrunk = (l1 * call("Sign", linear) - linear) / (scale / rate + 2 * l2);
  return {call("SelectV2", call("Greater", call("Abs", linear), l1), shrunk, in.constant(0)), sum, linear};
}

// Null if the node is not an update that is spelled out here.
Formula find_formula(const NodeDef& node) {
  // Never destroyed: TensorFlow's threads may still run during exit.
  static const auto* const formulas = new std::map<std::string_view, Formula>{
      {"ResourceApplyAdaMax", adamax},
      {"ResourceApplyAdadelta", adadelta},
      {"ResourceApplyAdagrad", adagrad<false>},
      {"ResourceApplyAdagradV2", adagrad<true>},
      {"ResourceApplyAdam", adam<false>},
      {"ResourceApplyAdamWithAmsgrad", adam<true>},
      {"ResourceApplyCenteredRMSProp", rms_prop<true>},
      {"ResourceApplyFtrl", ftrl<false>},
      {"ResourceApplyFtrlV2", ftrl<true>},
      {"ResourceApplyGradientDescent", gradient_descent},
      {"ResourceApplyKerasMomentum", keras_momentum},
      {"ResourceApplyMomentum", momentum},
      {"ResourceApplyRMSProp", rms_prop<false>},
  };
  const auto found = formulas->find(node.op);
  if (found == formulas->end() || node.or_zero("T").type() != DataType::kFloat) return nullptr;
  // No optimizer of Keras's or TensorFlow's sets these.
  const Attribute* update_slots = node.find("update_slots");
  const bool is_unusual =
      (update_slots != nullptr && !update_slots->flag()) || node.or_zero("multiply_linear_by_lr").flag();
  return is_unusual ? nullptr : found->second;
}

}  // namespace

std::vector<Respelling> spell_out_updates(const GraphDef& graph) {
  std::vector<Respelling> respellings;
  for (const NodeDef& node : graph.nodes) {
    if (const Formula formula = find_formula(node)) {
      Writer writer(node);
      const Values assigned = formula(writer);
      respellings.push_back(std::move(writer).finish(assigned));
    }
  }
  return respellings;
}

}  // namespace wootz::tensorflow
