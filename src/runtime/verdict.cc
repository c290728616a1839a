#include "runtime/verdict.h"

#include "base/disk_cache.h"
#include "base/hash.h"
#include "base/text.h"
#include "runtime/device.h"

namespace wootz::runtime {
namespace {

void describe(const ir::Graph& graph, const ir::Precision& precision, std::string& description) {
  const auto add = [&](int64_t number) { description += std::to_string(number) + ' '; };
  for (const ir::Node& node : graph.nodes()) {
    if (precision.is_half(node.source)) description += "half ";
    description += node.op->name;
    for (const ir::Value operand : node.operands) add(operand.node);
    for (const ir::Attributes::Entry& entry : node.attributes.entries()) {
      if (const auto* number = std::get_if<int64_t>(&entry.value)) add(*number);
      if (const auto* numbers = std::get_if<Dims>(&entry.value)) std::ranges::for_each(*numbers, add);
      if (const auto* word = std::get_if<std::string>(&entry.value)) description += *word;
      if (const auto* tensor = std::get_if<Tensor>(&entry.value)) add(tensor->count());
      if (const auto* region = std::get_if<ir::Region>(&entry.value); region != nullptr && *region)
        describe(**region, precision, description);
    }
  }
}

}  // namespace

std::string Verdict::key(const ir::Graph& graph, SizeClass size, const ir::Precision& precision) {
  std::string description;
  describe(graph, precision, description);
  return text("verdict on ", stable_hash(description), ' ', size.weights, ' ', size.data, " against ",
              cpu_backend().description());
}

std::optional<Verdict> Verdict::recall(const std::string& key) {
  std::istringstream stream(disk_cache::read(key).value_or(""));
  stream.imbue(std::locale::classic());
  Verdict verdict;
  if (!std::getline(stream >> verdict.cpu_seconds >> verdict.gpu_seconds >> std::ws, verdict.driver))
    return std::nullopt;
  return verdict;
}

void Verdict::remember(const std::string& key) const {
  disk_cache::write(key, text(cpu_seconds, ' ', gpu_seconds, ' ', driver));
}

}  // namespace wootz::runtime
