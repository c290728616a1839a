// Only the product with h has to wait for the step before: that is the time loop. The product with x, and the
// gradients of x and of all the weights, are large products over every row and step at once.

#include "base/error.h"
#include "vulkan/kernels/gemm.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/movement.h"
#include "vulkan/kernels/time_loop.h"

namespace wootz::vulkan {
namespace {

using namespace ir::recurrent;

constexpr int64_t kFloatBytes = size_of(DType::kFloat32);

// What the forward pass saves, for each line of x: see shaders/recurrent_forward.comp.
struct Reserve {
  Extent factors;  // [lines, gates, units]
  Extent h;        // [lines, units]: the state before the step.
  Extent links;    // [lines, 2, units], but for the simple cell.
};

// Has a chain that starts with a load multiply that by `factors`.
Chain scaled(Chain chain, const View& factors) {
  chain.steps.insert(chain.steps.begin() + 1, {Step::code_of(ir::Function::kMultiply), DType::kFloat32,
                                               Step::Operand::kMemory, 0, factors});
  return chain;
}

class Layer : public ir::RecurrentLayer {
 public:
  explicit Layer(const Site& site)
      : RecurrentLayer(describe(site)), site_(site), lines_(batch * steps), columns_(gates * units) {}

  Reserve reserve_in(Extent memory) const {
    const int64_t plane = lines_ * units * kFloatBytes;
    return {memory.slice(0, gates * plane), memory.slice(gates * plane, plane),
            memory.slice((gates + 1) * plane, (reserve_vectors() - gates - 1) * plane)};
  }

  Reserve without_reserve() const { return {site_.scratch_floats(lines_ * columns_), {}, {}}; }

  void run_forward(const Reserve& reserve, Extent output, Extent h, Extent c) const {
    multiply_by_gate(dropped(site_.operand(kX), inputs, kInputDropout), site_.operand(kKernel), lines_,
                     inputs, reserve.factors);
    const bool is_usual = activation == ir::Activation::kTanh &&
                          (gate_activation == ir::Activation::kSigmoid || cell == ir::Cell::kSimple);
    run_time_loop(
        site_, *this,
        {.is_backward = false,
         .constants = {is_usual ? 1 : 0},
         .parameters = {Writes{reserve.factors}, Writes{reserve.h}, Writes{reserve.links}, reads(kInputBias),
                        reads(kRecurrentBias), reads(kH0), reads(kC0), Writes{output}, Writes{h}, Writes{c},
                        input_bias, recurrent_bias, reserve.h.bytes > 0, static_cast<int>(activation),
                        static_cast<int>(gate_activation)}});
  }

  void run_backward(const Reserve& reserve) const {
    // Only a GRU that resets after the product gives its two projections different gradients.
    const Extent x_gates = site_.scratch_floats(lines_ * columns_);
    const Extent h_gates = cell == ir::Cell::kGru ? site_.scratch_floats(lines_ * columns_) : x_gates;
    const auto has = [&](int operand) { return ir::is_present(site_.shape(operand)); };
    // The loop loads it without a branch, so an absent one needs some memory too.
    const Extent cotangent = has(kOutputCotangent) ? site_.operand(kOutputCotangent) : reserve.factors;
    run_time_loop(site_, *this,
                  {.is_backward = true,
                   .constants = {},
                   .parameters = {Reads{reserve.factors}, Reads{reserve.links}, Reads{cotangent},
                                  reads(kHCotangent), reads(kCCotangent), Writes{x_gates}, Writes{h_gates},
                                  Writes{site_.result(kH0)}, Writes{site_.result(kC0)}, has(kOutputCotangent),
                                  has(kHCotangent), has(kCCotangent)}});

    if (wants(kX)) find_x_gradient(x_gates);
    if (wants(kKernel)) {
      multiply_by_gate(dropped(site_.operand(kX), inputs, kInputDropout).transposed(), x_gates, inputs,
                       lines_, site_.result(kKernel));
    }
    if (wants(kRecurrentKernel))
      multiply_by_gate(h_sources(reserve).transposed(), h_gates, units, lines_,
                       site_.result(kRecurrentKernel));
    if (wants(kInputBias)) site_.add_up(x_gates, {1, lines_, columns_}, site_.result(kInputBias));
    if (wants(kRecurrentBias)) site_.add_up(h_gates, {1, lines_, columns_}, site_.result(kRecurrentBias));
  }

 private:
  static RecurrentLayer describe(const Site& site) {
    ir::Shapes shapes;
    for (int i = 0; i < kForwardOperands; ++i) shapes.push_back(site.shape(i));
    return RecurrentLayer::of(site.attributes(), shapes);
  }

  Reads reads(int operand) const { return {site_.operand(operand)}; }
  bool wants(int result) const { return site_.wants(result) && site_.result(result).bytes > 0; }

  // Dropout masks, the same at each step: [masks, batch, steps, width].
  View at_each_step(int dropout) const {
    const Shape& masks = site_.shape(dropout);
    return {site_.operand(dropout), DType::kFloat32,
            ir::Window{{masks[0], batch, steps, masks[2]}, {batch * masks[2], masks[2], 0, 1}}};
  }

