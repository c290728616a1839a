#pragma once

#include "tensorflow/binding/abi.h"

namespace wootz::tensorflow {

// The numbers are part of wootz_private_plugin_state.
enum class PluginState { kNotLoaded = 0, kOn = 1, kSteppedAside = 2 };

PluginState plugin_state();

// Answers TensorFlow's TF_InitGraph. `registration` comes filled in harmlessly, and stays so unless the
// plugin turns on, which only the first call can do.
void start_plugin(TP_OptimizerRegistrationParams& registration);

// TensorFlow's setting for intra-op threads, which its C API does not show. 0 means that there is none.
void note_intra_op_threads(int count);

}  // namespace wootz::tensorflow
