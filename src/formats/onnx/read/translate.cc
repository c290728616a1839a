// Walks an ONNX graph with its subgraphs and functions, and has a rule spell each node.

#include <set>
#include <unordered_map>

#include "formats/message.h"
#include "formats/onnx/read/rule.h"
#include "formats/onnx/read/survey.h"
#include "formats/onnx/read/translation.h"
#include "nn/half_emulation.h"

namespace wootz::formats::onnx::reading {
namespace {

// Functions that call each other can spell much in few bytes, and each subgraph costs a pass over the draft.
constexpr int64_t kMostSubgraphs = 1 << 12;

// What a name stands for. With no term it is an output that its rule left out, or one of a refused node.
struct Binding {
  std::optional<Term> term;
  DataType foreign_type = DataType::kUndefined;
  const Node* node = nullptr;  // That left it out.
};

using Bindings = std::vector<Binding>;

struct Scope {
  const Binding* find(const std::string& name) const {
    const auto found = values.find(name);
    return found != values.end() ? &found->second : outer != nullptr ? outer->find(name) : nullptr;
  }

  const Scope* outer;
  int64_t opset;
  AttributeMap arguments = {};  // The attributes of the call, in a function.
  std::string prefix = {};      // Leads the names of the nodes.
  int depth = 0;
  std::set<std::string_view> absent = {};  // The inputs that the call leaves out.
  std::unordered_map<std::string_view, Binding> values = {};
  std::unordered_map<std::string_view, const ValueInfo*> declared = {};
};

DataType foreign_or_undefined(DataType type) { return is_foreign(type) ? type : DataType::kUndefined; }

class Translator final : public Surroundings {
 public:
  Translator(const Description& description, const Storage& storage, Draft& draft)
      : description_(description),
        storage_(storage),
        draft_(draft),
        seed_(draft.placeholder(DType::kInt64, {Shape{2}})),
        lacks_(survey(description)) {}

  Ends run() {
    const Graph& graph = description_.graph;
    if (!description_.opset) lacks_.require_none();
    require(description_.opset.has_value(), "it names no opset: it is truncated, or was written so");
    require(!graph.outputs.empty(), "its graph has no outputs");
    Scope scope{nullptr, *description_.opset};
    Ends ends{.seed = seed_.value};
    try {
      open(graph, scope);
      for (const ValueInfo& input : graph.inputs) {
        if (!scope.values.contains(input.name)) scope.values[input.name] = add_input(input, ends);
      }
      const Bindings outputs = add_nodes(graph, scope);
      for (size_t i = 0; i < outputs.size(); ++i) add_output(graph.outputs[i], outputs[i], ends);
    } catch (const Error&) {
      lacks_.require_none();
      throw;
    }
    lacks_.require_none();
    return ends;
  }

  Terms add_subgraph(const Graph& graph, const Terms& inputs) override {
    require(++subgraphs_ <= kMostSubgraphs, "the model has more than ", kMostSubgraphs, " subgraphs");
    require(graph.inputs.size() == inputs.size(), "a subgraph takes ", graph.inputs.size(), " inputs, not ",
            inputs.size());
    const Scope& outer = *scope_;
    const std::string source = source_;
    Scope scope{&outer, outer.opset, outer.arguments, outer.prefix, outer.depth + 1, outer.absent};
    open(graph, scope);
    for (size_t i = 0; i < inputs.size(); ++i) scope.values[graph.inputs[i].name] = {inputs[i]};
    const Bindings outputs = add_nodes(graph, scope);
    enter(outer, source);
    Terms terms;
    for (const Binding& output : outputs) {
      decline_unless(!is_foreign(output.foreign_type), "on ", name_of(output.foreign_type));
      require(output.term.has_value(), "a subgraph lacks an output");
      terms.push_back(*output.term);
    }
    return terms;
  }

  Term add_tensor(const StoredTensor& tensor, const std::string& name, bool is_weight) override {
    const std::optional<DType> dtype = find_dtype(tensor.type);
    require(tensor.type != DataType::kUndefined, "the tensor ", excerpt(name), " has no type");
    decline_unless(dtype.has_value(), "of ", name_of(tensor.type));
    storage_.check(tensor);
    if (dtype != DType::kFloat32 || tensor.shape.empty()) return draft_.literal(storage_.load(tensor));
    if (tensor.shape.count() > kSmallCount) return draft_.stored(tensor, name, std::nullopt);
    return is_weight ? draft_.stored(tensor, name, storage_.load(tensor))
                     : draft_.literal(storage_.load(tensor));
  }

  Term next_seed() override { return seed_ + seed_.indices({++draws_, 0}); }

 private:
  void enter(const Scope& scope, const std::string& source) {
    scope_ = &scope;
    source_ = source;
    draft_.set_source(source);
  }

