// Graphs, and their leaves.

#include "api/arguments.h"

using namespace wootz;
using namespace wootz::api;

namespace {

wootz_status add_leaf(const char* function, wootz_graph* graph, wootz_value** leaf, std::string_view name,
                      FunctionRef<ir::Term(nn::Network&)> work) noexcept {
  return guarded(function, [&] {
    wootz_value*& place = out(leaf, name);
    build(given(graph, "graph"), {&place, 1}, [&] { return ir::Terms(work(graph->network)); });
  });
}

}  // namespace

wootz_status wootz_graph_create(uint64_t seed, wootz_graph** graph) {
  return guarded(__func__, [&] {
    wootz_graph*& place = out(graph, "graph");
    place = new wootz_graph(seed);
  });
}

void wootz_graph_free(wootz_graph* graph) { delete graph; }

wootz_status wootz_input(wootz_graph* graph, const char* name, wootz_dtype dtype, wootz_dims shape,
                         wootz_value** input) {
  return add_leaf(__func__, graph, input, "input", [&](nn::Network& network) {
    return network.input({to_text(name, "name"), to_dtype(dtype, "dtype"), to_dims(shape, "shape")});
  });
}

wootz_status wootz_weight(wootz_graph* graph, const char* name, const wootz_tensor* initial,
                          wootz_value** weight) {
  return add_leaf(__func__, graph, weight, "weight", [&](nn::Network& network) {
    return network.weight(to_text(name, "name"), to_tensor(initial, "initial").clone());
  });
}

wootz_status wootz_constant(wootz_graph* graph, const wootz_tensor* tensor, wootz_value** constant) {
  return add_leaf(__func__, graph, constant, "constant", [&](nn::Network& network) {
    return ir::Term{&network.builder(), network.builder().constant(to_tensor(tensor, "tensor").clone())};
  });
}

wootz_status wootz_scalar(wootz_value* like, double number, wootz_value** scalar) {
  return guarded(__func__, [&] {
    wootz_value*& place = out(scalar, "scalar");
    wootz_graph& graph = graph_of(like, "like");
    const DType dtype = like->term.dtype();
    require(holds_exactly(dtype, number), "the number ", number, " is no ", dtype,
            "; cast the other operand first");
    build(graph, {&place, 1}, [&] { return ir::Terms(like->term.like(number)); });
  });
}

wootz_dtype wootz_value_dtype(const wootz_value* value) {
  return value != nullptr ? from_dtype(value->term.dtype()) : WOOTZ_FLOAT32;
}

wootz_dims wootz_value_shape(const wootz_value* value) {
  return value != nullptr ? from_dims(value->shape) : wootz_dims{1, {0}};
}
