#include "ir/ops/convolution.h"

#include <array>

#include "base/error.h"
#include "ir/ops/matmul.h"
#include "ir/ops/reduction.h"
#include "ir/ops/window.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

// The three tensors of a convolution. Each op makes one of them from the other two.
enum Role { kInputRole, kFilterRole, kOutputRole };

constexpr std::array<Role, 2> operand_roles(Role result) {
  if (result == kOutputRole) return {kInputRole, kFilterRole};
  if (result == kInputRole) return {kOutputRole, kFilterRole};
  return {kInputRole, kOutputRole};
}

Shape shape_of(const Convolution& sizes, Role role) {
  return role == kInputRole    ? sizes.input_shape()
         : role == kFilterRole ? sizes.filter_shape()
                               : sizes.output_shape();
}

Convolution::Axis measure_axis(const Shape& input, const Shape& filter, const ConvolutionOptions& options,
                               size_t axis) {
  Convolution::Axis sizes{input[axis + 1],         0, filter[axis], options.strides[axis],
                          options.dilations[axis], 0};
  const int64_t reach = (sizes.taps - 1) * sizes.dilation + 1;
  if (options.paddings.empty()) {
    sizes.output = divide_up(sizes.input, sizes.stride);
    sizes.padding = std::max<int64_t>((sizes.output - 1) * sizes.stride + reach - sizes.input, 0) / 2;
    return sizes;
  }
  sizes.padding = options.paddings[2 * axis];
  sizes.output =
      (sizes.input + sizes.padding + options.paddings[2 * axis + 1] - reach + sizes.stride) / sizes.stride;
  require(sizes.output >= 0, "the filter ", filter, " reaches over ", reach,
          " pixels, and does not fit the input ", input);
  return sizes;
}

Convolution measure(const Shape& input, const Shape& filter, const ConvolutionOptions& options) {
  require(input.rank() == 4 && filter.rank() == 4, "the input ", input, " and the filter ", filter,
          " must have 4 axes");
  input.count();  // These refuse negative sizes.
  filter.count();
  // A filter may have no outputs, which a depthwise one also has for an input without channels.
  require(filter.count(0, options.depthwise ? 2 : 3) > 0, "the filter ", filter, " is empty");
  require(std::max(filter[0], filter[1]) <= INT32_MAX, "the filter ", filter, " is too large");
  require(options.depthwise ? input[3] == filter[2] : input[3] > 0 && input[3] % filter[2] == 0, "the input ",
          input, " has ", input[3], " channels, but the filter ", filter, " needs ",
          options.depthwise ? "" : "a multiple of ", filter[2]);
  const int64_t groups = options.depthwise ? std::max<int64_t>(input[3], 1) : input[3] / filter[2];
  const int64_t outputs = options.depthwise ? filter[2] * filter[3] : filter[3];
  require(outputs % groups == 0, "the filter ", filter, " has ", outputs, " outputs, which the ", groups,
          " groups of the input ", input, " cannot share evenly");
  return {input[0],
          groups,
          input[3],
          outputs,
          measure_axis(input, filter, options, 0),
          measure_axis(input, filter, options, 1)};
}

DTypes convolution_dtypes(const Call& call) {
  call.require_dtype(0, DType::kFloat32);
  call.require_dtype(1, DType::kFloat32);
  if (call.size() > 2) call.require_index(2);
  return {DType::kFloat32};
}

// Spells one of the three ops in the cheapest primitives.
class Lowering {
 public:
  Lowering(Builder& builder, Role result) : builder_(builder), result_(result) {}

