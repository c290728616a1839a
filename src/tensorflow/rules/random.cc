// Stateless draws from TensorFlow's own streams. Uniform ones are its bit for bit, normal ones up to
// rounding.

#include "ir/ops/random.h"

#include <numbers>

#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

using enum ir::Function;

// On a CPU, TensorFlow's own choice of algorithm is Philox.
bool names_philox(Term algorithm) {
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kAutomatic = 3;
  const ir::Node& producer = algorithm.builder->graph().producer(algorithm.value);
  if (!producer.is(ir::kConstant)) return false;
  const Tensor& value = producer.attributes.get<Tensor>("value");
  return value.shape().empty() && (value.indices()[0] == kPhilox || value.indices()[0] == kAutomatic);
}

Term uniform(const Site& site, Term shape) {
  decline_unless(site.dtype("dtype", DType::kFloat32) == DType::kFloat32, "its result is not float32");
  decline_unless(names_philox(site[3]), "its algorithm may not be Philox");
  return call(ir::kRandomUniform, {site[1], site[2], shape});
}

// Box and Muller's transform makes two draws of each two uniform ones.
Term normal(const Site& site) {
  constexpr double kLeastDraw = 1e-7;
  const Term shape = with_rank(site[0], 1);
  const Term count = reduce(kMultiply, cast(shape, DType::kInt64), shape.index(0), true);
  const Term pairs = compute(kFloorDivide, {count + 1, count.like(2)});
  const Term columns = shape.index(1);
  const Term draws = uniform(site, call(ir::kConcat, {pairs, shape.indices({2}), shape.index(0)}));
  const Terms halves = call_all(ir::kSplit, {draws, shape.indices({}), columns}, {{"parts", 2}});
  const Term radius =
      compute(kSqrt, compute(kLog, compute(kMaximum, {halves[0], draws.like(kLeastDraw)})) * -2);
  const Term angle = halves[1] * (2 * std::numbers::pi);
  const Term both =
      call(ir::kConcat, {compute(kSin, angle) * radius, compute(kCos, angle) * radius, columns});
  return call(ir::kReshape, {call(ir::kSlice, {reshape(both, {-1}), shape.indices({0}), count}), shape});
}

}  // namespace

Rules random_rules() {
  return {
      {"StatelessRandomGetKeyCounter", "Tseed", same_as<ir::kRandomKey>},
      {"StatelessRandomUniformV2", "Tshape? uint64 uint64 int32",
       [](const Site& in) { return uniform(in, in[0]); }},
      {"StatelessRandomNormalV2", "Tshape? uint64 uint64 int32", by<normal>},
  };
}

}  // namespace wootz::tensorflow::rules
