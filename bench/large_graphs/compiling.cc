// Train steps of the native library's networks, which take the same passes and kernels as the plugin's.

#include "base/error.h"
#include "family.h"
#include "ir/autodiff.h"
#include "ir/ops/matmul.h"
#include "ir/ops/slicing.h"
#include "ir/splice.h"
#include "nn/layers.h"
#include "nn/model.h"
#include "passes/passes.h"
#include "runtime/program.h"
#include "vulkan/plan.h"

namespace wootz::bench {
namespace {

using namespace ir;
using nn::Network;

constexpr int64_t kBatch = 4;
constexpr int64_t kUnits = 8;

// Gives floats of any shape, from `x` of [kBatch, kUnits].
using Body = Term (*)(Network& network, Term x, int size);

Term weight(Network& network, const Shape& shape) {
  return network.weight(text("weight_", network.builder().graph().size()),
                        Tensor::filled(DType::kFloat32, shape, 0.01));
}

Term product(Term a, Term b) {
  return call(kMatmul, {a, b}, {{"transpose_a", false}, {"transpose_b", false}});
}
Term tanh(Term x) { return compute(Function::kTanh, x); }
Term sum(Term x) { return reduce(Function::kAdd, x, axes_of(x, 0, 0)); }

Term dense(Network& network, Term x, int64_t units) {
  return network.attempt([&] { return nn::dense("", {network, x, "x"}, units, Activation::kTanh, true); })[0];
}

Term depth(Network& network, Term x, int size) {
  for (int i = 0; i < size; ++i) x = dense(network, x, kUnits);
  return x;
}

// All of it is one chain.
Term arithmetic(Network& network, Term x, int size) {
  for (int i = 0; i < size; ++i) x = tanh(x * weight(network, {kUnits}));
  return x;
}

Term summed_branches(Network& network, Term x, int size) {
  const Term stem = dense(network, x, kUnits);
  Term total = stem;
  for (int i = 0; i < size; ++i) total = total + dense(network, stem, kUnits);
  return total;
}

Term joined_branches(Network& network, Term x, int size) {
  Terms parts(size, dense(network, x, kUnits));
  for (int i = 0; i < size; ++i) parts[i] = dense(network, parts[i], 1 + i % 32);
  return concatenate(parts, 1);
}

// Of many sizes, and large enough for their buffers to be recycled.
Term variables(Network& network, Term x, int size) {
  Term total = sum(x);
  for (int i = 0; i < size; ++i) total = total + sum(square(weight(network, {4096 + i % 512})));
  return total;
}

// Its values are large enough for products to join chains.
Term large_branches(Network& network, Term x, int size) {
  const Term stem = product(reshape(x, {kBatch * kUnits, 1}), weight(network, {1, 2048}));
  Term total = stem;
  for (int i = 0; i < size; ++i) total = total * 0.5 + weight(network, {2048});
  return total;
}

Term unrolled_loop(Network& network, Term x, int size) {
  const Term sequence = product(x, weight(network, {kUnits, size * kUnits}));
  const Term recurrent = weight(network, {kUnits, kUnits});
  Terms states = x;
  for (int64_t step = 0; step < size; ++step) {
    const Term slice = call(kSlice, {sequence, x.indices({0, step * kUnits}), x.indices({-1, kUnits})});
    states.push_back(tanh(slice + product(states.back(), recurrent)));
  }
  return concatenate(states, 1);
}

// The loss and its gradients, as a GPU would have them planned. That needs no device.
void plan_for_gpu(const nn::Extract& loss, const Tensor& batch, Timed timed) {
  std::vector<Tensor> inputs = {batch};
  for (const nn::Weight& entry : loss.weights) inputs.push_back(entry.variable->read());
  inputs.push_back(Tensor::filled(DType::kInt64, {2}, 0));
  Builder builder(Graph::Kind::kGeneric);
  Values arguments;
  for (const Tensor& input : inputs) arguments.push_back(builder.input({input.dtype(), {}}));
  const Values outputs = splice(builder, *loss.function.graph, arguments);
  Values gradients;
  for (const auto& gradient :
       differentiate(builder, outputs, {builder.scalar(DType::kFloat32, 1)}, arguments)) {
    if (gradient) gradients.push_back(*gradient);
  }
  const Graph graph = runtime::optimized(passes::specialize(std::move(builder).finish(gradients), inputs), 0);
  const MemoryPlan memory = passes::plan_memory(graph);
  timed("GPU plan", [&] { vulkan::make_plan(graph, memory, {}); });
}

void measure(Body body, int size, Timed timed) {
  Network network(1);
  nn::Extract loss;
  timed("build", [&] {
    const Term x = network.input({"x", DType::kFloat32, {kBatch, kUnits}});
    loss = network.extract(x, sum(square(body(network, x, size))), {"loss"});
  });
  const Tensor batch = Tensor::filled(DType::kFloat32, {kBatch, kUnits}, 0.5);
  nn::Optimizer optimizer = nn::Optimizer::with_defaults(nn::Optimizer::Method::kSgd, 0.01);
  optimizer.clip_norm = 1;  // All updates then wait for all gradients.
  nn::Model model(loss, settings::Device::kCpu);
  timed("compile", [&] {
    model.compile(loss, optimizer);
    model.train({batch});
  });
  model.train({batch});  // It makes the second set of buffers.
  timed("step", [&] { model.train({batch}); });
  plan_for_gpu(loss, batch, timed);
}

Family family(const char* name, int smaller_size, Body body) {
  return {text("compile/", name), smaller_size,
          [body](int size, Timed timed) { measure(body, size, timed); }};
}

}  // namespace

// Each pass copies the graph, which takes several times as long for a node once the cache cannot hold them
// all. So the smaller graphs already have tens of thousands.
std::vector<Family> compiling_families() {
  return {family("depth", 450, depth),
          family("arithmetic", 600, arithmetic),
          family("summed_branches", 450, summed_branches),
          family("joined_branches", 450, joined_branches),
          family("large_branches", 300, large_branches),
          family("variables", 600, variables),
          family("unrolled_loop", 600, unrolled_loop)};
}

}  // namespace wootz::bench