  void open(const Graph& graph, Scope& scope) {
    require(scope.depth <= kDeepestNesting, "graphs and functions nest more than ", kDeepestNesting, " deep");
    for (const ValueInfo& value : graph.values) scope.declared[value.name] = &value;
    for (const ValueInfo& value : graph.outputs) scope.declared[value.name] = &value;
    draft_.set_source("");
    for (const StoredTensor& tensor : graph.initializers) {
      count_part();
      Binding& binding = scope.values[tensor.name];
      if (tensor.type != DataType::kUndefined && !find_dtype(tensor.type)) {
        lacks_.add("tensors of " + name_of(tensor.type), tensor.name);
      } else {
        binding = {add_tensor(tensor, tensor.name, true), foreign_or_undefined(tensor.type)};
      }
    }
  }

  void count_part() {
    require(++parts_ <= kMostParts && draft_.graph().size() <= kMostParts, "it takes more than ", kMostParts,
            " ops, with its functions written out");
  }

  // Whether a model can have it as an input or an output.
  bool admit_port(const ValueInfo& port, const char* role, const std::optional<Shape>& shape,
                  bool is_tensor) {
    const auto refuse = [&](const std::string& reason) {
      lacks_.add(role + reason, port.name);
      return false;
    };
    if (!is_tensor) return refuse(" that are not tensors");
    if (port.type == DataType::kBfloat16 || (port.type != DataType::kUndefined && !find_dtype(port.type)))
      return refuse(" of " + name_of(port.type));
    if (!shape) return refuse(" whose number of axes is not given");
    return shape->rank() <= nn::kMaxRank || refuse(text(" of more than ", nn::kMaxRank, " axes"));
  }

  Binding add_input(const ValueInfo& input, Ends& ends) {
    if (!admit_port(input, "inputs", input.shape, input.type != DataType::kUndefined)) return {};
    draft_.set_source(input.name.substr(0, nn::kMaxNameBytes));
    const Term term = draft_.placeholder(find_dtype(input.type).value(), {input.shape});
    ends.input_ports.push_back({input.name, term.dtype(), *input.shape});
    ends.inputs.push_back(term.value);
    return {term, foreign_or_undefined(input.type)};
  }

  void add_output(const ValueInfo& output, const Binding& binding, Ends& ends) {
    if (!binding.term) return;
    const Term term = *binding.term;
    std::optional<Shape> shape = fact(term).shape;
    if (!admit_port(output, "outputs", shape, term.dtype() != DType::kList)) return;
    if (is_foreign(binding.foreign_type) && term.dtype() == DType::kFloat32)
      lacks_.add("outputs of " + name_of(binding.foreign_type), output.name);
    // Exporters leave stale sizes wherever an input's may vary. So the file is believed only if at most the
    // batch does, and only for the other axes.
    const auto has_fixed_items = [](const nn::Port& input) {
      return input.shape.empty() || std::count(input.shape.begin() + 1, input.shape.end(), kAny) == 0;
    };
    if (output.shape && output.shape->rank() == shape->rank() &&
        std::ranges::all_of(ends.input_ports, has_fixed_items)) {
      for (int64_t axis = 1; axis < shape->rank(); ++axis) {
        if ((*shape)[axis] == kAny) (*shape)[axis] = (*output.shape)[axis];
      }
    }
    ends.output_ports.push_back({output.name, term.dtype(), *shape});
    const bool is_half = output.type == DataType::kFloat16 && term.dtype() == DType::kFloat32;
    ends.outputs.push_back((is_half ? nn::rounded_to_half(term) : term).value);
  }

  Binding look_up(const std::string& name, const Scope& scope) {
    const Binding* binding = scope.find(name);
    require(binding != nullptr, "the value ", excerpt(name), " is read before anything makes it");
    if (const Node* node = binding->node) {
      const auto number = std::ranges::find(node->outputs, name) - node->outputs.begin();
      lacks_.add(text("output ", number, " of ", plain_name(node->op)), node->name);
    }
    return *binding;
  }

  Bindings add_nodes(const Graph& graph, Scope& scope) {
    for (const Node& node : graph.nodes) {
      count_part();
      const std::string name = node.name.empty() ? text(plain_name(node.op), '_', ++unnamed_) : node.name;
      const std::string source = (scope.prefix + name).substr(0, nn::kMaxNameBytes);
      enter(scope, source);
      Bindings results = try_node(node, scope, source);
      enter(scope, source);
      results.resize(node.outputs.size(), {.node = &node});
      for (size_t i = 0; i < results.size(); ++i) {
        const std::string& output = node.outputs[i];
        require(output.empty() ||
                    scope.values.emplace(output, with_declared_rank(results[i], output, scope)).second,
                "the value ", excerpt(output), " is made twice");
      }
    }
    Bindings outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(look_up(output.name, scope));
    return outputs;
  }

  // The sizes that a file declares are often stale, so only a rank is taken, and that is checked in each run.
  static Binding with_declared_rank(Binding binding, const std::string& name, const Scope& scope) {
    const auto found = scope.declared.find(name);
    if (found != scope.declared.end() && found->second->shape && binding.term && !fact(*binding.term).shape &&
        binding.term->dtype() != DType::kList) {
      binding.term = with_rank(*binding.term, found->second->shape->rank());
    }
    return binding;
  }

