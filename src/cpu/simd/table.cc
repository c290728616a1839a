#include "cpu/simd/vectors.h"

namespace wootz::cpu::WOOTZ_ISA {

// Highway would fall back on plain loops without a word, and the tiles need vectors of a known size.
static_assert(HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 && !HWY_HAVE_SCALABLE,
              "the compiler's flags do not give " WOOTZ_ISA_NAME);

Routines routines() {
  Routines table{.name = WOOTZ_ISA_NAME, .lanes = kLanes, .run_chain = run_chain, .find_map = find_map};
  add_product_routines(table);
  add_double_routines(table);
  add_movement_routines(table);
  add_reduction_routines(table);
  add_softmax_routines(table);
  add_random_routines(table);
  add_cell_routines(table);
  add_convolution_routines(table);
  add_attention_routines(table);
  add_pooling_routines(table);
  add_resampling_routines(table);
  add_sliding_routines(table);
  add_winograd_routines(table);
  return table;
}

}  // namespace wootz::cpu::WOOTZ_ISA
