#pragma once

#include "wootz/wootz.h"

// What the Python extension calls besides the C API. None of it is public.
extern "C" {

// The model of a traced function, as tensorflow/traced_model.h describes it.
WOOTZ_CHECKED wootz_status wootz_private_import(const char* graph_def, size_t size,
                                                wootz_tensor* const* weights, size_t weight_count,
                                                wootz_device device, wootz_model** model);

// Tells `note` of each layer, as nn/layer_times.h does. `seconds` is negative where there are none.
using wootz_private_layer_note = void (*)(void* context, const char* name, double seconds,
                                          const char* fused_into);
WOOTZ_CHECKED wootz_status wootz_private_layers(wootz_model* model, bool is_timed,
                                                wootz_tensor* const* inputs, size_t input_count,
                                                wootz_private_layer_note note, void* context);

// Tells of a layer that is in float32.
using wootz_private_kept_note = void (*)(void* context, const char* layer, const char* reason);

// A copy in half precision, as nn/halving.h makes it. `samples` has each batch's inputs in turn.
WOOTZ_CHECKED wootz_status wootz_private_halve(const wootz_model* model, wootz_tensor* const* samples,
                                               size_t batch_count, wootz_private_kept_note note,
                                               void* context, double* drift, wootz_model** copy);

// A copy with every layer in float32.
WOOTZ_CHECKED wootz_status wootz_private_widen(const wootz_model* model, wootz_model** copy);

WOOTZ_CHECKED wootz_status wootz_private_precision(const wootz_model* model, wootz_private_kept_note note,
                                                   void* context, bool* has_halves);

}  // extern "C"
