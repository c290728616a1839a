#pragma once

#include <functional>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "graph.hpp"

namespace wootz {
inline namespace v1 {

// As wootz_custom_op. A function fails by throwing, and must not keep the tensors or values that it gets.
struct CustomOp {
  std::string name{};
  std::vector<wootz_dtype> input_dtypes{WOOTZ_FLOAT32}, output_dtypes{WOOTZ_FLOAT32};
  std::function<std::vector<Dims>(const std::vector<Dims>& inputs)> shapes{};
  std::function<void(const Tensors& inputs, const Tensors& outputs)> compute{};

  // Optional. It gives a value for each input, or Value() for zeros.
  std::function<Values(const Values& inputs, const Values& outputs, const Values& output_gradients)>
      gradient{};
  std::vector<uint32_t> spirv{};  // Optional.
};

namespace internal {

// No exception may cross into C.
template <typename Work>
wootz_status contained(const Work& work) noexcept {
  try {
    work();
    return WOOTZ_OK;
  } catch (const Error& error) {
    return wootz_fail(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return wootz_fail(WOOTZ_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return wootz_fail(WOOTZ_INVALID_ARGUMENT, error.what());
  } catch (...) {
    return wootz_fail(WOOTZ_INVALID_ARGUMENT, "it threw something that is no std::exception");
  }
}

inline void expect_count(const char* function, size_t given, size_t needed) {
  if (given == needed) return;
  refuse("'" + std::string(function) + "' gave " + std::to_string(given) + " results, but must give " +
         std::to_string(needed));
}

inline Tensors borrow(const wootz_tensor* const* tensors, size_t count) {
  Tensors result(count);
  for (size_t i = 0; i < count; ++i) {
    result[i] =
        Tensor(std::shared_ptr<wootz_tensor>(std::shared_ptr<void>(), const_cast<wootz_tensor*>(tensors[i])));
  }
  return result;
}

inline wootz_status custom_shapes(void* user, const wootz_dims* inputs, wootz_dims* outputs) {
  return contained([&] {
    const auto& op = *static_cast<const CustomOp*>(user);
    std::vector<Dims> given(op.input_dtypes.size());
    std::transform(inputs, inputs + given.size(), given.begin(), from_c);
    const std::vector<Dims> shapes = op.shapes(given);
    expect_count("shapes", shapes.size(), op.output_dtypes.size());
    for (size_t i = 0; i < shapes.size(); ++i) outputs[i] = to_c(shapes[i]);
  });
}

inline wootz_status custom_compute(void* user, const wootz_tensor* const* inputs,
                                   wootz_tensor* const* outputs) {
  return contained([&] {
    const auto& op = *static_cast<const CustomOp*>(user);
    op.compute(borrow(inputs, op.input_dtypes.size()), borrow(outputs, op.output_dtypes.size()));
  });
}

inline wootz_status custom_gradient(void* user, wootz_value* const* inputs, wootz_value* const* outputs,
                                    wootz_value* const* output_gradients, wootz_value** input_gradients) {
  std::shared_ptr<Owner> loan;
  const wootz_status status = contained([&] {
    const auto& op = *static_cast<const CustomOp*>(user);
    const size_t input_count = op.input_dtypes.size(), output_count = op.output_dtypes.size();
    loan = std::make_shared<Owner>();
    const Value lent(loan, nullptr);
    const Values gradients =
        op.gradient(adopt_all(lent, inputs, input_count), adopt_all(lent, outputs, output_count),
                    adopt_all(lent, output_gradients, output_count));
    expect_count("gradient", gradients.size(), input_count);
    for (size_t i = 0; i < input_count; ++i) input_gradients[i] = gradients[i].get();
  });
  if (loan) loan->expired = true;
  return status;
}

}  // namespace internal

// For the life of the process.
inline void register_op(CustomOp definition) {
  auto op = std::make_unique<CustomOp>(std::move(definition));
  const wootz_custom_op description{internal::text(op->name, "name"),
                                    op->input_dtypes.size(),
                                    op->output_dtypes.size(),
                                    op->input_dtypes.data(),
                                    op->output_dtypes.data(),
                                    op->shapes ? internal::custom_shapes : nullptr,
                                    op->compute ? internal::custom_compute : nullptr,
                                    op->gradient ? internal::custom_gradient : nullptr,
                                    op->spirv.empty() ? nullptr : op->spirv.data(),
                                    op->spirv.size() * sizeof(uint32_t),
                                    op.get()};
  check(wootz_register(&description));
  [[maybe_unused]] const CustomOp* kept_by_the_library = op.release();
}

inline Values custom(const std::string& name, const Values& inputs, size_t output_count = 1) {
  std::vector<wootz_value*> outputs(output_count);
  check(wootz_custom(internal::text(name, "name"), internal::pointers(inputs).data(), inputs.size(),
                     outputs.data(), outputs.size()));
  return internal::adopt_all(internal::first_of(inputs), outputs.data(), outputs.size());
}

}  // namespace v1
}  // namespace wootz
