// The plugin's own ops for a whole recurrent layer. Their inputs are in the engine's order.

#include "ir/ops/recurrent.h"

#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

template <typename T>
T look_up(const Site& site, const char* attribute, std::optional<T> (*find)(std::string_view)) {
  const std::string_view name = site.node.at(attribute).string();
  const std::optional<T> found = find(name);
  if (!found) fail(ErrorCode::kInvalidArgument, "there is no ", attribute, " '", name, "'");
  return *found;
}

Terms layer(const ir::Op& op, const Site& site) {
  const ir::RecurrentOptions options = {
      .cell = look_up(site, "cell", ir::find_cell),
      .activation = look_up(site, "activation", ir::find_activation),
      .gate_activation = look_up(site, "recurrent_activation", ir::find_activation),
      .reverse = site.flag("reverse"),
      .sequences = site.flag("sequences"),
      .zero_masked = site.flag("zero_masked"),
      .keep_reserve = site.flag("keep_reserve", true),
  };
  return call_all(op, site.inputs, options.attributes());
}

}  // namespace

Rules recurrent_rules() {
  return {
      {"WootzRecurrent", "float float float float float float float bool float float",
       [](const Site& in) { return layer(ir::kRecurrent, in); }},
      {"WootzRecurrentGrad",
       "float float float float float float float bool float float float float float float",
       [](const Site& in) { return layer(ir::kRecurrentGradient, in); }},
  };
}

}  // namespace wootz::tensorflow::rules
