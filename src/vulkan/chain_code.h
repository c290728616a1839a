#pragma once

#include <array>

#include "vulkan/chain.h"
#include "vulkan/windows.h"

// Chains as shaders/chain.glsl reads them.
namespace wootz::vulkan {

// What a pipeline needs to run a chain. There are few, since each costs a compilation.
struct Variant {
  uint32_t tier = 0, registers = 1;

  static Variant of(const Chain& chain);

  Variant with(Variant other) const {
    return {std::max(tier, other.tier), std::max(registers, other.registers)};
  }
  bool operator==(const Variant&) const = default;
};

struct Access {
  Extent extent;
  bool writes;
};

std::vector<Access> accesses_of(const Chain& chain);

// At most so many turns of the interpreter's loops go to each run of a chain.
int64_t turns_of(const Chain& chain);

// A plan's table, which is read in quads.
class Table {
 public:
  explicit Table(std::vector<uint32_t>& words) : words_(words) { add({}); }

  // These give the place of what they add, which is never 0.
  uint32_t add(const std::array<int64_t, 4>& quad);
  uint32_t add_program(const Chain& chain, const Windows& windows);

  uint32_t size() const { return static_cast<uint32_t>(words_.size() / 4); }

 private:
  uint32_t add_window(const ir::Window& window);

  std::vector<uint32_t>& words_;
};

}  // namespace wootz::vulkan
