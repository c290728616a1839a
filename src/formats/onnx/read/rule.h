#pragma once

#include <string_view>
#include <type_traits>

#include "formats/onnx/read/notation.h"

// How ONNX's ops are spelled in the engine's. Each family's file has a table of rules.
namespace wootz::formats::onnx::reading {

// What a rule needs of whoever walks the graph.
class Surroundings {
 public:
  // Adds a graph that sees the values around the node, and gives its outputs.
  virtual Terms add_subgraph(const Graph& graph, const Terms& inputs) = 0;

  virtual Term add_tensor(const StoredTensor& tensor, const std::string& name, bool is_weight) = 0;

  // An int64 [2] that no other node gets.
  virtual Term next_seed() = 0;

 protected:
  ~Surroundings() = default;
};

using AttributeMap = std::map<std::string_view, const Attribute*>;

// The node that a rule spells. Asking for an input or an attribute that it lacks, with no `otherwise`, blames
// the file.
struct Site {
  int size() const { return static_cast<int>(inputs.size()); }
  bool has(int input) const { return input < size() && inputs[input]; }
  Term operator[](int input) const;
  Terms all() const;

  bool wants(size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  int64_t integer(std::string_view attribute) const;
  int64_t integer(std::string_view attribute, int64_t otherwise) const;
  bool flag(std::string_view attribute, bool otherwise = false) const;
  double real(std::string_view attribute, double otherwise) const;
  std::string string(std::string_view attribute, const std::string& otherwise) const;
  Dims integers(std::string_view attribute) const;
  Dims integers(std::string_view attribute, const Dims& otherwise) const;
  std::vector<float> reals(std::string_view attribute) const;  // Empty if it is missing.
  std::vector<std::string> strings(std::string_view attribute) const;
  const StoredTensor& tensor(std::string_view attribute) const;
  const Graph& graph(std::string_view attribute) const;
  DataType type(std::string_view attribute) const;

  // The position of a text among `choices`, of which the first is the default. It declines any other.
  int choice(std::string_view attribute, std::initializer_list<std::string_view> choices) const;

  // Integers that were an attribute until a later opset made them an input.
  std::optional<Term> setting(std::string_view attribute, int input) const;

  Surroundings& surroundings;
  Draft& draft;
  const Node& node;
  int64_t opset;
  AttributeMap attributes;
  std::vector<std::optional<Term>> inputs = {};

  // For the inputs and for the results: the type in the file, if it is foreign.
  std::vector<DataType> foreign_types = {};
  mutable DataType foreign_result = DataType::kUndefined;
};

enum Trait : uint8_t {
  kOnFloats = 1,      // Its first input must be a float.
  kElementwise = 2,   // It works in any layout, and its inputs come in the best.
  kMoving = 4,        // It only moves elements, so they may be of a foreign type.
  kOnAnyType = 8,     // It sees to foreign types itself.
  kOnSequences = 16,  // Its inputs may be sequences.
};

struct Rule {
  using Spell = Terms (*)(const Site&);

  // `Spelling` is a lambda without captures. It takes the Site, or the one or two inputs.
  template <typename Spelling>
  Rule(std::string_view op_type, std::string_view attribute_names, Spelling /*spelling*/)
      : Rule(op_type, attribute_names, static_cast<Spell>([](const Site& site) -> Terms {
               if constexpr (std::is_invocable_v<Spelling, Term>) {
                 return Spelling{}(site[0]);
               } else if constexpr (std::is_invocable_v<Spelling, Term, Term>) {
                 return Spelling{}(site[0], site[1]);
               } else {
                 return Spelling{}(site);
               }
             })) {}
  Rule(std::string_view op_type, std::string_view attribute_names, Spell spelling)
      : op(op_type), attributes(attribute_names), spell(spelling) {}

  bool is(Trait trait) const { return (traits & trait) != 0; }
  bool knows(std::string_view attribute) const;

  std::string_view op;
  std::string_view attributes;  // All that it knows, between spaces. A node with another is refused.
  Spell spell;                  // It may leave out the last outputs, which then must not be read.
  int traits = 0;
};

// A spelling that is a function with one result.
template <auto kFunction>
Terms by(const Site& site) {
  return kFunction(site);
}

class Rules {
 public:
  void add(int traits, std::initializer_list<Rule> rules);

  static const Rule* find(std::string_view op);

 private:
  std::map<std::string_view, Rule> rules_;
};

// Applies a function of the last axis as Softmax and its kin do.
Term along_classes(const Site& site, Term (*function)(Term));

// A loop over the first axis of the sequences. `body` takes the states and a row of each sequence, and gives
// the next states and then what is to be stacked. The results are the last states and the stacks.
Terms scan(const Terms& states, const Terms& sequences, FunctionRef<Terms(const Terms&)> body);

void add_arithmetic_rules(Rules& rules);
void add_control_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_matrix_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_resizing_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_window_rules(Rules& rules);

}  // namespace wootz::formats::onnx::reading
