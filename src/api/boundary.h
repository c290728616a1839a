#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/settings.h"
#include "nn/network.h"
#include "wootz/wootz.h"

// The C API's handles, and what its functions share: each checks its arguments inside `guarded`.

struct wootz_tensor {
  wootz::Tensor tensor;
};

struct wootz_value {
  wootz_graph* graph;
  wootz::ir::Term term;
  wootz::Shape shape;
};

struct wootz_graph {
  explicit wootz_graph(uint64_t seed) : network(seed) {}

  // Throws if the term's shapes do not fit.
  wootz_value* adopt(wootz::ir::Term term);

  wootz::nn::Network network;
  std::deque<wootz_value> values;
};

namespace wootz::api {

// Runs `work`. What it throws becomes the status, and this thread's message, led by `function`.
wootz_status guarded(const char* function, FunctionRef<void()> work) noexcept;

// The reverse, for a function of the user's: throws the failure that it returns, if it does.
void call_back(FunctionRef<wootz_status()> function);

// Each of these throws unless the argument called `name` is valid.
template <typename T>
T& given(T* pointer, std::string_view name) {
  require(pointer != nullptr, "'", name, "' must not be NULL");
  return *pointer;
}

template <typename T>
std::span<T> given(T* first, size_t count, std::string_view name) {
  if (count > 0) given(first, name);
  return {first, count};
}

// Where handles will go, cleared. Take these first, so that any failure leaves NULL.
template <typename T>
T*& out(T** place, std::string_view name) {
  return given(place, name) = nullptr;
}

template <typename T>
std::span<T*> out(T** first, size_t count, std::string_view name) {
  const std::span<T*> places = given(first, count, name);
  std::ranges::fill(places, nullptr);
  return places;
}

// An enumerator from 0 to `last`, as a `To` with the same numbers.
template <typename To, typename From>
To choice(From value, From last, std::string_view name) {
  require(0 <= value && value <= last, "'", name, "' is ", static_cast<int>(value),
          ", which is none of its enumerators");
  return static_cast<To>(value);
}

std::string to_text(const char* text, std::string_view name);
std::string to_name(const char* name);  // A layer's: empty for NULL.
Dims to_dims(const wootz_dims& dims, std::string_view name);
DType to_dtype(wootz_dtype dtype, std::string_view name);
const Tensor& to_tensor(const wootz_tensor* tensor, std::string_view name);
std::vector<Tensor> to_tensors(wootz_tensor* const* tensors, size_t count, std::string_view name);

// Nothing for WOOTZ_AUTO. Throws kUnsupported for a GPU that is not there.
std::optional<settings::Device> to_device(wootz_device device);

// The terms of values, which must be of `graph`. `optional_term` takes NULL too.
wootz_graph& graph_of(wootz_value* value, std::string_view name);
wootz_graph& graph_of(wootz_value* const* values, size_t count, std::string_view name);  // The first's.
ir::Term term(const wootz_graph& graph, wootz_value* value, std::string_view name);
std::optional<ir::Term> optional_term(const wootz_graph& graph, wootz_value* value, std::string_view name);
ir::Terms terms(const wootz_graph& graph, wootz_value* const* values, size_t count, std::string_view name);

wootz_dims from_dims(const Dims& dims);
wootz_dtype from_dtype(DType dtype);

// Fills `places`, all or none, with handles on what `work` adds to the graph, as one attempt.
void build(wootz_graph& graph, std::span<wootz_value*> places, FunctionRef<ir::Terms()> work);

// The whole of a function that makes one value, `y`, from an operand called `name` and maybe others.
wootz_status build_from(const char* function, wootz_value* x, std::string_view name, wootz_value** y,
                        FunctionRef<ir::Term(wootz_graph&, ir::Term x)> work) noexcept;

}  // namespace wootz::api
