#include "ir/ops/convolution.h"
#include "ir/ops/window.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

// The same convolution of only the part of its input that `window` shows, if that is a rectangle of each
// image.
std::optional<Convolution> cropped(Convolution sizes, const Window& window) {
  const int64_t rank = window.shape.rank();
  if (rank < 3 || window.shape.count() == 0) return std::nullopt;
  const int64_t top = window.offset / sizes.inputs / sizes.x.input;
  const int64_t left = window.offset / sizes.inputs % sizes.x.input;
  const Shape part = {sizes.batch, rank > 3 ? window.shape[rank - 3] : 1, window.shape[rank - 2],
                      sizes.inputs};
  const Window wanted =
      Window{part, row_major_strides(sizes.input_shape()), (top * sizes.x.input + left) * sizes.inputs}
          .collapsed();
  const Window found = window.collapsed();
  if (found.shape != wanted.shape || found.strides != wanted.strides || found.offset != wanted.offset ||
      top + part[1] > sizes.y.input || left + part[2] > sizes.x.input) {
    return std::nullopt;
  }
  sizes.y.input = part[1];
  sizes.y.padding += top;
  sizes.x.input = part[2];
  sizes.x.padding += left;
  return sizes;
}

std::optional<Values> read_unpadded(Builder& builder, const Node& node) {
  if (!node.is(kConvolution) && !node.is(kConvolutionToFilter)) return std::nullopt;
  const Node& pad = builder.graph().producer(unaliased(builder.graph(), node.operands[0]));
  if (!pad.is(kEmbed) || pad.operands.size() != 2) return std::nullopt;
  const Node& background = builder.graph().producer(pad.operands[1]);
  if (!background.is(kConstant) || background.attributes.get<Tensor>("value").number(0) != 0)
    return std::nullopt;
  const std::optional<Convolution> sizes =
      cropped(Convolution::of(node.attributes), Window::all_of(pad.attributes)[0]);
  if (!sizes) return std::nullopt;
  return builder.add_all(*node.op, {alias(builder, pad.operands[0], sizes->input_shape()), node.operands[1]},
                         sizes->attributes());
}

// The gradient of the padding is cut off again, so it need not be made.
std::optional<Values> write_unpadded(Builder& builder, const Node& node) {
  if (!node.is(kWindow)) return std::nullopt;
  const Node gradient = builder.graph().producer(unaliased(builder.graph(), node.operands[0]));
  if (!gradient.is(kConvolutionToInput)) return std::nullopt;
  const std::optional<Convolution> sizes =
      cropped(Convolution::of(gradient.attributes), Window::of(node.attributes));
  if (!sizes) return std::nullopt;
  builder.set_source(gradient.source);
  return Values{alias(builder, builder.add(kConvolutionToInput, gradient.operands, sizes->attributes()),
                      node.results[0].shape.value())};
}

}  // namespace

Graph absorb_padding(const Graph& graph) {
  const ValueMap<std::vector<int>> readers = find_readers(graph);
  Builder builder(Graph::Kind::kFixed);
  ValueMap<Value> mapped(graph);
  copy_inputs(builder, graph, mapped);
  for (int id = 0; id < graph.size(); ++id) {
    Node node = graph.node(id);
    if (node.is(kInput)) continue;
    const bool reads_alone = node.is(kWindow) && readers[unaliased(graph, node.operands[0])].size() == 1;
    node.operands = mapped.at(node.operands);
    builder.set_source(node.source);
    const std::optional<Values> shorter =
        reads_alone ? write_unpadded(builder, node) : read_unpadded(builder, node);
    mapped.set(id, shorter ? *shorter : copy_node(builder, node, node.operands));
  }
  return std::move(builder).finish(mapped.at(graph.outputs()));
}

}  // namespace wootz::passes
