#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/function_ref.h"

namespace wootz::bench {

// Runs one stage of a measurement, and notes its time under a name, which must be a literal.
using Timed = FunctionRef<void(const char* stage, FunctionRef<void()> work)>;

// Graphs of one form, whose nodes and work are in proportion to a size.
struct Family {
  std::string name;
  int size;  // The smaller of the two that are compared.
  std::function<void(int size, Timed)> measure;
};

std::vector<Family> rewriting_families();
std::vector<Family> compiling_families();

}  // namespace wootz::bench
