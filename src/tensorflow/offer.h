#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensorflow/survey.h"

// The hooks may not add ops to a session's graph, which users save. They offer the plugin a copy instead,
// which computes the same, for it to answer Grappler with.
namespace wootz::tensorflow {

// Holds for this thread, until the graph is taken or the next offer is made. The bytes are only borrowed.
void offer_graph(std::string_view graph_def) noexcept;

// The offered graph, placed as the given one is, if there is one and it can stand for that.
std::optional<std::string> take_offered_graph(std::string_view given, const Demands& demands);

}  // namespace wootz::tensorflow
