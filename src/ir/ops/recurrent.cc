#include "ir/ops/recurrent.h"

#include "base/error.h"
#include "ir/ops/recurrent_reference.h"
#include "ir/pullback.h"

namespace wootz::ir {
namespace {

using namespace recurrent;

Shapes operand_shapes(const Call& call) {
  Shapes shapes;
  for (int i = 0; i < call.size(); ++i) shapes.push_back(call.shape(i));
  return shapes;
}

template <int kResults>
DTypes recurrent_dtypes(const Call& call) {
  for (int i = 0; i < call.size(); ++i) call.require_dtype(i, i == kMask ? DType::kBool : DType::kFloat32);
  return DTypes(kResults, DType::kFloat32);
}

Shapes forward_shapes(const Call& call) {
  const RecurrentLayer layer = RecurrentLayer::of(call.attributes(), operand_shapes(call));
  const Shape state = {layer.batch, layer.units};
  return {layer.sequences ? Shape{layer.batch, layer.steps, layer.units} : state, state, call.shape(kC0),
          Shape{layer.keep_reserve ? layer.reserve_size() : 0}};
}

Shapes gradient_shapes(const Call& call) {
  const Shapes forward = forward_shapes(call);
  require(call.get<bool>("keep_reserve") && call.shape(kSavedReserve) == forward[kReserve], "the reserve ",
          call.shape(kSavedReserve), " is not one that this layer kept");
  for (const int result : {kOutput, kH, kC}) {
    const Shape cotangent = call.shape(kOutputCotangent + result);
    require(!is_present(cotangent) || cotangent == forward[result], "the result ", forward[result],
            " has a gradient of shape ", cotangent);
  }
  Shapes shapes = operand_shapes(call);
  shapes.resize(kGradientResults);
  return shapes;
}

void recurrent_gradient(Pullback& node) {
  if (node.wants(kInputDropout) || node.wants(kRecurrentDropout))
    fail(ErrorCode::kUnsupported, "a recurrent layer has no gradient by its dropout masks");
  Attributes attributes = node.attributes();
  attributes.set({"keep_reserve", true});
  Terms operands = node.operands();
  operands.push_back(node.get<bool>("keep_reserve") ? node.result(kReserve)
                                                    : call_all(kRecurrent, operands, attributes)[kReserve]);
  for (const int result : {kOutput, kH, kC})
    operands.push_back(node.has_cotangent(result) ? node.cotangent(result) : absent(node[kX]));
  // The kernels skip the work for those that nothing reads.
  const Terms gradients = call_all(kRecurrentGradient, operands, attributes);
  for (int i = 0; i < kGradientResults; ++i) node.give(i, gradients[i]);
}

}  // namespace

int64_t gates_of(Cell cell) {
  switch (cell) {
    case Cell::kSimple: return 1;
    case Cell::kGru:
    case Cell::kGruResetBefore: return 3;
    case Cell::kLstm: return 4;
  }
  fail(ErrorCode::kInvalidArgument, "there is no recurrent cell number ", static_cast<int>(cell));
}

Term absent(Term neighbour, DType dtype) {
  return {neighbour.builder, neighbour.builder->constant({dtype, {0}})};
}

std::optional<Cell> find_cell(std::string_view name) {
  if (name == "simple") return Cell::kSimple;
  if (name == "gru") return Cell::kGru;
  if (name == "gru_reset_before") return Cell::kGruResetBefore;
  if (name == "lstm") return Cell::kLstm;
  return std::nullopt;
}

RecurrentOptions RecurrentOptions::of(const Attributes& attributes) {
  return {attributes.get<Cell>("cell"),
          attributes.get<Activation>("activation"),
          attributes.get<Activation>("gate_activation"),
          attributes.get<bool>("reverse"),
          attributes.get<bool>("sequences"),
          attributes.get<bool>("zero_masked"),
          attributes.get<bool>("keep_reserve")};
}

Attributes RecurrentOptions::attributes() const {
  return {{"cell", cell},
          {"activation", activation},
          {"gate_activation", gate_activation},
          {"reverse", reverse},
          {"sequences", sequences},
          {"zero_masked", zero_masked},
          {"keep_reserve", keep_reserve}};
}

RecurrentLayer RecurrentLayer::of(const Attributes& attributes, const Shapes& operands) {
  RecurrentLayer layer{RecurrentOptions::of(attributes)};
  const Shape& x = operands[kX];
  require(x.rank() == 3 && x[1] > 0, "the input ", x,
          " must be [batch, steps, features], with at least one step");
  require(operands[kRecurrentKernel].rank() == 2 && operands[kRecurrentKernel][0] > 0,
          "the recurrent kernel ", operands[kRecurrentKernel], " must be a matrix, with at least one unit");
  layer.batch = x[0];
  layer.steps = x[1];
  layer.inputs = x[2];
  layer.units = operands[kRecurrentKernel][0];
  layer.gates = gates_of(layer.cell);

  const auto expect = [&](Operand operand, const char* name, const Shape& shape) {
    require(operands[operand] == shape, "the ", name, " is ", operands[operand], ", but the input ", x,
            " and ", layer.units, " units need ", shape);
  };
  const auto allow = [&](Operand operand, const char* name, const Shape& shape) {
    if (is_present(operands[operand])) expect(operand, name, shape);
    return is_present(operands[operand]);
  };
  const auto count_masks = [&](Operand operand, const char* name, int64_t width) {
    const int64_t masks = !operands[operand].empty() && operands[operand][0] == 1 ? 1 : layer.gates;
    return allow(operand, name, {masks, layer.batch, width}) ? masks : 0;
  };
  const int64_t columns = layer.gates * layer.units;
  const Shape state = {layer.batch, layer.units};
  expect(kKernel, "kernel", {layer.inputs, columns});
  expect(kRecurrentKernel, "recurrent kernel", {layer.units, columns});
  expect(kH0, "initial state", state);
  expect(kC0, "initial carry", layer.cell == Cell::kLstm ? state : Shape{0});
  layer.input_bias = allow(kInputBias, "bias", {columns});
  layer.recurrent_bias = allow(kRecurrentBias, "recurrent bias", {columns});
  layer.masked = allow(kMask, "mask", {layer.batch, layer.steps});
  layer.input_masks = count_masks(kInputDropout, "dropout mask", layer.inputs);
  layer.recurrent_masks = count_masks(kRecurrentDropout, "recurrent dropout mask", layer.units);
  return layer;
}

int64_t RecurrentLayer::reserve_vectors() const {
  switch (cell) {
    case Cell::kSimple: return 2;
    case Cell::kGru:
    case Cell::kGruResetBefore: return 6;
    case Cell::kLstm: break;
  }
  return 7;
}

int64_t RecurrentLayer::reserve_size() const {
  return Shape{batch, steps, reserve_vectors(), round_up(units, kReserveLanes)}.count();
}

const Op kRecurrent = {
    .name = "recurrent",
    .operands = kForwardOperands,
    .dtypes = recurrent_dtypes<kReserve + 1>,
    .shapes = forward_shapes,
    .reference = recurrent_reference,
    .gradient = recurrent_gradient,
};

const Op kRecurrentGradient = {
    .name = "recurrent_gradient",
    .operands = kGradientOperands,
    .dtypes = recurrent_dtypes<kGradientResults>,
    .shapes = gradient_shapes,
    .reference = recurrent_gradient_reference,
};

}  // namespace wootz::ir
