#pragma once

#include <optional>
#include <string>

#include "ir/precision.h"
#include "runtime/size_class.h"

namespace wootz::runtime {

// The times of one call on both devices, as they are remembered on disk.
struct Verdict {
  // A name for a generic graph in one size class, on this CPU. Layers' names and constants' values do not
  // count.
  static std::string key(const ir::Graph& graph, SizeClass size, const ir::Precision& precision = {});

  static std::optional<Verdict> recall(const std::string& key);
  void remember(const std::string& key) const;

  bool is_gpu() const { return gpu_seconds < cpu_seconds; }

  double cpu_seconds = 0, gpu_seconds = 0;

  // It is no part of the key, since to learn it takes longer than many a script runs.
  std::string driver;
};

}  // namespace wootz::runtime
