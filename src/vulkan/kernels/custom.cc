// The user's shader, under the contract of docs/custom-ops.md.

#include "ir/ops/custom.h"

#include <array>

#include "base/error.h"
#include "vulkan/kernels/kernels.h"

namespace wootz::vulkan {
namespace {

// What the shader reads of a tensor, in its last binding.
struct Description {
  uint32_t count, rank;
  std::array<uint32_t, 8> sizes = {};
};

Description describe(const Shape& shape) {
  Description description = {to_word(shape.count()), to_word(shape.rank())};
  for (size_t axis = 0; axis < shape.size(); ++axis) description.sizes.at(axis) = to_word(shape[axis]);
  return description;
}

// The tensor's own memory, if it can be bound by itself as whole words, and else scratch memory that can.
Extent bindable(const Site& site, Extent tensor) {
  const int64_t alignment = site.limits().binding_alignment;
  const int64_t bytes = round_up(tensor.bytes, sizeof(uint32_t));
  if (bytes > site.limits().window_bytes) {
    fail(ErrorCode::kUnsupported, "a tensor has ", bytes, " bytes, and a shader on this GPU can reach ",
         site.limits().window_bytes);
  }
  if (bytes == 0 || (tensor.offset % alignment == 0 && tensor.bytes == bytes)) return tensor;
  const Extent room = site.scratch(bytes + alignment);
  return room.slice(round_up(room.offset, alignment) - room.offset, bytes);
}

const ir::CustomShader& shader_of(const ir::CustomOp& op, const Site& site) {
  const auto need = [&](bool condition, const auto&... lack) {
    if (!condition) fail(ErrorCode::kUnsupported, "the custom op '", op.name, "' ", lack...);
  };
  need(op.shader.has_value(), "has no SPIR-V");
  const ir::CustomShader& shader = op.shader.value();
  const Limits& limits = site.limits();
  need(shader.invocations <= limits.invocations, "has workgroups of ", shader.invocations,
       ", and this GPU allows ", limits.invocations);
  need(shader.shared_bytes <= limits.shared_bytes, "has ", shader.shared_bytes,
       " bytes of shared memory, and this GPU allows ", limits.shared_bytes);
  need(site.result_shape().count() > 0, "has an empty first output, and so no invocations");
  return shader;
}

}  // namespace

void plan_custom(const Site& site) {
  const ir::CustomOp& op = ir::custom_op(site.attributes().get<std::string>("name"));
  const ir::CustomShader& shader = shader_of(op, site);
  const int64_t count = site.result_shape().count();
  Launch launch = {.shader = text("of '", op.name, "'"),
                   .parameters = {count},
                   .groups = divide_up(count, shader.invocations),
                   .custom = &shader};
  const auto copy = [&](Extent source, Extent target, DType dtype, int64_t bytes) {
    if (source != target) site.copy({source, dtype}, {target, dtype}, bytes / size_of(dtype));
  };
  const auto read = [&](Extent tensor, DType dtype) {
    const Extent bound = bindable(site, tensor);
    copy(tensor, bound, dtype, tensor.bytes);
    launch.parameters.emplace_back(Reads{bound});
  };

  std::vector<Description> descriptions;
  for (int i = 0; i < std::ssize(site.operands()); ++i) {
    read(site.operand(i), site.dtype(i));
    descriptions.push_back(describe(site.shape(i)));
  }
  std::vector<Extent> written;
  for (int i = 0; i < std::ssize(site.results()); ++i) {
    launch.parameters.emplace_back(Writes{written.emplace_back(bindable(site, site.result(i)))});
    descriptions.push_back(describe(site.result_shape(i)));
  }
  read(site.constant(std::as_bytes(std::span(descriptions))), DType::kInt32);
  site.launch(launch);
  for (int i = 0; i < std::ssize(written); ++i)
    copy(written[i], site.result(i), op.output_dtypes[i], site.result(i).bytes);
}

}  // namespace wootz::vulkan
