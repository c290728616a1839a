#pragma once

// What the Python hooks know about the calls under way, and TensorFlow's C API does not show.
namespace wootz::tensorflow::caller {

// Whether this thread is inside `tf.device("/CPU:0")`.
void pin_thread(bool pinned);

// A call of a function that must stay on the CPU begins (1) or ends (-1). TensorFlow's pool runs it, and
// a kernel there cannot tell whose call it serves: so meanwhile all calls stay on the CPU, but for a train
// step that runs on its own thread.
void count_pinned_call(int change);

// Whether this thread is calling Keras's train step, on a machine with a GPU.
void note_train_step(bool inside);

// TensorFlow's setting for op determinism. Until there is one, TF_DETERMINISTIC_OPS stands for it, which a
// script may set after its imports.
void note_determinism(bool enabled);
void follow_determinism_variable();

bool wants_cpu();
bool is_train_step();

}  // namespace wootz::tensorflow::caller
