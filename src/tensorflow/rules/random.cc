// Stateless draws from TensorFlow's own streams. Uniform ones are its bit for bit, normal ones up to
// rounding.

#include "ir/ops/random.h"

#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

// On a CPU, TensorFlow's own choice of algorithm is Philox.
bool names_philox(Term algorithm) {
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kAutomatic = 3;
  const ir::Node& producer = algorithm.builder->graph().producer(algorithm.value);
  if (!producer.is(ir::kConstant)) return false;
  const Tensor& value = producer.attributes.get<Tensor>("value");
  return value.shape().empty() && (value.indices()[0] == kPhilox || value.indices()[0] == kAutomatic);
}

// The key, the counter and the shape.
Terms stream(const Site& site) {
  decline_unless(site.dtype("dtype", DType::kFloat32) == DType::kFloat32, "its result is not float32");
  decline_unless(names_philox(site[3]), "its algorithm may not be Philox");
  return {site[1], site[2], site[0]};
}

Term normal(const Site& site) {
  const Terms operands = stream(site);
  return random_normal(operands[0], operands[1], with_rank(operands[2], 1));
}

}  // namespace

Rules random_rules() {
  return {
      {"StatelessRandomGetKeyCounter", "Tseed", same_as<ir::kRandomKey>},
      {"StatelessRandomUniformV2", "Tshape? uint64 uint64 int32",
       [](const Site& in) { return call(ir::kRandomUniform, stream(in)); }},
      {"StatelessRandomNormalV2", "Tshape? uint64 uint64 int32", by<normal>},
  };
}

}  // namespace wootz::tensorflow::rules
