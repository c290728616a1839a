#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/row_work.h"

namespace wootz::vulkan {
namespace {

enum class Kind { kSoftmax, kLogSoftmax, kDenseEntropy, kSparseEntropy };

void normalize_rows(const Site& site, Kind kind, Extent result, Extent labels = {}, Extent losses = {}) {
  enum Pass { kWhole, kMeasure, kFinish };
  const int64_t classes = site.shape(0).back();
  const int64_t rows = site.shape(0).count() / classes;
  // A part is read three times, so it should stay in the cache. Few rows are cut finer, to fill the device.
  const int64_t parts = divide_up(classes, rows >= site.limits().cores ? 32 << 10 : 8 << 10);
  const int64_t part = divide_up(classes, parts);
  const int64_t lanes = power_of_two_for(divide_up(part, 4), kRowGroup);
  const Extent measures = site.scratch_floats(parts > 1 ? 2 * rows * parts : 0);
  const bool has_terms = kind == Kind::kDenseEntropy && parts > 1;
  const Extent terms = has_terms ? site.scratch_floats(rows * parts) : losses;
  const bool labels_are_wide = kind == Kind::kSparseEntropy && site.dtype(1) == DType::kInt64;
  const auto launch = [&](Pass pass) {
    site.launch({.shader = "softmax",
                 .constants = {static_cast<int64_t>(kind)},
                 .parameters = {Reads{site.operand(0)}, Reads{labels}, Writes{result}, Writes{terms},
                                Writes{measures}, labels_are_wide, static_cast<int>(pass), rows, classes,
                                part, parts, lanes},
                 .groups = divide_up(rows * parts * lanes, kRowGroup),
                 .flops = 100 * static_cast<double>(rows * classes)});
  };
  if (parts == 1) return launch(kWhole);
  launch(kMeasure);
  launch(kFinish);
  if (has_terms) site.add_up(terms, {rows, parts, 1}, losses);
}

}  // namespace

void plan_softmax(const Site& site) {
  normalize_rows(site, site.attributes().get<bool>("log") ? Kind::kLogSoftmax : Kind::kSoftmax,
                 site.result());
}

void plan_cross_entropy(const Site& site) {
  if (site.shape(0).back() == 0) return site.fill_zeros(site.result(0));
  normalize_rows(site, is_index(site.dtype(1)) ? Kind::kSparseEntropy : Kind::kDenseEntropy, site.result(1),
                 site.operand(1), site.result(0));
}

}  // namespace wootz::vulkan
