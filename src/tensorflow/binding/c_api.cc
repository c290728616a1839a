#include "tensorflow/binding/c_api.h"

#include <dlfcn.h>

#include <new>

#include "base/error.h"
#include "tensorflow/binding/libraries.h"

namespace wootz::tensorflow {
namespace {

CApi functions;

// Some releases have two copies of a function. Kernels and tensors belong to the framework's.
std::vector<void*> open_tensorflow() {
  std::vector<void*> handles;
  const std::vector<std::filesystem::path> loaded = loaded_libraries();
  for (const char* stem : {"libtensorflow_framework.", "libtensorflow_cc.", "_pywrap_tensorflow_internal."}) {
    for (const std::filesystem::path& library : loaded) {
      if (!library.filename().string().starts_with(stem)) continue;
      if (void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD)) handles.push_back(handle);
    }
  }
  return handles;
}

void* find_symbol(const std::vector<void*>& handles, const char* name) {
  for (void* handle : handles) {
    if (void* symbol = dlsym(handle, name)) return symbol;
  }
  fail(ErrorCode::kUnsupported, "this TensorFlow lacks the function ", name);
}

TF_Code code_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument: return TF_Code::kInvalidArgument;
    case ErrorCode::kOutOfMemory: return TF_Code::kResourceExhausted;
    case ErrorCode::kUnsupported: return TF_Code::kUnimplemented;
    case ErrorCode::kSingular:
    case ErrorCode::kBadFile:
    case ErrorCode::kIo:
    case ErrorCode::kInternal: break;
  }
  return TF_Code::kInternal;
}

}  // namespace

void load_c_api() {
  const std::vector<void*> handles = open_tensorflow();
#define WOOTZ_LOAD(name, ...) \
  functions.name = reinterpret_cast<decltype(functions.name)>(find_symbol(handles, "TF_" #name));
  WOOTZ_FOR_EACH_C_FUNCTION(WOOTZ_LOAD)
#undef WOOTZ_LOAD
}

const CApi& tf() { return functions; }

void Status::check() const {
  if (tf().GetCode(get()) != TF_Code::kOk) fail(ErrorCode::kInternal, tf().Message(get()));
}

bool Status::attempt(FunctionRef<void()> work) const noexcept {
  try {
    work();
    return true;
  } catch (const Error& error) {
    tf().SetStatus(get(), code_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    tf().SetStatus(get(), TF_Code::kResourceExhausted, "Wootz ran out of memory");
  } catch (const std::exception& error) {
    tf().SetStatus(get(), TF_Code::kInternal, error.what());
  }
  return false;
}

}  // namespace wootz::tensorflow
