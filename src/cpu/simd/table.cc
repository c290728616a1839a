#include "cpu/simd/vectors.h"

namespace wootz::cpu::WOOTZ_ISA {

void add_attention_routines(Routines& routines);
void add_double_routines(Routines& routines);
void add_pooling_routines(Routines& routines);
void add_resampling_routines(Routines& routines);
void add_sliding_routines(Routines& routines);
void add_winograd_routines(Routines& routines);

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
