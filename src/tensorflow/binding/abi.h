#pragma once

#include <cstddef>
#include <cstdint>

// The types of TensorFlow's C API that we use, declared here so that a build needs nothing of TensorFlow.
// Their names are TensorFlow's.
// NOLINTBEGIN(readability-identifier-naming)
namespace wootz::tensorflow {

struct TF_GrapplerItem;
struct TF_KernelBuilder;
struct TF_OpDefinitionBuilder;
struct TF_OpKernelConstruction;
struct TF_OpKernelContext;
struct TF_ShapeHandle;
struct TF_ShapeInferenceContext;
struct TF_Status;
struct TF_Tensor;

enum class TF_Code : int {
  kOk = 0,
  kInvalidArgument = 3,
  kResourceExhausted = 8,
  kAborted = 10,
  kUnimplemented = 12,
  kInternal = 13,
};

struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length);
};

struct TP_Optimizer {
  size_t struct_size;
  void* ext;
  void* (*create_func)();
  void (*optimize_func)(void* self, const TF_Buffer* graph, const TF_GrapplerItem*, TF_Buffer* result,
                        TF_Status*);
  void (*destroy_func)(void* self);
};

// The switches that follow `ext` turn Grappler's passes off for every graph, so we leave them alone.
struct TP_OptimizerConfigs {
  size_t struct_size;
  void* ext;
};

struct TP_OptimizerRegistrationParams {
  size_t struct_size;
  void* ext;
  int32_t major_version;
  int32_t minor_version;
  int32_t patch_version;
  const char* device_type;
  TP_OptimizerConfigs* optimizer_configs;
  TP_Optimizer* optimizer;
};

using InitGraph = void(TP_OptimizerRegistrationParams*, TF_Status*);

// The version of these structures. Another major version may lay them out differently.
inline constexpr int32_t kGrapplerMajorVersion = 0;

}  // namespace wootz::tensorflow
// NOLINTEND(readability-identifier-naming)
