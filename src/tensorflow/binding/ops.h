#pragma once

namespace wootz::tensorflow {

// Registers WootzCluster, WootzRecurrent and WootzRecurrentGrad, with kernels. TensorFlow aborts if this is
// done twice.
void register_ops();

}  // namespace wootz::tensorflow
