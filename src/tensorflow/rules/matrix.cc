// Bands and diagonals of matrices.

#include "ir/ops/diagonals.h"
#include "ir/ops/layout.h"
#include "ir/ops/slicing.h"
#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {
namespace {

bool is_just(Term setting, int64_t value) {
  return constant_of(setting, "diagonal").indices() == Dims{value};
}

void require_main_diagonal(Term offset) { decline_unless(is_just(offset, 0), "it is not the main diagonal"); }

Term band(const Site& site) {
  return call(ir::kBand, {site[0], with_rank(site[1], 0), with_rank(site[2], 0)});
}

Term diagonal_matrix(const Site& site) {
  require_main_diagonal(site[1]);
  decline_unless(is_just(site[2], -1) && is_just(site[3], -1), "it is given a shape");
  const Term sizes = shape_of(with_rank(site[0], 1, kAnyRank));
  const Term length = call(ir::kSlice, {sizes, shape_of(sizes) - 1, sizes.indices({1})});
  const Term shape = call(ir::kConcat, {sizes, length, sizes.index(0)});
  return call(ir::kWithDiagonal, {call(ir::kBroadcastTo, {with_rank(site[4], 0), shape}), site[0]});
}

Term diagonal(const Site& site) {
  require_main_diagonal(site[1]);
  return call(ir::kDiagonal, site[0]);
}

Term with_diagonal(const Site& site) {
  require_main_diagonal(site[2]);
  return call(ir::kWithDiagonal, {site[0], site[1]});
}

}  // namespace

Rules matrix_rules() {
  return {
      {"MatrixBandPart", "T Tindex Tindex", by<band>},
      {"MatrixDiagV3", "T int32 int32 int32 T", by<diagonal_matrix>},
      {"MatrixDiagPartV3", "T int32 T", by<diagonal>},
      {"MatrixSetDiagV3", "T T int32", by<with_diagonal>},
  };
}

}  // namespace wootz::tensorflow::rules
