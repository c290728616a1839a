#pragma once

#include <array>
#include <limits>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "ir/term.h"
#include "tensorflow/graph_def.h"

namespace wootz::tensorflow::rules {

using ir::call;
using ir::call_all;
using ir::compute;
using ir::Term;
using ir::Terms;

// The node that a rule spells.
struct Site {
  Term operator[](size_t input) const { return inputs[input]; }

  // These give `otherwise` if the attribute is absent.
  bool flag(std::string_view attribute, bool otherwise = false) const {
    return node.find(attribute) == nullptr ? otherwise : node.at(attribute).flag();
  }
  int64_t integer(std::string_view attribute, int64_t otherwise = 0) const {
    return node.find(attribute) == nullptr ? otherwise : node.at(attribute).integer();
  }
  double real(std::string_view attribute, double otherwise) const {
    return node.find(attribute) == nullptr ? otherwise : node.at(attribute).real();
  }
  DType dtype(std::string_view attribute, DType otherwise) const {
    return node.find(attribute) == nullptr ? otherwise : to_dtype(node.at(attribute).type());
  }

  ir::Builder& builder;
  const NodeDef& node;
  Terms inputs;
};

// How to spell one of TensorFlow's ops.
//
// The signature has a word for each input: "float", "int32", "bool", "uint64" or "list", or the attribute
// that holds its type. "N*T" is as many inputs as the attribute N says, "T..." is one for each type in the
// list T, and "Tidx?" is int32 if the attribute is absent.
struct Rule {
  Rule(std::string_view op_type, std::string_view input_types, Terms (*spelling)(const Site&))
      : op(op_type), signature(input_types), spell(spelling) {}

  // `Spelling` is a lambda without captures. It takes the Site, or the one or two inputs.
  template <typename Spelling>
  Rule(std::string_view op_type, std::string_view input_types, Spelling /*spelling*/)
      : op(op_type), signature(input_types), spell([](const Site& site) -> Terms {
          if constexpr (std::is_invocable_v<Spelling, Term>) {
            return Spelling{}(site[0]);
          } else if constexpr (std::is_invocable_v<Spelling, Term, Term>) {
            return Spelling{}(site[0], site[1]);
          } else {
            return Spelling{}(site);
          }
        }) {}

  std::string_view op;
  std::string_view signature;
  Terms (*spell)(const Site&);
};

using Rules = std::vector<Rule>;

// A spelling that is a function with one result.
template <auto kFunction>
Terms by(const Site& site) {
  return kFunction(site);
}

// A spelling that is one of the engine's ops, on the same inputs in the same order.
template <const ir::Op& kOp>
Terms same_as(const Site& site) {
  return call_all(kOp, site.inputs);
}

inline constexpr int64_t kAnyRank = std::numeric_limits<int64_t>::max();

// Leaves the node to TensorFlow, for the reason `parts`, unless `condition` holds.
template <typename... Parts>
void decline_unless(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::kUnsupported, parts...);
}

inline void require_channels_last(const Site& site) {
  decline_unless(!site.node.or_zero("data_format").string().starts_with("NC"), "its channels come first");
}

// The value of an input that decides whether the node can be taken. Declines unless it is a constant.
inline Tensor constant_of(Term setting, std::string_view name) {
  const ir::Node& producer = setting.builder->graph().producer(setting.value);
  decline_unless(producer.is(ir::kConstant), "its ", name, " is not a constant");
  return producer.attributes.get<Tensor>("value");
}

// What Grappler's fused ops call `name`, such as "Relu" or "GeluExact". `site` holds its settings.
Term apply_named(std::string_view name, Term x, const Site& site);

// Applies the steps in a node's "fused_ops" to its product. Those with more operands take the next inputs.
Term finish_product(Term x, const Site& site);

// Batch norm with given statistics, over the last axis.
Term normalize(Term x, Term scale, Term offset, Term mean, Term variance, double epsilon);

Rules activation_rules();
Rules arithmetic_rules();
Rules array_rules();
Rules control_rules();
Rules convolution_rules();
Rules image_rules();
Rules matrix_rules();
Rules network_rules();
Rules normalization_rules();
Rules pooling_rules();
Rules random_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules shape_rules();
Rules trigonometry_rules();

inline constexpr std::array kFamilies = {
    control_rules, activation_rules, arithmetic_rules, array_rules,         convolution_rules,
    image_rules,   matrix_rules,     network_rules,    normalization_rules, pooling_rules,
    random_rules,  recurrent_rules,  reduction_rules,  shape_rules,         trigonometry_rules,
};

// Ops that mean something else if their type "T" is a list.
Rules list_arithmetic_rules();

}  // namespace wootz::tensorflow::rules
