#include "api/boundary.h"

#include <cerrno>

#include "runtime/gpu.h"

namespace wootz::api {
namespace {

static_assert(static_cast<int>(ErrorCode::kInternal) + 1 == WOOTZ_INTERNAL_ERROR);
static_assert(static_cast<int>(DType::kBool) == WOOTZ_BOOL && nn::kMaxRank == WOOTZ_MAX_RANK &&
              nn::kAny == WOOTZ_ANY);

struct LatestFailure {
  std::string storage;
  const char* message = "";
  uint64_t count = 0;
};

thread_local LatestFailure latest;

wootz_status note_failure(wootz_status status, const char* function, const char* message) noexcept {
  ++latest.count;
  try {
    latest.storage = function != nullptr ? text(function, ": ", message) : std::string(message);
    latest.message = latest.storage.c_str();
  } catch (...) {
    latest.message = "out of memory";
  }
  return status;
}

std::string element(std::string_view name, size_t index) {
  return std::string(name) + '[' + std::to_string(index) + ']';
}

}  // namespace

wootz_status guarded(const char* function, FunctionRef<void()> work) noexcept {
  try {
    work();
    return WOOTZ_OK;
  } catch (const Error& error) {
    const auto status = static_cast<wootz_status>(static_cast<int>(error.code()) + 1);
    note_failure(status, function, error.what());
    if (status == WOOTZ_IO_ERROR) errno = error.system_code();
    return status;
  } catch (const std::bad_alloc&) {
    return note_failure(WOOTZ_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return note_failure(WOOTZ_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return note_failure(WOOTZ_INTERNAL_ERROR, function, "an exception of an unknown type");
  }
}

void call_back(FunctionRef<wootz_status()> function) {
  const uint64_t failures = latest.count;
  const wootz_status status = function();
  if (status == WOOTZ_OK) return;
  const bool is_known = WOOTZ_OK < status && status <= WOOTZ_INTERNAL_ERROR;
  throw Error(is_known ? static_cast<ErrorCode>(status - 1) : ErrorCode::kInvalidArgument,
              latest.count != failures ? latest.message
                                       : text("it returned the status ", int{status}, " with no message"),
              errno);
}

std::string to_text(const char* text, std::string_view name) { return &given(text, name); }

std::string to_name(const char* name) {
  require(name == nullptr || *name != '\0', "'name' must not be empty; NULL has one made up");
  return name != nullptr ? name : "";
}

Dims to_dims(const wootz_dims& dims, std::string_view name) {
  require(0 <= dims.count && dims.count <= WOOTZ_MAX_RANK, "'", name, "' has ", dims.count,
          " entries, but may have 0 to ", int{WOOTZ_MAX_RANK});
  return {dims.at, dims.at + dims.count};
}

DType to_dtype(wootz_dtype dtype, std::string_view name) {
  require(dtype != WOOTZ_FLOAT64, "'", name, "' is float64, which only linear algebra takes; use float32");
  return choice<DType>(dtype, WOOTZ_BOOL, name);
}

const Tensor& to_tensor(const wootz_tensor* tensor, std::string_view name) {
  const Tensor& held = given(tensor, name).tensor;
  // Kernels rely on this, and the caller may have written any bytes.
  require(held.dtype() != DType::kBool ||
              std::ranges::all_of(held.values<uint8_t>(), [](uint8_t byte) { return byte <= 1; }),
          "'", name, "' is bool, but has a byte that is neither 0 nor 1");
  return held;
}

std::vector<Tensor> to_tensors(wootz_tensor* const* tensors, size_t count, std::string_view name) {
  std::vector<Tensor> found;
  for (const wootz_tensor* handle : given(tensors, count, name))
    found.push_back(to_tensor(handle, element(name, found.size())));
  return found;
}

std::optional<settings::Device> to_device(wootz_device device) {
  const auto chosen = choice<settings::Device>(device, WOOTZ_GPU, "device");
  if (chosen == settings::Device::kGpu) runtime::gpu::demand();
  return chosen == settings::Device::kAuto ? std::nullopt : std::optional(chosen);
}

wootz_graph& graph_of(wootz_value* value, std::string_view name) { return *given(value, name).graph; }

wootz_graph& graph_of(wootz_value* const* values, size_t count, std::string_view name) {
  require(count > 0, "'", name, "' must have at least one value");
  return graph_of(given(values, name), element(name, 0));
}

ir::Term term(const wootz_graph& graph, wootz_value* value, std::string_view name) {
  require(&graph_of(value, name) == &graph, "'", name, "' belongs to another graph than the other values");
  return value->term;
}

std::optional<ir::Term> optional_term(const wootz_graph& graph, wootz_value* value, std::string_view name) {
  return value != nullptr ? std::optional(term(graph, value, name)) : std::nullopt;
}

ir::Terms terms(const wootz_graph& graph, wootz_value* const* values, size_t count, std::string_view name) {
  ir::Terms found;
  for (wootz_value* value : given(values, count, name))
    found.push_back(term(graph, value, element(name, found.size())));
  return found;
}

wootz_dims from_dims(const Dims& dims) {
  require(dims.rank() <= WOOTZ_MAX_RANK, "the shape ", dims, " has more than ", int{WOOTZ_MAX_RANK}, " axes");
  wootz_dims converted = {static_cast<int>(dims.rank()), {}};
  std::ranges::copy(dims, converted.at);
  return converted;
}

wootz_dtype from_dtype(DType dtype) { return static_cast<wootz_dtype>(dtype); }

void build(wootz_graph& graph, std::span<wootz_value*> places, FunctionRef<ir::Terms()> work) {
  const ir::Terms made = graph.network.attempt([&] {
    ir::Terms results = work();
    require(results.size() == places.size(), "it gives ", results.size(), " values, but there is room for ",
            places.size());
    return results;
  });
  std::vector<wootz_value*> handles;
  for (const ir::Term result : made) handles.push_back(graph.adopt(result));
  std::ranges::copy(handles, places.begin());
}

wootz_status build_from(const char* function, wootz_value* x, std::string_view name, wootz_value** y,
                        FunctionRef<ir::Term(wootz_graph&, ir::Term x)> work) noexcept {
  return guarded(function, [&] {
    wootz_value*& place = out(y, "y");
    wootz_graph& graph = graph_of(x, name);
    build(graph, {&place, 1}, [&] { return ir::Terms(work(graph, x->term)); });
  });
}

}  // namespace wootz::api

wootz_value* wootz_graph::adopt(wootz::ir::Term term) {
  values.push_back({this, term, network.shape(term)});
  return &values.back();
}

const char* wootz_error_message() { return wootz::api::latest.message; }

wootz_status wootz_fail(wootz_status status, const char* message) {
  return wootz::api::note_failure(status, nullptr, message != nullptr ? message : "it failed");
}
