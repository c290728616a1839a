#pragma once

#include <memory>
#include <string>

#include "base/function_ref.h"
#include "tensorflow/binding/abi.h"
#include "tensorflow/data_type.h"

// TensorFlow's C functions, found at run time: linking to one that a release lacks would break its import.
namespace wootz::tensorflow {

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define WOOTZ_FOR_EACH_C_FUNCTION(F) \
  F(NewStatus, TF_Status*()) \
  F(DeleteStatus, void(TF_Status*)) \
  F(SetStatus, void(TF_Status*, TF_Code, const char*)) \
  F(GetCode, TF_Code(const TF_Status*)) \
  F(Message, const char*(const TF_Status*)) \
  F(DeleteBuffer, void(TF_Buffer*)) \
  F(NewTensor, TF_Tensor*(DataType, const int64_t*, int, void*, size_t, void (*)(void*, size_t, void*), void*)) \
  F(AllocateTensor, TF_Tensor*(DataType, const int64_t*, int, size_t)) \
  F(DeleteTensor, void(TF_Tensor*)) \
  F(NumDims, int(const TF_Tensor*)) \
  F(Dim, int64_t(const TF_Tensor*, int)) \
  F(TensorData, void*(const TF_Tensor*)) \
  F(TensorType, DataType(const TF_Tensor*)) \
  F(TensorBitcastFrom, void(const TF_Tensor*, DataType, TF_Tensor*, const int64_t*, int, TF_Status*)) \
  F(NewOpDefinitionBuilder, TF_OpDefinitionBuilder*(const char*)) \
  F(OpDefinitionBuilderAddAttr, void(TF_OpDefinitionBuilder*, const char*)) \
  F(OpDefinitionBuilderAddInput, void(TF_OpDefinitionBuilder*, const char*)) \
  F(OpDefinitionBuilderAddOutput, void(TF_OpDefinitionBuilder*, const char*)) \
  F(OpDefinitionBuilderSetShapeInferenceFunction, \
    void(TF_OpDefinitionBuilder*, void (*)(TF_ShapeInferenceContext*, TF_Status*))) \
  F(RegisterOpDefinition, void(TF_OpDefinitionBuilder*, TF_Status*)) \
  F(NewShapeHandle, TF_ShapeHandle*()) \
  F(DeleteShapeHandle, void(TF_ShapeHandle*)) \
  F(ShapeInferenceContextGetInput, void(TF_ShapeInferenceContext*, int, TF_ShapeHandle*, TF_Status*)) \
  F(ShapeInferenceContextSetOutput, void(TF_ShapeInferenceContext*, int, TF_ShapeHandle*, TF_Status*)) \
  F(ShapeInferenceContextSetUnknownShape, void(TF_ShapeInferenceContext*, TF_Status*)) \
  F(NewKernelBuilder, TF_KernelBuilder*(const char*, const char*, void* (*)(TF_OpKernelConstruction*), \
                                        void (*)(void*, TF_OpKernelContext*), void (*)(void*))) \
  F(RegisterKernelBuilder, void(const char*, TF_KernelBuilder*, TF_Status*)) \
  F(OpKernelConstruction_GetNodeDef, TF_Buffer*(TF_OpKernelConstruction*, TF_Status*)) \
  F(OpKernelConstruction_Failure, void(TF_OpKernelConstruction*, TF_Status*)) \
  F(OpKernelContext_Failure, void(TF_OpKernelContext*, TF_Status*)) \
  F(NumInputs, int(TF_OpKernelContext*)) \
  F(NumOutputs, int(TF_OpKernelContext*)) \
  F(ExpectedOutputDataType, DataType(TF_OpKernelContext*, int)) \
  F(GetInput, void(TF_OpKernelContext*, int, TF_Tensor**, TF_Status*)) \
  F(SetOutput, void(TF_OpKernelContext*, int, const TF_Tensor*, TF_Status*)) \
  F(GetNodesToPreserveListSize, void(const TF_GrapplerItem*, int*, size_t*, TF_Status*)) \
  F(GetNodesToPreserveList, void(const TF_GrapplerItem*, char**, size_t*, int, void*, size_t, TF_Status*)) \
  F(GetFetchNodesListSize, void(const TF_GrapplerItem*, int*, size_t*, TF_Status*)) \
  F(GetFetchNodesList, void(const TF_GrapplerItem*, char**, size_t*, int, void*, size_t, TF_Status*))
// clang-format on

// Each member is the function whose name is "TF_" and the member's.
struct CApi {
#define WOOTZ_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  WOOTZ_FOR_EACH_C_FUNCTION(WOOTZ_DECLARE)  // NOLINT(readability-identifier-naming)
#undef WOOTZ_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

// Finds the functions in the TensorFlow that this process has loaded. Throws, naming one that it lacks.
void load_c_api();

// After load_c_api.
const CApi& tf();

// An object of the C API, which frees itself with the function `kDelete`.
template <auto kDelete>
struct Deleter {
  void operator()(auto* object) const { (tf().*kDelete)(object); }
};
using OwnedBuffer = std::unique_ptr<TF_Buffer, Deleter<&CApi::DeleteBuffer>>;
using OwnedShape = std::unique_ptr<TF_ShapeHandle, Deleter<&CApi::DeleteShapeHandle>>;
using OwnedTensor = std::unique_ptr<TF_Tensor, Deleter<&CApi::DeleteTensor>>;

class Status {
 public:
  TF_Status* get() const { return status_.get(); }

  // Throws if the last call that was given this status failed.
  void check() const;

  // Runs `work`. If it throws, takes on the matching error, and gives false.
  bool attempt(FunctionRef<void()> work) const noexcept;

 private:
  std::unique_ptr<TF_Status, Deleter<&CApi::DeleteStatus>> status_{tf().NewStatus()};
};

}  // namespace wootz::tensorflow
