#pragma once

#include <bit>
#include <concepts>
#include <string>
#include <variant>
#include <vector>

#include "vulkan/chain.h"
#include "vulkan/plan.h"

// What a kernel asks of a shader.
namespace wootz::vulkan {

// Some drivers, lavapipe among them, silently end the loops of an invocation after 65,535 turns in all.
// Longer work is spread over invocations or launches.
inline constexpr int64_t kMostTurns = 30000;

// Memory that a shader gets a Ref to. One that writes may also read. An empty extent must not be touched.
struct Reads {
  Extent extent;
};
struct Writes {
  Extent extent;
};

// Where a product goes: the shader hands each element to `finish` of shaders/chain.glsl, once.
struct Output {
  Extent plain;                     // Row-major floats.
  const Chain* epilogue = nullptr;  // If there is one, it takes the elements instead.
};

// Throws kUnsupported if the value fits neither an int nor a uint.
uint32_t to_word(int64_t value);

// One word of push constants.
class Parameter {
 public:
  using Content = std::variant<uint32_t, Reads, Writes, Output>;

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral T>
  Parameter(T value) : content_(to_word(static_cast<int64_t>(value))) {}
  Parameter(float value) : content_(std::bit_cast<uint32_t>(value)) {}
  Parameter(Reads memory) : content_(memory) {}
  Parameter(Writes memory) : content_(memory) {}
  Parameter(Output output) : content_(output) {}
  // NOLINTEND(google-explicit-constructor)

  const Content& content() const { return content_; }

 private:
  Content content_;
};

struct Launch {
  std::string shader;

  // Specialisation constants, from id 2. Each set costs a pipeline, so they are tile sizes and kinds, never
  // shapes.
  Dims constants;

  // The push constants after `first_group`.
  std::vector<Parameter> parameters;

  // Workgroups, which must not depend on one another: a long launch is cut into several dispatches.
  int64_t groups = 0;
  double flops = 0;
  bool is_sparse = false;  // It touches little of its memory, so the flops are all its work.

  // A shader of the user's has its memory as bindings, in order, and only the other parameters as push
  // constants. Those start with its first invocation, in place of `first_group`.
  const ir::CustomShader* custom = nullptr;
};

}  // namespace wootz::vulkan
