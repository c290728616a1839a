#include "formats/onnx/read/rule.h"

#include "formats/message.h"

namespace wootz::formats::onnx::reading {
namespace {

using Type = AttributeProto::Type;

const Attribute& attribute_of(const Site& site, std::string_view name, Type type) {
  require(site.has(name), "it lacks the attribute '", name, "'");
  const Attribute& attribute = *site.attributes.at(name);
  require(attribute.type == type && (type != Type::kTensor || attribute.tensor) &&
              (type != Type::kGraph || attribute.graph),
          "its attribute '", name, "' has the wrong type");
  return attribute;
}

// Some writers leave out a zero, or an empty text.
template <typename T>
T only(const std::vector<T>& list) {
  return list.empty() ? T{} : list.back();
}

}  // namespace

Term Site::operator[](int input) const {
  require(has(input), "it lacks input ", input);
  return *inputs[input];
}

Terms Site::all() const {
  Terms terms = (*this)[0];
  for (int i = 1; i < size(); ++i) terms.push_back((*this)[i]);
  return terms;
}

int64_t Site::integer(std::string_view attribute) const {
  return only(attribute_of(*this, attribute, Type::kInt).integers);
}

int64_t Site::integer(std::string_view attribute, int64_t otherwise) const {
  return has(attribute) ? integer(attribute) : otherwise;
}

bool Site::flag(std::string_view attribute, bool otherwise) const {
  return has(attribute) ? integer(attribute) != 0 : otherwise;
}

double Site::real(std::string_view attribute, double otherwise) const {
  return has(attribute) ? only(attribute_of(*this, attribute, Type::kFloat).reals) : otherwise;
}

std::string Site::string(std::string_view attribute, const std::string& otherwise) const {
  return has(attribute) ? only(attribute_of(*this, attribute, Type::kString).texts) : otherwise;
}

Dims Site::integers(std::string_view attribute) const {
  return attribute_of(*this, attribute, Type::kInts).integers;
}

Dims Site::integers(std::string_view attribute, const Dims& otherwise) const {
  return has(attribute) ? integers(attribute) : otherwise;
}

std::vector<float> Site::reals(std::string_view attribute) const {
  return has(attribute) ? attribute_of(*this, attribute, Type::kFloats).reals : std::vector<float>();
}

std::vector<std::string> Site::strings(std::string_view attribute) const {
  return has(attribute) ? attribute_of(*this, attribute, Type::kStrings).texts : std::vector<std::string>();
}

const StoredTensor& Site::tensor(std::string_view attribute) const {
  return *attribute_of(*this, attribute, Type::kTensor).tensor;
}

const Graph& Site::graph(std::string_view attribute) const {
  return *attribute_of(*this, attribute, Type::kGraph).graph;
}

DataType Site::type(std::string_view attribute) const {
  const int64_t number = integer(attribute);
  require(0 < number && number <= UINT8_MAX, "there is no type ", number);
  return static_cast<DataType>(number);
}

int Site::choice(std::string_view attribute, std::initializer_list<std::string_view> choices) const {
  const std::string given = string(attribute, "");
  if (given.empty()) return 0;
  const auto* found = std::ranges::find(choices, given);
  decline_unless(found != choices.end(), "with the ", attribute, ' ', excerpt(given));
  return static_cast<int>(found - choices.begin());
}

std::optional<Term> Site::setting(std::string_view attribute, int input) const {
  if (has(attribute)) return Term{&draft, draft.indices(integers(attribute))};
  if (!has(input)) return std::nullopt;
  require(is_index((*this)[input].dtype()), "its ", attribute, " are ", (*this)[input].dtype());
  return to_int64((*this)[input]);
}

bool Rule::knows(std::string_view attribute) const {
  return (' ' + std::string(attributes) + ' ').find(' ' + std::string(attribute) + ' ') != std::string::npos;
}

void Rules::add(int traits, std::initializer_list<Rule> rules) {
  for (Rule rule : rules) {
    rule.traits = traits;
    rules_.emplace(rule.op, rule);
  }
}

const Rule* Rules::find(std::string_view op) {
  // Never destroyed: another thread may be loading at exit.
  static const Rules* const all = [] {
    auto* rules = new Rules;
    for (const auto add_family :
         {add_arithmetic_rules, add_control_rules, add_indexing_rules, add_matrix_rules, add_recurrent_rules,
          add_reduction_rules, add_resizing_rules, add_shape_rules, add_window_rules}) {
      add_family(*rules);
    }
    return rules;
  }();
  const auto found = all->rules_.find(op);
  return found != all->rules_.end() ? &found->second : nullptr;
}

}  // namespace wootz::formats::onnx::reading
