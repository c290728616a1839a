#pragma once

#include <cstdint>
#include <string>

namespace wootz::vulkan {

// Switches for Wootz's own tests, from _WOOTZ_GPU: words, or word=number, with commas between.
struct Options {
  static Options parse(const std::string& words);

  bool validate = false;  // Any message of the validation layer is an error.
  bool absent = false;    // There is no Vulkan.
  bool hardware = false;  // A software device passes for a GPU.
  bool unified = false;   // A software device shares the host's memory, and does not act as a discrete card.
  bool refuse_imports = false;  // The driver takes none of the host's memory.
  bool eager = false;           // Trials do not wait until they are paid for.
  bool flatter = false;         // Trials find the GPU faster.

  // Where they are not 0, these replace the usual figures.
  int64_t budget = 0;  // Bytes.
  int64_t submit_microseconds = 0;
  int64_t backup_milliseconds = 0;

  // Faults. Each counts runs down, and strikes when it reaches 0.
  int64_t exhaust = 0;  // Memory runs out.
  int64_t lose = 0;     // The device is lost, but its memory can be read.
  int64_t wipe = 0;     // It is lost with its memory.
  int64_t hang = 0;
  int64_t corrupt = 0;  // Results are wrong from then on.
};

// The process's. A test may change them while nothing runs.
Options& options();

}  // namespace wootz::vulkan
