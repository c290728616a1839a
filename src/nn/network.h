#pragma once

#include <map>

#include "base/function_ref.h"
#include "ir/term.h"
#include "nn/shape_probes.h"
#include "nn/snapshot.h"
#include "nn/variable.h"

namespace wootz::nn {

using ir::Term;
using ir::Terms;

// A function with the weights that it takes, numbered from 0.
struct Extract {
  Function function;
  std::vector<Weight> weights;
  uint64_t seed = 0;  // For its runs. No two extracts of a network draw alike.
};

// A generic graph in the making, with named inputs and weights. Layers add to it, and models are cut from it.
class Network {
 public:
  explicit Network(uint64_t seed);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  ir::Builder& builder() { return builder_; }
  uint64_t seed() const { return seed_; }

  // Runs `work`, and checks the shapes of what it gives. If either throws, the names and weights that it took
  // are free again.
  Terms attempt(FunctionRef<Terms()> work);

  // Claims a layer's name, or makes one up from its `kind` if `name` is empty. It names the nodes that
  // follow, until the attempt ends.
  std::string open_layer(const std::string& name, const std::string& kind);

  Term input(const Port& port);
  Term weight(const std::string& name, Tensor initial, bool is_trainable = true);

  // A weight from elsewhere. If the network has its variable already, that is what it gives.
  Term share(const Weight& weight);

  // A seed, int64 [2], that differs from run to run and from all the others.
  Term fresh_seed();

  // With kAny for the sizes that vary with the inputs'. Throws if the operands on the way do not fit.
  Shape shape(Term term) { return probes_.shape(term.value); }

  // Throws if one of `inputs` is no input, or if the outputs need another. `names` has one for each output.
  Extract extract(const Terms& inputs, const Terms& outputs, const std::vector<std::string>& names);

 private:
  struct Entry {
    Weight weight;
    ir::Value value;
  };

  bool is_taken(const std::string& name) const;
  void claim(const std::string& name);
  Term add_input(const Port& port);

  const uint64_t seed_;
  ir::Builder builder_{ir::Graph::Kind::kGeneric};
  ShapeProbes probes_{builder_.graph()};
  ir::Value run_seed_;
  uint64_t seed_count_ = 0, extract_count_ = 0;
  std::map<ir::Value, Port> inputs_;
  std::vector<Entry> weights_;
  std::map<const Variable*, ir::Value> weight_values_;
  std::map<std::string, size_t> names_;      // Each with the number of those that were claimed before it.
  std::map<std::string, int> last_numbers_;  // By kind of layer. The names up to this one are taken.
};

}  // namespace wootz::nn
