#include "formats/onnx/read/survey.h"

#include <set>

#include "formats/message.h"
#include "formats/onnx/read/rule.h"

namespace wootz::formats::onnx::reading {
namespace {

void survey_opset(std::optional<int64_t> opset, Lacks& lacks) {
  if (!opset || (kFirstOpset <= *opset && *opset <= kLastOpset)) return;
  lacks.add(text("opset ", *opset, " (it reads ", kFirstOpset, " to ", kLastOpset,
                 ", and onnx.version_converter converts)"),
            "");
}

std::string why_unknown(const std::string& op) {
  const bool varies = op == "NonZero" || op == "NonMaxSuppression" || op == "Unique" || op == "Compress";
  return plain_name(op) + (varies ? ", whose result's shape depends on data" : "");
}

}  // namespace

void Lacks::require_none() const {
  constexpr int kMostListed = 300;  // More than ONNX has ops.
  std::string list;
  int listed = 0;
  for (const auto& [what, place] : places_) {
    if (++listed > kMostListed) break;
    list += text(list.empty() ? "" : "; ", what, place.empty() ? "" : " (at " + excerpt(place) + ")");
  }
  decline_unless(!any(), list, listed > kMostListed ? "; and more" : "");
}

Lacks survey(const Description& description) {
  Lacks lacks;
  survey_opset(description.opset, lacks);
  std::set<std::string> called;
  for (std::vector<const Graph*> graphs = {&description.graph}; !graphs.empty();) {
    const Graph& graph = *graphs.back();
    graphs.pop_back();
    if (graph.has_sparse_initializers) lacks.add("sparse initializers", "");
    for (const Node& node : graph.nodes) {
      const LocalFunction* function = find_function(description, node);
      const Rule* rule = Rules::find(node.op);
      if (function != nullptr && called.insert(node.op).second) {
        survey_opset(function->opset, lacks);
        graphs.push_back(&function->body);
      }
      if (function == nullptr && rule == nullptr) lacks.add(why_unknown(node.op), node.name);
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph) graphs.push_back(attribute.graph.get());
        if (rule != nullptr && !rule->knows(attribute.name))
          lacks.add(text(node.op, " with the attribute ", excerpt(attribute.name)), node.name);
      }
    }
  }
  return lacks;
}

const LocalFunction* find_function(const Description& description, const Node& node) {
  const auto found = description.functions.find(node.op);
  return found != description.functions.end() && Rules::find(node.op) == nullptr ? &found->second : nullptr;
}

std::string plain_name(const std::string& op) {
  const std::string quoted = excerpt(op);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace wootz::formats::onnx::reading
