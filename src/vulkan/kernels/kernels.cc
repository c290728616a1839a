#include "vulkan/kernels/kernels.h"

#include "base/error.h"
#include "ir/ops/attention.h"
#include "ir/ops/control.h"
#include "ir/ops/convolution.h"
#include "ir/ops/custom.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/fused.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/pooling.h"
#include "ir/ops/random.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/softmax.h"

namespace wootz::vulkan {

void plan_kernel(const Site& site) {
  static constexpr std::pair<const ir::Op*, void (*)(const Site&)> kKernels[] = {
      {&ir::kFused, plan_fused},
      {&ir::kElementwise, plan_elementwise},
      {&ir::kWindow, plan_window},
      {&ir::kEmbed, plan_embed},
      {&ir::kJoin, plan_join},
      {&ir::kReduceMiddle, plan_reduce},
      {&ir::kPhiloxUniform, plan_uniform},
      {&ir::kScanLoop, plan_scan_loop},
      {&ir::kBranch, plan_branch},
      {&ir::kGemm, plan_gemm},
      {&ir::kConvolution, plan_convolution},
      {&ir::kConvolutionToInput, plan_convolution},
      {&ir::kConvolutionToFilter, plan_convolution_to_filter},
      {&ir::kPool, plan_pool},
      {&ir::kMaxPoolTangent, plan_pool},
      {&ir::kMaxPoolGradient, plan_pool_gradient},
      {&ir::kSpreadAverage, plan_pool_gradient},
      {&ir::kResample, plan_resample},
      {&ir::kAttention, plan_attention},
      {&ir::kLocateExtreme, plan_locate},
      {&ir::kTake, plan_take},
      {&ir::kScatterAdd, plan_scatter_add},
      {&ir::kSoftmax, plan_softmax},
      {&ir::kCrossEntropy, plan_cross_entropy},
      {&ir::kScanMiddle, plan_scan},
      {&ir::kRankRows, plan_rank_rows},
      {&ir::kRandomKey, plan_random_key},
      {&ir::kRecurrent, plan_recurrent},
      {&ir::kRecurrentGradient, plan_recurrent_gradient},
      {&ir::kCustom, plan_custom},
  };
  for (const auto& [op, plan] : kKernels) {
    if (op == site.node().op) return plan(site);
  }
  fail(ErrorCode::kUnsupported, "there is no GPU kernel for ", site.node().label());
}

}  // namespace wootz::vulkan
