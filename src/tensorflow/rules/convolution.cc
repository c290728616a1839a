// Convolutions and their gradients. TensorFlow spells those of one dimension as images of one row.

#include "ir/ops/convolution.h"

#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

// The entries for the height and the width, of a list that has `each` for each axis of an image.
Dims spatial(const Site& site, const char* attribute, int64_t each, int64_t neutral) {
  const Dims all = site.node.or_zero(attribute).integers();
  if (all.empty()) return Dims(2 * each, neutral);
  decline_unless(
      all.rank() == 4 * each && all.slice(0, each) + all.slice(3 * each, 4 * each) == Dims(2 * each, neutral),
      "its ", attribute, " are not only for the height and the width");
  return all.slice(each, 3 * each);
}

ir::Attributes options(const Site& site) {
  const std::string_view format = site.node.or_zero("data_format").string();
  decline_unless(format.empty() || format == "NHWC", "its channels come first");
  const ir::ConvolutionOptions found = {.strides = spatial(site, "strides", 1, 1),
                                        .dilations = spatial(site, "dilations", 1, 1),
                                        .paddings = site.node.at("padding").string() == "SAME"
                                                        ? Dims{}
                                                        : spatial(site, "explicit_paddings", 2, 0),
                                        .depthwise = site.node.op.find("Depthwise") != std::string::npos};
  // Stock TensorFlow's own kernels disagree on these: some ignore the dilations, and some refuse them.
  decline_unless(!found.depthwise || (found.dilations == Dims{1, 1} && found.strides[0] == found.strides[1]),
                 "it is depthwise, with dilations or unequal strides");
  return ir::ConvolutionOptions::of(found.attributes()).attributes();
}

Term convolve(const Site& site) { return call(ir::kConvolve, {site[0], site[1]}, options(site)); }

// The sizes may be the height and the width alone.
Term input_shape(Term sizes, Term filter, Term gradient) {
  const auto part = [](Term list, Term first, Term count) { return call(ir::kSlice, {list, first, count}); };
  const Term given = cast(with_rank(sizes, 1), DType::kInt64);
  const Term missing = compute(ir::Function::kFloorDivide, {4 - shape_of(given), given.like(2)});
  return call(ir::kConcat, {part(shape_of(gradient), given.indices({0}), missing), given,
                            part(shape_of(filter), given.indices({2}), missing), given.index(0)});
}

Term to_input(const Site& site) {
  return call(ir::kConvolveToInput, {site[2], site[1], input_shape(site[0], site[1], site[2])},
              options(site));
}

Term to_filter(const Site& site) {
  return call(ir::kConvolveToFilter, {site[0], site[2], site[1]}, options(site));
}

Term fused(const Site& site) { return finish_product(convolve(site), site); }

}  // namespace

Rules convolution_rules() {
  return {
      {"Conv2D", "T T", by<convolve>},
      {"Conv2DBackpropFilter", "T int32 T", by<to_filter>},
      {"Conv2DBackpropInput", "int32 T T", by<to_input>},
      {"DepthwiseConv2dNative", "T T", by<convolve>},
      {"DepthwiseConv2dNativeBackpropFilter", "T int32 T", by<to_filter>},
      {"DepthwiseConv2dNativeBackpropInput", "int32 T T", by<to_input>},
      {"_FusedConv2D", "T T num_args*T", by<fused>},
      {"_FusedDepthwiseConv2dNative", "T T num_args*T", by<fused>},
  };
}

}  // namespace wootz::tensorflow::rules
