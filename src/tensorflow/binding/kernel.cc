#include "tensorflow/binding/kernel.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "runtime/computation.h"
#include "tensorflow/binding/c_api.h"
#include "tensorflow/binding/caller.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/importer.h"
#include "tensorflow/recorder.h"

namespace wootz::tensorflow {
namespace {

using runtime::Computation;
using settings::Device;

ClusterFunction function_of(const NodeDef& node) {
  if (node.op == kClusterOp) return ClusterFunction::of(node);
  return {node.op, import_alone(node), {}, {}, {}};
}

// Runs one node of ours, on the device that its caller allows.
class Kernel {
 public:
  explicit Kernel(std::string_view node_def) : Kernel(function_of(NodeDef::parse(node_def)), node_def) {}

  std::vector<Tensor> operator()(ir::Operands inputs) {
    Computation& computation = caller::wants_cpu() ? on_cpu() : anywhere_;
    std::vector<Tensor> outputs = computation(inputs);
    if (recorder_) recorder_->note(computation.was_on_gpu() ? Device::kGpu : Device::kCpu, inputs, outputs);
    return outputs;
  }

 private:
  Kernel(ClusterFunction function, std::string_view node_def)
      : title_(std::move(function.title)),
        weights_(std::move(function.weights)),
        anywhere_(title_, std::move(function.graph), weights_, {.deferrable = function.deferrable}),
        recorder_(Recorder::if_asked(node_def, title_)) {}

  Computation& on_cpu() {
    std::call_once(pinned_, [&] {
      on_cpu_ = std::make_unique<Computation>(title_, anywhere_.graph(), weights_,
                                              runtime::Placement{.device = Device::kCpu});
    });
    return *on_cpu_;
  }

  const std::string title_;
  const std::vector<bool> weights_;
  Computation anywhere_;
  std::unique_ptr<Computation> on_cpu_;
  std::once_flag pinned_;
  const std::unique_ptr<Recorder> recorder_;
};

// The deleter of a Buffer that is TensorFlow's. While we hold its tensor, TensorFlow does not write to it.
struct Loan {
  void operator()(std::byte* /*data*/) const { tf().DeleteTensor(tensor); }

  TF_Tensor* tensor;
};

Tensor borrow(TF_Tensor* tensor) {
  Buffer buffer(static_cast<std::byte*>(tf().TensorData(tensor)), Loan{tensor});
  Shape shape(tf().NumDims(tensor));
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = tf().Dim(tensor, axis);
  return {to_dtype(tf().TensorType(tensor)), std::move(shape), std::move(buffer)};
}

// TensorFlow never writes to memory that it does not own, and drops the Buffer when it is done.
OwnedTensor lend(const Tensor& tensor, const Status& status) {
  const DataType type = to_data_type(tensor.dtype());
  const int64_t* sizes = tensor.shape().data();
  const auto rank = static_cast<int>(tensor.shape().rank());
  if (tensor.count() == 0) return OwnedTensor(tf().AllocateTensor(type, sizes, rank, 0));
  // An input goes back as itself. Wrapped, it would keep all its forebears alive as it went round a loop.
  if (const Loan* loan = std::get_deleter<Loan>(tensor.buffer())) {
    constexpr int64_t kEmpty = 0;
    OwnedTensor view(tf().AllocateTensor(type, &kEmpty, 1, 0));
    tf().TensorBitcastFrom(loan->tensor, type, view.get(), sizes, rank, status.get());
    status.check();
    return view;
  }
  const auto release = [](void* /*data*/, size_t /*bytes*/, void* holder) {
    delete static_cast<Buffer*>(holder);
  };
  return OwnedTensor(
      tf().NewTensor(type, sizes, rank, tensor.data(), tensor.bytes(), release, new Buffer(tensor.buffer())));
}

void run(Kernel& kernel, TF_OpKernelContext* context, const Status& status) {
  // TensorFlow does not check a tensor's rank, nor an output's place and type, but aborts.
  constexpr int64_t kMaxRank = 254;
  std::vector<Tensor> inputs(tf().NumInputs(context));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    TF_Tensor* input = nullptr;
    tf().GetInput(context, i, &input, status.get());
    status.check();
    inputs[i] = borrow(input);
  }
  const std::vector<Tensor> outputs = kernel(inputs);
  require(std::ssize(outputs) == tf().NumOutputs(context), "the body does not have the op's outputs");
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (to_data_type(outputs[i].dtype()) != tf().ExpectedOutputDataType(context, i) ||
        outputs[i].shape().rank() > kMaxRank) {
      fail(ErrorCode::kInvalidArgument, "output ", i, " cannot be ", outputs[i].dtype(), outputs[i].shape());
    }
    tf().SetOutput(context, i, lend(outputs[i], status).get(), status.get());
    status.check();
  }
}

void* create(TF_OpKernelConstruction* context) noexcept {
  const Status status;
  std::unique_ptr<Kernel> kernel;
  const bool made = status.attempt([&] {
    const OwnedBuffer node(tf().OpKernelConstruction_GetNodeDef(context, status.get()));
    status.check();
    kernel = std::make_unique<Kernel>(std::string_view(static_cast<const char*>(node->data), node->length));
    caller::follow_determinism_variable();
  });
  if (!made) tf().OpKernelConstruction_Failure(context, status.get());
  return kernel.release();
}

void compute(void* kernel, TF_OpKernelContext* context) noexcept {
  const Status status;
  if (!status.attempt([&] { run(*static_cast<Kernel*>(kernel), context, status); })) {
    tf().OpKernelContext_Failure(context, status.get());
  }
}

void destroy(void* kernel) noexcept { delete static_cast<Kernel*>(kernel); }

}  // namespace

void register_kernel(const char* op) {
  const Status status;
  tf().RegisterKernelBuilder(op, tf().NewKernelBuilder(op, "CPU", create, compute, destroy), status.get());
  status.check();
}

}  // namespace wootz::tensorflow
