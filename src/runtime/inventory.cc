#include "runtime/inventory.h"

#include <ios>

#include "base/error.h"
#include "base/settings.h"
#include "cpu/cblas.h"
#include "cpu/routines.h"
#include "runtime/gpu.h"
#include "runtime/json.h"
#include "vulkan/options.h"
#include "vulkan/search.h"

namespace wootz::runtime::inventory {
namespace {

const char* asked_device() {
  switch (settings::device()) {
    case settings::Device::kCpu: return "cpu";
    case settings::Device::kGpu: return "gpu";
    case settings::Device::kAuto: break;
  }
  return "auto";
}

std::string json_of(const vulkan::Candidate& candidate) {
  return text(std::boolalpha, "{\"name\": ", json_string(candidate.name),
              ", \"driver\": ", json_string(candidate.driver),
              ", \"rejection\": ", json_string(candidate.rejection),
              ", \"is_software\": ", candidate.is_software, "}");
}

}  // namespace

std::string cpu() {
  try {
    const int threads = settings::thread_count();
    return text(std::boolalpha, "{\"instruction_set\": ", json_string(cpu::supported_routines().front().name),
                ", \"threads\": ", threads, ", \"has_cblas\": ", cpu::cblas::is_usable(threads),
                ", \"is_enabled\": ", settings::enabled(),
                ", \"asked_device\": ", json_string(asked_device()),
                ", \"may_use_gpu\": ", gpu::is_possible(), "}");
  } catch (const Error& error) {
    return text("{\"refusal\": ", json_string(error.what()), "}");
  }
}

std::string gpus() {
  const vulkan::Search none;
  const vulkan::Search& found = vulkan::options().absent ? none : vulkan::shared_search();
  std::string candidates;
  for (const vulkan::Candidate& candidate : found.candidates)
    candidates += text(candidates.empty() ? "" : ", ", json_of(candidate));
  return text(std::boolalpha, "{\"library\": ", json_string(found.library), ", \"candidates\": [", candidates,
              "], \"best\": ", json_string(found.best ? found.best->name : ""),
              ", \"is_used\": ", gpu::name().has_value(),
              ", \"why_none\": ", json_string(vulkan::why_no_adapter(true)), "}");
}

}  // namespace wootz::runtime::inventory