  // The [lines, width] that each gate sees of `source`. The item stride is 0 if all see the same.
  Matrices dropped(Extent source, int64_t width, int dropout) const {
    if (site_.operand(dropout).bytes == 0) return {source, 0, width, 1};
    const int64_t masks = site_.shape(dropout)[0];
    const int64_t count = lines_ * width;
    const Extent copies = site_.scratch_floats(masks * count);
    const View repeated = {source, DType::kFloat32, ir::Window{{masks, count}, {0, 1}}};
    site_.run(scaled(copying(repeated, {copies}, masks * count), at_each_step(dropout)));
    return {copies, masks > 1 ? count : 0, width, 1};
  }

  Matrices h_sources(const Reserve& reserve) const {
    const Matrices h = dropped(reserve.h, units, kRecurrentDropout);
    if (cell != ir::Cell::kGruResetBefore) return h;
    const int64_t count = lines_ * units;
    const Extent copies = site_.scratch_floats(gates * count);
    site_.copy({h.memory, DType::kFloat32, ir::Window{{2, count}, {h.item_stride, 1}}},
               {copies.slice(0, 2 * count * kFloatBytes)}, 2 * count);
    const View reset = {reserve.links, DType::kFloat32, ir::Window{{lines_, units}, {2 * units, 1}, units}};
    site_.run(scaled(copying({h.memory.slice(2 * h.item_stride * kFloatBytes, count * kFloatBytes)},
                             {copies.from(2 * count * kFloatBytes)}, count),
                     reset));
    return {copies, count, units, 1};
  }

  // Each gate's [m, k] by that gate's columns of [k, gates * units].
  void multiply_by_gate(const Matrices& a, Extent b, int64_t m, int64_t k, Extent result) const {
    if (k == 0) return site_.fill_zeros(result);
    if (a.item_stride == 0) return multiply(site_, {1, m, columns_, k, a, {b, 0, columns_, 1}, {result}});
    const Extent apart = site_.scratch(result.bytes);
    multiply(site_, {gates, m, units, k, a, {b, units, columns_, 1}, {apart}});
    site_.copy({apart, DType::kFloat32, ir::Window{{m, gates, units}, {units, m * units, 1}}}, {result},
               m * columns_);
  }

  // Gates that share a mask add up before it, and others after.
  void find_x_gradient(Extent x_gates) const {
    const int64_t groups = std::max<int64_t>(input_masks, 1);
    const int64_t depth = columns_ / groups;
    const int64_t count = lines_ * inputs;
    const Extent unmasked = input_masks == 0 ? site_.result(kX) : site_.scratch_floats(groups * count);
    multiply(site_, {groups,
                     lines_,
                     inputs,
                     depth,
                     {x_gates, depth, columns_, 1},
                     {site_.operand(kKernel), depth, 1, columns_},
                     {unmasked}});
    if (input_masks == 0) return;
    site_.run(scaled(groups == 1
                         ? copying({unmasked}, {site_.result(kX)}, count)
                         : reducing(ir::Function::kAdd, {unmasked}, {1, groups, count}, site_.result(kX)),
                     at_each_step(kInputDropout)));
  }

  const Site& site_;
  int64_t lines_, columns_;
};

// Whether anything but a gradient in the same graph gets the node's reserve.
bool gives_reserve_away(const Site& site) {
  const ir::Graph& graph = site.graph();
  const auto is_reserve = [&](ir::Value value) {
    return value.index == kReserve && &graph.producer(value) == &site.node();
  };
  return std::ranges::any_of(graph.outputs(), is_reserve) ||
         std::ranges::any_of(graph.nodes(), [&](const ir::Node& node) {
           return !node.is(ir::kRecurrentGradient) && std::ranges::any_of(node.operands, is_reserve);
         });
}

}  // namespace

// A reserve's layout is its back end's own, and another program may run on another device. So a reserve that
// goes from one program to another is always the CPU's: none is given away here, and none is read.
void plan_recurrent(const Site& site) {
  const Layer layer(site);
  if (layer.keep_reserve && gives_reserve_away(site)) {
    fail(ErrorCode::kUnsupported, site.node().label(),
         " has its gradient in another program; one tf.function around the whole step would let it use the "
         "GPU");
  }
  layer.run_forward(layer.keep_reserve ? layer.reserve_in(site.result(kReserve)) : layer.without_reserve(),
                    site.result(kOutput), site.result(kH), site.result(kC));
}

void plan_recurrent_gradient(const Site& site) {
  const Layer layer(site);
  if (layer.batch == 0) {
    for (const Extent& result : site.results()) site.fill_zeros(result);
    return;
  }
  if (site.graph().producer(site.node().operands[kSavedReserve]).is(ir::kRecurrent))
    return layer.run_backward(layer.reserve_in(site.operand(kSavedReserve)));

  const Reserve reserve = layer.reserve_in(site.scratch_floats(layer.reserve_size()));
  const int64_t cells = layer.batch * layer.units;
  layer.run_forward(reserve, site.scratch_floats(layer.sequences ? layer.steps * cells : cells),
                    site.scratch_floats(cells), site.scratch_floats(cells));
  layer.run_backward(reserve);
}

}  // namespace wootz::vulkan
