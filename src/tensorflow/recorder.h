#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/settings.h"
#include "ir/op.h"

namespace wootz::tensorflow {

// Dumps the calls of one kernel that can tell something new, for `wootz verify` and the benchmarks.
//
// A call becomes the file PROCESS-KERNEL-CALL.pb, once that is whole. If it cannot, PROCESS-KERNEL-CALL.txt
// has the program's title and, on a last line, the reason; that ends the kernel's recording.
class Recorder {
 public:
  // Null unless _WOOTZ_DUMP names a folder. `node_def` is any op of ours.
  static std::unique_ptr<Recorder> if_asked(std::string_view node_def, const std::string& title);

  Recorder(std::filesystem::path folder, std::string_view node_def, std::string title);

  // Takes a call that has just returned. Several threads may call it at once.
  void note(settings::Device device, ir::Operands inputs, ir::Operands outputs) noexcept;

 private:
  // What has been recorded on one device.
  struct History {
    int calls = 0;
    std::set<std::vector<int64_t>> shapes;
  };

  bool is_news(settings::Device device, ir::Operands inputs);
  void record(const std::string& stem, settings::Device device, ir::Operands inputs,
              ir::Operands outputs) const;

  const std::filesystem::path folder_;
  const std::string node_def_, title_;
  const int64_t number_;

  std::mutex mutex_;  // Guards what follows.
  History on_cpu_, on_gpu_;
  bool has_failed_ = false;
};

}  // namespace wootz::tensorflow
