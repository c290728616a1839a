#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/row_work.h"
#include "vulkan/kernels/sort.h"

namespace wootz::vulkan {
namespace {

struct Scan {
  Extent elements, result;
  Shape shape;
  bool is_exclusive, is_reverse;
};

// Long lines are cut into pieces, whose totals are scanned in the same way.
void scan_lines(const Site& site, const Scan& scan) {
  enum Pass { kWhole, kTotals, kSeeded };
  const bool multiplies = site.attributes().get<ir::Function>("function") == ir::Function::kMultiply;
  const int64_t lines = scan.shape[0] * scan.shape[2];
  const int64_t length = scan.shape[1];
  // A piece's own product could overflow where the running one does not.
  const bool prefers_whole =
      lines >= kRowGroup * site.limits().cores || (multiplies && site.dtype(0) == DType::kFloat32);
  const int64_t piece = length <= (prefers_whole ? kMostTurns / 4 : 256) ? length : 64;
  const int64_t pieces = divide_up(length, piece);
  const auto launch = [&](Pass pass, Extent result, Extent seeds) {
    site.launch({.shader = "scan",
                 .constants = {static_cast<int64_t>(site.dtype(0))},
                 .parameters = {Reads{scan.elements}, Writes{result}, Reads{seeds}, static_cast<int>(pass),
                                multiplies, scan.is_exclusive, scan.is_reverse, scan.shape[0], length,
                                scan.shape[2], piece, pieces},
                 .groups = divide_up(lines * pieces, kRowGroup),
                 .flops = 20 * static_cast<double>(scan.elements.bytes)});
  };
  if (pieces == 1) return launch(kWhole, scan.result, {});
  const Extent totals = site.scratch(lines * pieces * size_of(site.dtype(0)));
  const Extent seeds = site.scratch(totals.bytes);
  launch(kTotals, totals, {});
  scan_lines(site, {totals, seeds, {scan.shape[0], pieces, scan.shape[2]}, true, false});
  launch(kSeeded, scan.result, seeds);
}

}  // namespace

void plan_scan(const Site& site) {
  scan_lines(site, {site.operand(0), site.result(), site.shape(0), site.attributes().get<bool>("exclusive"),
                    site.attributes().get<bool>("reverse")});
}

void plan_rank_rows(const Site& site) {
  sort_rows(site,
            {site.dtype(0) == DType::kFloat32 ? Sort::Order::kLargestFloats : Sort::Order::kLargestIntegers,
             site.operand(0), site.shape(0)[0], site.shape(0)[1], site.result_shape()[1],
             site.scratch(site.result().bytes), site.result()});
}

}  // namespace wootz::vulkan