  Bindings try_node(const Node& node, const Scope& scope, const std::string& source) {
    try {
      if (std::optional<Bindings> results = add_node(node, scope)) return *results;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kUnsupported) {
        lacks_.add(plain_name(node.op) + ' ' + error.what(), node.name);
      } else if (!lacks_.any()) {  // After a refusal, the fault may be a stand-in's.
        throw error.within(text(plain_name(node.op), ' ', excerpt(source)));
      }
    }
    return stand_ins(node, scope);
  }

  // For the outputs of a refused node, so that those after it are heard too.
  Bindings stand_ins(const Node& node, const Scope& scope) {
    const Binding* first = node.inputs.empty() ? nullptr : scope.find(node.inputs[0]);
    const bool is_on_floats = first != nullptr && first->term && first->term->dtype() == DType::kFloat32 &&
                              fact(*first->term).shape;
    Bindings bindings(node.outputs.size());
    for (size_t i = 0; i < bindings.size(); ++i) {
      const auto found = scope.declared.find(node.outputs[i]);
      if (found != scope.declared.end() && found->second->shape && find_dtype(found->second->type)) {
        bindings[i].term = draft_.placeholder(*find_dtype(found->second->type), {found->second->shape});
      } else if (i == 0 && is_on_floats) {
        bindings[i].term = draft_.placeholder(DType::kFloat32, {Shape(rank(*first->term), kAny)});
      }
    }
    return bindings;
  }

  // Gives nothing if the node, or one before it, has been refused.
  std::optional<Bindings> add_node(const Node& node, const Scope& scope) {
    Site site{*this, draft_, node, scope.opset};
    for (const Attribute& attribute : node.attributes) {
      const auto argument = scope.arguments.find(attribute.reference);
      if (attribute.reference.empty()) site.attributes[attribute.name] = &attribute;
      if (argument != scope.arguments.end()) site.attributes[attribute.name] = argument->second;
    }
    for (const std::string& name : node.inputs) {
      const bool is_absent = name.empty() || scope.absent.contains(name);
      const Binding input = is_absent ? Binding{} : look_up(name, scope);
      if (!is_absent && !input.term) return std::nullopt;
      site.inputs.push_back(input.term);
      site.foreign_types.push_back(input.foreign_type);
    }
    if (const LocalFunction* function = find_function(description_, node))
      return inline_function(*function, site, scope);
    const Rule* rule = Rules::find(node.op);
    if (rule == nullptr) return std::nullopt;
    Bindings results;
    for (const Term term : spell(*rule, site)) results.push_back({term, site.foreign_result});
    return results;
  }

  Bindings inline_function(const LocalFunction& function, const Site& call, const Scope& outer) {
    const Graph& body = function.body;
    require(call.inputs.size() <= body.inputs.size(), "its function takes ", body.inputs.size(), " inputs");
    Scope scope{nullptr, function.opset.value_or(outer.opset), call.attributes, source_ + '/',
                outer.depth + 1};
    for (const Attribute& attribute : function.defaults) scope.arguments.emplace(attribute.name, &attribute);
    open(body, scope);
    for (int i = 0; i < std::ssize(body.inputs); ++i) {
      count_part();
      if (call.has(i)) {
        scope.values[body.inputs[i].name] = {call[i], call.foreign_types[i]};
      } else {
        scope.absent.insert(body.inputs[i].name);
      }
    }
    return add_nodes(body, scope);
  }

  static Terms spell(const Rule& rule, Site& site) {
    Terms operands;
    for (int i = 0; i < site.size(); ++i) {
      if (!site.has(i)) continue;
      operands.push_back(site[i]);
      decline_unless(site[i].dtype() != DType::kList || rule.is(kOnSequences), "on sequences");
      decline_unless(!is_foreign(site.foreign_types[i]) || rule.is(kOnAnyType) ||
                         (rule.is(kMoving) && site.foreign_types[i] == site.foreign_types[0]),
                     "on ", name_of(site.foreign_types[i]));
    }
    if (rule.is(kOnFloats)) decline_unless(site[0].dtype() == DType::kFloat32, "on ", site[0].dtype());
    if (rule.is(kMoving) && site.has(0)) site.foreign_result = site.foreign_types[0];
    const std::optional<Layout> layout = rule.is(kElementwise) ? Layout::shared_by(operands) : std::nullopt;
    if (!layout) return rule.spell(site);
    for (std::optional<Term>& input : site.inputs) {
      if (input) input = layout->enter(*input);
    }
    Terms results = rule.spell(site);
    for (Term& result : results) result = layout->leave(result);
    return results;
  }

  const Description& description_;
  const Storage& storage_;
  Draft& draft_;
  const Term seed_;
  Lacks lacks_;
  const Scope* scope_ = nullptr;  // Of the node that is being spelled.
  std::string source_;
  int64_t parts_ = 0, subgraphs_ = 0, unnamed_ = 0, draws_ = 0;
};

}  // namespace

Ends translate(const Description& description, const Storage& storage, Draft& draft) {
  return Translator(description, storage, draft).run();
}

}  // namespace wootz::formats::onnx::reading
