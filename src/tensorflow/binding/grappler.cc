#include "tensorflow/binding/grappler.h"

#include <new>
#include <utility>

#include "base/messages.h"
#include "base/text.h"
#include "runtime/report.h"
#include "tensorflow/binding/c_api.h"
#include "tensorflow/binding/caller.h"
#include "tensorflow/offer.h"
#include "tensorflow/optimizer.h"

namespace wootz::tensorflow {
namespace {

// Grappler makes one optimizer for each graph, and shows it that graph twice.
struct Visit {
  bool reported = false;
};

std::vector<std::string> list_names(const TF_GrapplerItem* item,
                                    decltype(CApi::GetFetchNodesListSize) measure,
                                    decltype(CApi::GetFetchNodesList) list) {
  const Status status;
  int count = 0;
  size_t bytes = 0;
  measure(item, &count, &bytes, status.get());
  status.check();
  std::vector<char*> starts(count);
  std::vector<size_t> lengths(count);
  std::string storage(bytes, '\0');
  list(item, starts.data(), lengths.data(), count, storage.data(), bytes, status.get());
  status.check();
  std::vector<std::string> names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.emplace_back(starts[i], lengths[i]);
  return names;
}

void run(Visit* visit, const TF_Buffer& graph, const TF_GrapplerItem* item, TF_Buffer& result) {
  const Demands demands = {list_names(item, tf().GetNodesToPreserveListSize, tf().GetNodesToPreserveList),
                           list_names(item, tf().GetFetchNodesListSize, tf().GetFetchNodesList),
                           caller::is_train_step()};
  const std::string_view given(static_cast<const char*>(graph.data), graph.length);
  // An offered graph is cut at the second visit, once Grappler's own passes have seen it.
  Optimized optimized = {.graph = take_offered_graph(given, demands)};
  const bool is_offered = optimized.graph.has_value();
  if (!is_offered) optimized = optimize(given, demands);
  if (!is_offered && (visit == nullptr || !std::exchange(visit->reported, true))) {
    for (const auto& [key, count] : optimized.left)
      runtime::report::leave_to_tensorflow(key.first, key.second, count);
  }
  if (!optimized.graph) return;
  auto* bytes = new char[optimized.graph->size()];
  optimized.graph->copy(bytes, optimized.graph->size());
  result = {bytes, optimized.graph->size(),
            [](void* data, size_t /*length*/) { delete[] static_cast<char*>(data); }};
}

void optimize_graph(void* visit, const TF_Buffer* graph, const TF_GrapplerItem* item, TF_Buffer* result,
                    TF_Status* outcome) noexcept {
  const Status status;
  if (!status.attempt([&] { run(static_cast<Visit*>(visit), *graph, item, *result); })) {
    status.attempt(
        [&] { messages::warn(text("a graph is left to TensorFlow: ", tf().Message(status.get()))); });
  }
  // This is how an optimizer tells Grappler to keep the graph, without a copy and without a word to the user.
  if (result->data == nullptr) tf().SetStatus(outcome, TF_Code::kAborted, "Nothing to do.");
}

}  // namespace

void describe_optimizer(TP_Optimizer& optimizer) {
  optimizer.create_func = []() -> void* { return new (std::nothrow) Visit; };
  optimizer.optimize_func = optimize_graph;
  optimizer.destroy_func = [](void* visit) { delete static_cast<Visit*>(visit); };
}

}  // namespace wootz::tensorflow