  Value run(const Convolution& sizes, std::array<Value, 3> tensors) const {
    for (const Role role : operand_roles(result_))
      tensors[role] = alias(builder_, tensors[role], shape_of(sizes, role));
    if (sizes.groups == sizes.inputs && sizes.groups > 1 && sizes.outputs > sizes.inputs)
      return with_repeated_channels(sizes, tensors);
    const auto is_pointwise = [](const Convolution::Axis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    if (sizes.groups == 1 && is_pointwise(sizes.y) && is_pointwise(sizes.x))
      return as_product(sizes, tensors);
    const auto [first, second] = operand_roles(result_);
    static constexpr std::array kPrimitives = {&kConvolutionToInput, &kConvolutionToFilter, &kConvolution};
    return builder_.add(*kPrimitives[result_], {tensors[first], tensors[second]}, sizes.attributes());
  }

 private:
  // Several outputs for each channel are one output for each of several copies of it.
  Value with_repeated_channels(Convolution sizes, std::array<Value, 3> tensors) const {
    const Shape input = sizes.input_shape();
    const Shape copies = {input.count(), sizes.outputs / sizes.inputs};
    sizes.groups = sizes.inputs = sizes.outputs;
    if (result_ != kInputRole) {
      tensors[kInputRole] = read_window(builder_, tensors[kInputRole], {copies, {1, 0}, 0});
      return run(sizes, tensors);
    }
    const Value gradients = alias(builder_, run(sizes, tensors), copies + Shape{1});
    return builder_.add(kReduceMiddle, {gradients}, {{"function", Function::kAdd}});
  }

  Value as_product(const Convolution& sizes, const std::array<Value, 3>& tensors) const {
    Values matrices;
    for (const Role role : operand_roles(result_)) {
      const Shape shape = shape_of(sizes, role);
      matrices.push_back(alias(builder_, tensors[role], {shape.count(0, 3), shape[3]}));
    }
    return builder_.add(kMatmul, matrices,
                        {{"transpose_a", result_ == kFilterRole}, {"transpose_b", result_ == kInputRole}});
  }

  Builder& builder_;
  Role result_;
};

template <Role kResult>
Values lower_convolution(Builder& builder, const Call& call) {
  std::array<Value, 3> tensors;
  std::array<Shape, 3> shapes;
  for (int i = 0; i < 2; ++i) {
    tensors[operand_roles(kResult)[i]] = call[i];
    shapes[operand_roles(kResult)[i]] = call.shape(i);
  }
  if (kResult != kOutputRole) shapes[kResult] = builder.evaluate_vector(call[2]);
  const Convolution sizes =
      measure(shapes[kInputRole], shapes[kFilterRole], ConvolutionOptions::of(call.attributes()));
  if (kResult == kOutputRole) shapes[kResult] = sizes.output_shape();
  require(shapes[kOutputRole] == sizes.output_shape(), "the input ", shapes[kInputRole], " and the filter ",
          shapes[kFilterRole], " give an output of ", sizes.output_shape(), ", but its gradient is ",
          shapes[kOutputRole]);
  if (shapes[kInputRole].count() == 0 || shapes[kOutputRole].count() == 0)
    return {broadcast(builder, builder.scalar(DType::kFloat32, 0), shapes[kResult])};
  return {alias(builder, Lowering(builder, kResult).run(sizes, tensors), shapes[kResult])};
}

template <Role kResult>
Shapes convolution_shapes(const Call& call) {
  const Convolution sizes = Convolution::of(call.attributes());
  for (int i = 0; i < 2; ++i) {
    const Shape wanted = shape_of(sizes, operand_roles(kResult)[i]);
    require(call.shape(i) == wanted && wanted.count() > 0, "operand ", i, " is ", call.shape(i), ", not ",
            wanted);
  }
  return {shape_of(sizes, kResult)};
}

// Calls `visit` with the places of the input, the weight and the output of each term, by Role.
template <typename Visitor>
void for_each_term(const Convolution& sizes, const Visitor& visit) {
  const int64_t depth = sizes.inputs / sizes.groups;
  for (int64_t pixel = 0; pixel < sizes.output_shape().count(0, 3); ++pixel) {
    const int64_t image = pixel / sizes.x.output / sizes.y.output;
    for (int64_t tap = 0; tap < sizes.taps(); ++tap) {
      const int64_t y = sizes.y.source(pixel / sizes.x.output % sizes.y.output, tap / sizes.x.taps);
      const int64_t x = sizes.x.source(pixel % sizes.x.output, tap % sizes.x.taps);
      if (y < 0 || y >= sizes.y.input || x < 0 || x >= sizes.x.input) continue;
      for (int64_t output = 0; output < sizes.outputs; ++output) {
        const int64_t source = ((image * sizes.y.input + y) * sizes.x.input + x) * sizes.inputs +
                               output / (sizes.outputs / sizes.groups) * depth;
        for (int64_t i = 0; i < depth; ++i)
          visit(std::array{source + i, (tap * depth + i) * sizes.outputs + output,
                           pixel * sizes.outputs + output});
      }
    }
  }
}

template <Role kResult>
void convolution_reference(const Attributes& attributes, Operands operands, Results results) {
  constexpr std::array<Role, 2> kRoles = operand_roles(kResult);
  std::vector<double> sums(results[0].count());
  for_each_term(Convolution::of(attributes), [&](const std::array<int64_t, 3>& at) {
    sums[at[kResult]] +=
        double{operands[0].data<float>()[at[kRoles[0]]]} * operands[1].data<float>()[at[kRoles[1]]];
  });
  std::ranges::transform(sums, results[0].data<float>(), [](double sum) { return static_cast<float>(sum); });
}

// The three ops are the derivatives of one form that is linear in each tensor, so each is the others'
// gradient.
template <Role kResult>
void convolution_gradient(Pullback& node) {
  static constexpr std::array kComposites = {&kConvolveToInput, &kConvolveToFilter, &kConvolve};
  constexpr std::array<Role, 2> kRoles = operand_roles(kResult);
  Terms tensors(3, node.cotangent());
  for (int i = 0; i < 2; ++i) tensors[kRoles[i]] = node[i];
  for (int i = 0; i < 2; ++i) {
    if (!node.wants(i)) continue;
    const auto [first, second] = operand_roles(kRoles[i]);
    Terms operands = {tensors[first], tensors[second]};
    if (kRoles[i] != kOutputRole) operands.push_back(ir::shape_of(node[i]));
    node.give(i, call(*kComposites[kRoles[i]], operands, node.attributes()));
  }
}

template <Role kResult>
constexpr Op composite(std::string_view name) {
  constexpr int kShapes = kResult == kOutputRole ? 0 : 1;
  return {.name = name,
          .operands = 2 + kShapes,
          .static_operands = kShapes,
          .dtypes = convolution_dtypes,
          .lower = lower_convolution<kResult>,
          .gradient = convolution_gradient<kResult>};
}

template <Role kResult>
constexpr Op primitive(std::string_view name) {
  return {.name = name,
          .operands = 2,
          .dtypes = convolution_dtypes,
          .shapes = convolution_shapes<kResult>,
          .reference = convolution_reference<kResult>};
}

}  // namespace

