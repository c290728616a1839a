#include "vulkan/options.h"

#include <cstdlib>
#include <map>
#include <sstream>

#include "base/messages.h"

namespace wootz::vulkan {

Options Options::parse(const std::string& words) {
  Options parsed;
  const std::map<std::string, bool*> flags = {{"validate", &parsed.validate},
                                              {"absent", &parsed.absent},
                                              {"hardware", &parsed.hardware},
                                              {"unified", &parsed.unified},
                                              {"eager", &parsed.eager},
                                              {"flatter", &parsed.flatter},
                                              {"refuse_imports", &parsed.refuse_imports}};
  const std::map<std::string, int64_t*> numbers = {{"budget", &parsed.budget},
                                                   {"submit_microseconds", &parsed.submit_microseconds},
                                                   {"backup_milliseconds", &parsed.backup_milliseconds},
                                                   {"exhaust", &parsed.exhaust},
                                                   {"lose", &parsed.lose},
                                                   {"wipe", &parsed.wipe},
                                                   {"hang", &parsed.hang},
                                                   {"corrupt", &parsed.corrupt}};
  std::istringstream stream(words);
  for (std::string word; std::getline(stream, word, ',');) {
    const size_t equals = word.find('=');
    if (flags.contains(word)) {
      *flags.at(word) = true;
    } else if (equals != std::string::npos && numbers.contains(word.substr(0, equals))) {
      *numbers.at(word.substr(0, equals)) = std::strtoll(&word[equals + 1], nullptr, 10);
    } else if (!word.empty()) {
      messages::warn("_WOOTZ_GPU has no switch " + word + ".");
    }
  }
  return parsed;
}

Options& options() {
  static Options instance = [] {
    const char* words = std::getenv("_WOOTZ_GPU");
    return Options::parse(words != nullptr ? words : "");
  }();
  return instance;
}

}  // namespace wootz::vulkan
