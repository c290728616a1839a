#include "passes/moving_window.h"

#include <numeric>

#include "ir/ops/indexing.h"
#include "ir/ops/slicing.h"
#include "ir/ops/window.h"
#include "passes/lowering.h"
#include "passes/rewrite.h"

namespace wootz::passes {

using namespace ir;

namespace {

struct Slice {
  Window window;
  Shape result;
};

// What the node is at one position, which its own lowering tells.
Slice slice_at(const Node& node, const Type& x, const std::vector<Tensor>& tables, int64_t position) {
  Builder builder(Graph::Kind::kFixed);
  Values operands = {builder.input(x)};
  for (const Tensor& table : tables) {
    const Tensor entry(table.dtype(), table.shape().slice(1, table.shape().rank()));
    std::copy_n(table.data() + position * entry.bytes(), entry.bytes(), entry.data());
    operands.push_back(builder.constant(entry));
  }
  const Value result = copy_node(builder, node, operands)[0];
  const Node& lowered = builder.graph().producer(result);
  require_regular(lowered.is(kWindow) || lowered.is(kEmbed), "a slice takes all");
  const Window window =
      lowered.is(kWindow) ? Window::of(lowered.attributes) : Window::all_of(lowered.attributes)[0];
  return {window.collapsed(), builder.shape(result)};
}

}  // namespace

Value add_moving_window(Builder& outer, ScanBuilder& scan, const Node& node, Value x,
                        const std::vector<Tensor>& tables) {
  Builder& body = scan.body();
  const bool scatters = node.is(kStridedUnslice) && body.dtype(x) == DType::kFloat32;
  require_regular(scatters || node.is(kSlice) || node.is(kStridedSlice), "sizes or axes change");
  const Type type = body.graph().type(x);
  const Slice first = slice_at(node, type, tables, 0);
  const Window& pattern = first.window;
  const int64_t whole = scatters ? first.result.count() : body.graph().count(x);
  require_regular(pattern.shape.count() > 0, "a slice is empty");

  // Ids name the longest runs that every slice consists of.
  int64_t run = std::gcd(whole, pattern.strides.back() == 1 ? pattern.shape.back() : 1);
  for (const int64_t stride : pattern.strides.slice(0, pattern.strides.rank() - 1))
    run = std::gcd(run, stride);
  Dims offsets;
  for (int64_t position = 0; position < scan.scan().steps; ++position) {
    const Slice slice = slice_at(node, type, tables, position);
    require_regular(slice.result == first.result && slice.window.shape == pattern.shape &&
                        slice.window.strides == pattern.strides,
                    "a slice changes shape");
    offsets.push_back(slice.window.offset);
    run = std::gcd(run, offsets.back());
  }
  const int64_t runs = pattern.shape.count() / run;
  const Tensor table(DType::kInt64, {offsets.rank(), runs});
  for (int64_t i = 0; i < table.count(); ++i)
    table.data<int64_t>()[i] = (pattern.locate(i % runs * run) - pattern.offset + offsets[i / runs]) / run;
  const Value ids = scan.sequence(outer.constant(table));
  return alias(body,
               scatters
                   ? body.add(kScatterAdd, {alias(body, x, {runs, run}), ids}, {{"segments", whole / run}})
                   : body.add(kTake, {alias(body, x, {1, 1, whole / run, run}), ids}),
               first.result);
}

}  // namespace wootz::passes