ConvolutionOptions ConvolutionOptions::of(const Attributes& attributes) {
  ConvolutionOptions options{attributes.get<Dims>("strides"), attributes.get<Dims>("dilations"),
                             attributes.get<Dims>("paddings"), attributes.get<bool>("depthwise")};
  const auto are_within = [](const Dims& values, int64_t count, int64_t lowest) {
    return values.rank() == count &&
           std::ranges::all_of(values, [&](int64_t value) { return lowest <= value && value <= INT32_MAX; });
  };
  require(are_within(options.strides, 2, 1) && are_within(options.dilations, 2, 1), "the strides ",
          options.strides, " and the dilations ", options.dilations,
          " must each be two numbers in [1, 2^31)");
  require(options.paddings.empty() || are_within(options.paddings, 4, 0), "the paddings ", options.paddings,
          " must be four numbers in [0, 2^31)");
  return options;
}

Attributes ConvolutionOptions::attributes() const {
  return {{"strides", strides}, {"dilations", dilations}, {"paddings", paddings}, {"depthwise", depthwise}};
}

Convolution Convolution::of(const Attributes& attributes) {
  const auto axis = [&](const char* name) {
    const Dims& sizes = attributes.get<Dims>(name);
    return Axis{sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3), sizes.at(4), sizes.at(5)};
  };
  const auto number = [&](const char* name) { return attributes.get<int64_t>(name); };
  return {number("batch"), number("groups"), number("inputs"), number("outputs"), axis("y"), axis("x")};
}

Attributes Convolution::attributes() const {
  const auto sizes = [](const Axis& axis) {
    return Dims{axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.padding};
  };
  return {{"batch", batch},     {"groups", groups}, {"inputs", inputs},
          {"outputs", outputs}, {"y", sizes(y)},    {"x", sizes(x)}};
}

const Op kConvolve = composite<kOutputRole>("convolve");
const Op kConvolveToInput = composite<kInputRole>("convolve_to_input");
const Op kConvolveToFilter = composite<kFilterRole>("convolve_to_filter");
const Op kConvolution = primitive<kOutputRole>("convolution");
const Op kConvolutionToInput = primitive<kInputRole>("convolution_to_input");
const Op kConvolutionToFilter = primitive<kFilterRole>("convolution_to_filter");

}  // namespace wootz::ir
