#include "cpu/kernel.h"

#include "base/error.h"
#include "cpu/kernels/kernels.h"
#include "cpu/spoiling.h"
#include "ir/ops/attention.h"
#include "ir/ops/convolution.h"
#include "ir/ops/custom.h"
#include "ir/ops/fused.h"
#include "ir/ops/indexing.h"
#include "ir/ops/matmul.h"
#include "ir/ops/pooling.h"
#include "ir/ops/random.h"
#include "ir/ops/reduction.h"
#include "ir/ops/resampling.h"
#include "ir/ops/sequence.h"
#include "ir/ops/softmax.h"

namespace wootz::cpu {

std::unique_ptr<Kernel> make_kernel(const Site& site) {
  using Maker = std::unique_ptr<Kernel> (*)(const Site&);
  static constexpr std::pair<const ir::Op*, Maker> kMakers[] = {
      {&ir::kFused, make_fused},
      {&ir::kWindow, make_window},
      {&ir::kEmbed, make_embed},
      {&ir::kJoin, make_join},
      {&ir::kReduceMiddle, make_reduce},
      {&ir::kLocateExtreme, make_locate},
      {&ir::kGemm, make_fastest_gemm},
      {&ir::kConvolution, make_convolution},
      {&ir::kConvolutionToInput, make_convolution},
      {&ir::kConvolutionToFilter, make_convolution_to_filter},
      {&ir::kTake, make_take},
      {&ir::kScatterAdd, make_scatter_add},
      {&ir::kSoftmax, make_softmax},
      {&ir::kCrossEntropy, make_cross_entropy},
      {&ir::kAttention, make_attention},
      {&ir::kPool, make_pool},
      {&ir::kMaxPoolTangent, make_pool},
      {&ir::kMaxPoolGradient, make_pool_gradient},
      {&ir::kSpreadAverage, make_pool_gradient},
      {&ir::kResample, make_resample},
      {&ir::kScanMiddle, make_scan},
      {&ir::kRankRows, make_rank_rows},
      {&ir::kRandomKey, make_random_key},
      {&ir::kPhiloxUniform, make_uniform},
      {&ir::kRecurrent, make_recurrent},
      {&ir::kRecurrentGradient, make_recurrent_gradient},
      {&ir::kCustom, make_custom},
  };
  for (const auto& [op, make] : kMakers) {
    if (op == site.node.op) return spoil_if_asked(site, make(site));
  }
  fail(ErrorCode::kInternal, "there is no CPU kernel for ", site.node.label());
}

}  // namespace wootz::cpu
