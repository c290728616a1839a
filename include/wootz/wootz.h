/* Wootz: build, train, save and run models, on the CPU or the GPU. C99; wootz.hpp is the same in C++.
 *
 * Errors.  A function that can fail returns a status, and wootz_error_message() then says why. It has changed
 *          nothing, and has set the handles that it was to give to NULL. Nothing aborts.
 * Handles. What a function gives through a `**` is the caller's to free, but for values, which belong to
 *          their graph. Handles may be freed in any order, and freeing NULL does nothing. An array for
 *          outputs must not be that of the inputs.
 * Threads. One thread at a time may use a graph and its values. All else may be used from many at once.
 * Layout.  Tensors are dense and row-major. Sequences are [batch, steps, features], and images are
 *          [batch, height, width, channels]. Weights are laid out as in Keras. Text is UTF-8.
 * Options. Get a struct of options from its function, which fills in the defaults, and change what you need.
 */
#ifndef WOOTZ_WOOTZ_H
#define WOOTZ_WOOTZ_H

/* NOLINTBEGIN(modernize-deprecated-headers,modernize-use-using): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WOOTZ_API __attribute__((visibility("default")))
#define WOOTZ_CHECKED WOOTZ_API __attribute__((warn_unused_result))

#ifdef __cplusplus
/* Any int is then a value of the type, as in C, and a wrong one can be refused. */
#define WOOTZ_ENUM(name) enum name : int
extern "C" {
#else
#define WOOTZ_ENUM(name) enum name
#endif

/* ---- Errors and devices */

typedef WOOTZ_ENUM(wootz_status){
    WOOTZ_OK,
    WOOTZ_INVALID_ARGUMENT,
    WOOTZ_OUT_OF_MEMORY,
    WOOTZ_UNSUPPORTED, /* Valid, but not something that Wootz, or this machine, can do. */
    WOOTZ_SINGULAR,    /* A matrix is singular, or not positive definite. */
    WOOTZ_BAD_FILE,    /* A file is damaged, of another kind, or from a later version. */
    WOOTZ_IO_ERROR,    /* errno has the system's reason. */
    WOOTZ_INTERNAL_ERROR} wootz_status;

/* Of this thread's latest failure; valid until its next. */
WOOTZ_API const char* wootz_error_message(void);

WOOTZ_API const char* wootz_version(void);

/* WOOTZ_AUTO follows the environment's WOOTZ_DEVICE, and without one takes the device that it times faster.
 * WOOTZ_GPU is an error where there is none. */
typedef WOOTZ_ENUM(wootz_device){WOOTZ_AUTO, WOOTZ_CPU, WOOTZ_GPU} wootz_device;

/* The device that WOOTZ_GPU stands for, or NULL. It may be a software driver. */
WOOTZ_API const char* wootz_gpu_name(void);

/* ---- Tensors */

/* WOOTZ_FLOAT64 is for linear algebra only. A bool is one byte, 0 or 1. */
typedef WOOTZ_ENUM(wootz_dtype){WOOTZ_FLOAT32, WOOTZ_INT32, WOOTZ_INT64, WOOTZ_BOOL,
                                WOOTZ_FLOAT64} wootz_dtype;

enum {
  WOOTZ_MAX_RANK = 8,
  WOOTZ_ANY = -1, /* A size that is not fixed, such as the batch's. */
  WOOTZ_KEEP = -2 /* For wootz_reshape: the size that the same axis has now. */
};

/* A shape, or a list of axes. A negative axis counts from the last. */
typedef struct wootz_dims {
  int count;
  int64_t at[WOOTZ_MAX_RANK];
} wootz_dims;

/* In C, WOOTZ_DIMS(32, 10) is a wootz_dims of two. */
#define WOOTZ_DIMS(...) ((wootz_dims){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct wootz_tensor wootz_tensor;

/* With a copy of `data`, or with zeros if that is NULL. */
WOOTZ_CHECKED wootz_status wootz_tensor_create(wootz_dtype dtype, wootz_dims shape, const void* data,
                                               wootz_tensor** tensor);

/* On the caller's own memory. Unless `release` is NULL, it gets `owner`, on any thread, once neither the
 * handle nor a run needs the memory any more. It is not called if this fails. */
WOOTZ_CHECKED wootz_status wootz_tensor_wrap(wootz_dtype dtype, wootz_dims shape, void* data,
                                             void (*release)(void* owner), void* owner,
                                             wootz_tensor** tensor);

WOOTZ_API void wootz_tensor_free(wootz_tensor* tensor);

/* Of NULL, these give float32, [0], 0 and NULL. The elements are the caller's to change between calls. */
WOOTZ_API wootz_dtype wootz_tensor_dtype(const wootz_tensor* tensor);
WOOTZ_API wootz_dims wootz_tensor_shape(const wootz_tensor* tensor);
WOOTZ_API int64_t wootz_tensor_count(const wootz_tensor* tensor);
WOOTZ_API void* wootz_tensor_data(const wootz_tensor* tensor);

/* ---- Graphs
 *
 * A graph records arithmetic on values, and checks types and shapes as it goes. A model runs it. */

typedef struct wootz_graph wootz_graph;
typedef struct wootz_value wootz_value;

/* The seed decides the first weights, and all random draws. */
WOOTZ_CHECKED wootz_status wootz_graph_create(uint64_t seed, wootz_graph** graph);
WOOTZ_API void wootz_graph_free(wootz_graph* graph);

WOOTZ_CHECKED wootz_status wootz_input(wootz_graph* graph, const char* name, wootz_dtype dtype,
                                       wootz_dims shape, wootz_value** input);

/* These two copy the tensor. A weight is float32, and is trained. */
WOOTZ_CHECKED wootz_status wootz_weight(wootz_graph* graph, const char* name, const wootz_tensor* initial,
                                        wootz_value** weight);
WOOTZ_CHECKED wootz_status wootz_constant(wootz_graph* graph, const wootz_tensor* tensor,
                                          wootz_value** constant);

/* A constant of rank 0, of the graph and the type of `like`. */
WOOTZ_CHECKED wootz_status wootz_scalar(wootz_value* like, double number, wootz_value** scalar);

/* Of NULL, these give float32 and [0]. */
WOOTZ_API wootz_dtype wootz_value_dtype(const wootz_value* value);
WOOTZ_API wootz_dims wootz_value_shape(const wootz_value* value);

/* ---- Ops. Operands have one type, and broadcast as in numpy. */

typedef WOOTZ_ENUM(wootz_unary_op){WOOTZ_NEGATE,      WOOTZ_ABS,          WOOTZ_SIGN,  WOOTZ_SQRT,
                                   WOOTZ_EXP,         WOOTZ_EXPM1,        WOOTZ_LOG,   WOOTZ_LOG1P,
                                   WOOTZ_ERF,         WOOTZ_SIN,          WOOTZ_COS,   WOOTZ_ATAN,
                                   WOOTZ_FLOOR,       WOOTZ_CEIL,         WOOTZ_ROUND, WOOTZ_NOT,
                                   WOOTZ_SOFTMAX, /* This and the next are along the last axis. */
                                   WOOTZ_LOG_SOFTMAX, WOOTZ_STOP_GRADIENT} wootz_unary_op;

typedef WOOTZ_ENUM(wootz_binary_op){
    WOOTZ_ADD,           WOOTZ_SUBTRACT, WOOTZ_MULTIPLY,  WOOTZ_DIVIDE, WOOTZ_POWER,      WOOTZ_MAXIMUM,
    WOOTZ_MINIMUM,       WOOTZ_EQUAL,    WOOTZ_NOT_EQUAL, WOOTZ_LESS,   WOOTZ_LESS_EQUAL, WOOTZ_GREATER,
    WOOTZ_GREATER_EQUAL, WOOTZ_AND,      WOOTZ_OR,        WOOTZ_MATMUL /* Of the last two axes. */
} wootz_binary_op;

/* As Keras defines them with no arguments. */
typedef WOOTZ_ENUM(wootz_activation){WOOTZ_LINEAR, WOOTZ_TANH,       WOOTZ_SIGMOID,      WOOTZ_RELU,
                                     WOOTZ_RELU6,  WOOTZ_LEAKY_RELU, WOOTZ_HARD_SIGMOID, WOOTZ_ELU,
                                     WOOTZ_SELU,   WOOTZ_SOFTSIGN,   WOOTZ_SOFTPLUS,     WOOTZ_SILU,
                                     WOOTZ_GELU,   WOOTZ_MISH} wootz_activation;

typedef WOOTZ_ENUM(wootz_reduction){WOOTZ_SUM, WOOTZ_MEAN, WOOTZ_MAX, WOOTZ_MIN} wootz_reduction;
typedef WOOTZ_ENUM(wootz_interpolation){WOOTZ_NEAREST, WOOTZ_BILINEAR} wootz_interpolation;

/* WOOTZ_UNIFORM is in [0, 1), and WOOTZ_NORMAL has mean 0 and variance 1. */
typedef WOOTZ_ENUM(wootz_distribution){WOOTZ_UNIFORM, WOOTZ_NORMAL} wootz_distribution;

WOOTZ_CHECKED wootz_status wootz_unary(wootz_unary_op op, wootz_value* x, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_binary(wootz_binary_op op, wootz_value* a, wootz_value* b, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_activate(wootz_activation activation, wootz_value* x, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_where(wootz_value* condition, wootz_value* a, wootz_value* b,
                                       wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_cast(wootz_value* x, wootz_dtype dtype, wootz_value** y);

/* Such as "bij,bjk->bik". `b` is NULL if the equation has one term. */
WOOTZ_CHECKED wootz_status wootz_einsum(const char* equation, wootz_value* a, wootz_value* b,
                                        wootz_value** y);

/* With no axes, over all. */
WOOTZ_CHECKED wootz_status wootz_reduce(wootz_reduction reduction, wootz_value* x, wootz_dims axes,
                                        bool keep_axes, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_argmax(wootz_value* x, int axis, wootz_value** y); /* int64. */
WOOTZ_CHECKED wootz_status wootz_cumsum(wootz_value* x, int axis, wootz_value** y);

/* One size may be WOOTZ_ANY, and takes what is left. */
WOOTZ_CHECKED wootz_status wootz_reshape(wootz_value* x, wootz_dims shape, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_transpose(wootz_value* x, wootz_dims order, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_broadcast(wootz_value* x, wootz_dims shape, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_concat(wootz_value* const* parts, size_t count, int axis, wootz_value** y);

/* Python's start:stop:step on one axis. INT64_MAX and INT64_MIN are past either end. */
WOOTZ_CHECKED wootz_status wootz_slice(wootz_value* x, int axis, int64_t start, int64_t stop, int64_t step,
                                       wootz_value** y);

/* `before` and `after` have an entry for each axis. */
WOOTZ_CHECKED wootz_status wootz_pad(wootz_value* x, wootz_dims before, wootz_dims after, double fill,
                                     wootz_value** y);

/* numpy's `take`. An id outside the axis fails the run. */
WOOTZ_CHECKED wootz_status wootz_gather(wootz_value* x, wootz_value* ids, int axis, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_one_hot(wootz_value* ids, int64_t classes, wootz_value** y);

/* Pixels line up by their centres. */
WOOTZ_CHECKED wootz_status wootz_resize(wootz_value* images, int64_t height, int64_t width,
                                        wootz_interpolation interpolation, wootz_value** y);

/* Floats of the shape of `like`, new in each run. */
WOOTZ_CHECKED wootz_status wootz_random(wootz_distribution distribution, wootz_value* like, wootz_value** y);

/* The derivatives of the sum of `y` by each of `xs`; zeros for one that `y` does not depend on. */
WOOTZ_CHECKED wootz_status wootz_gradients(wootz_value* y, wootz_value* const* xs, size_t count,
                                           wootz_value** gradients);

/* ---- Layers
 *
 * Each makes its own weights, named as "NAME/kernel". A name serves once in a graph; NULL gets one such as
 * "dense_2". Dropout and batch norm know whether the model trains or predicts. */

WOOTZ_CHECKED wootz_status wootz_dense(const char* name, wootz_value* x, int64_t units,
                                       wootz_activation activation, bool bias, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_embedding(const char* name, wootz_value* ids, int64_t vocabulary,
                                           int64_t size, wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_dropout(wootz_value* x, double rate, wootz_value** y);

/* Over the last axis; Keras's momentum is 0.99, and its epsilon 1e-3. A frozen batch norm trains with its
 * moving averages, and keeps them. */
WOOTZ_CHECKED wootz_status wootz_batch_norm(const char* name, wootz_value* x, double momentum, double epsilon,
                                            wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_layer_norm(const char* name, wootz_value* x, double epsilon,
                                            wootz_value** y);
WOOTZ_CHECKED wootz_status wootz_group_norm(const char* name, wootz_value* x, int64_t groups, double epsilon,
                                            wootz_value** y);

typedef WOOTZ_ENUM(wootz_padding){
    WOOTZ_VALID,    /* None. */
    WOOTZ_SAME,     /* Keras's: enough for a result at each stride, with the odd one at the end. */
    WOOTZ_SYMMETRIC /* PyTorch's usual: half the window's reach, rounded down, at both ends. */
} wootz_padding;

/* Pairs are for the height and the width. A sequence takes the first of each. */
typedef struct wootz_conv_options {
  int64_t filters, size[2];
  int64_t strides[2], dilations[2]; /* 1. */
  int64_t groups;                   /* 1. As many as there are channels make it depthwise. */
  wootz_padding padding;            /* WOOTZ_VALID. */
  wootz_activation activation;      /* WOOTZ_LINEAR. */
  bool bias;                        /* true. */
  bool transposed;                  /* false. */
} wootz_conv_options;

WOOTZ_API wootz_conv_options wootz_conv_defaults(int64_t filters, int64_t size);
WOOTZ_CHECKED wootz_status wootz_conv(const char* name, wootz_value* x, const wootz_conv_options* options,
                                      wootz_value** y);

typedef struct wootz_pool_options {
  wootz_reduction reduction; /* WOOTZ_MAX, or WOOTZ_MEAN, which does not count the padding. */
  int64_t size[2];
  int64_t strides[2];    /* The size. */
  wootz_padding padding; /* WOOTZ_VALID. */
} wootz_pool_options;

WOOTZ_API wootz_pool_options wootz_pool_defaults(wootz_reduction reduction, int64_t size);
WOOTZ_CHECKED wootz_status wootz_pool(wootz_value* x, const wootz_pool_options* options, wootz_value** y);

typedef struct wootz_attention_options {
  int64_t heads, head_size;
  double dropout; /* 0. */
  bool causal;    /* false. */
} wootz_attention_options;

/* Multi-head attention of `x` to `context`, or to itself if that is NULL. `mask` is NULL, or is true where
 * attention is allowed: [batch, context's steps], or [batch, steps, context's steps]. */
WOOTZ_API wootz_attention_options wootz_attention_defaults(int64_t heads, int64_t head_size);
WOOTZ_CHECKED wootz_status wootz_attention(const char* name, wootz_value* x, wootz_value* context,
                                           wootz_value* mask, const wootz_attention_options* options,
                                           wootz_value** y);

/* An LSTM's gates are input, forget, candidate and output. A GRU's are update, reset and candidate, and its
 * reset gate applies after the recurrent product. */
typedef WOOTZ_ENUM(wootz_cell){WOOTZ_SIMPLE_RNN, WOOTZ_GRU, WOOTZ_LSTM} wootz_cell;

/* Whichever it is, step i of an output belongs to step i of x. WOOTZ_BIDIRECTIONAL has the forward units and
 * then the backward ones, in its output and its states. */
typedef WOOTZ_ENUM(wootz_direction){WOOTZ_FORWARD, WOOTZ_BACKWARD, WOOTZ_BIDIRECTIONAL} wootz_direction;

typedef struct wootz_recurrent_options {
  wootz_cell cell;
  int64_t units;
  wootz_direction direction;                    /* WOOTZ_FORWARD. */
  wootz_activation activation, gate_activation; /* WOOTZ_TANH and WOOTZ_SIGMOID. */
  double dropout, recurrent_dropout;            /* 0. */
  bool sequences;                               /* false: the output is the last step's, [batch, units]. */
} wootz_recurrent_options;

/* [batch, units] each. Only an LSTM has `c`. */
typedef struct wootz_states {
  wootz_value *h, *c;
} wootz_states;

/* `mask` is NULL or bool [batch, steps]: a false step keeps the states, and has zeros in a sequence of
 * outputs. `first`, or a member of it, is NULL for zeros. `last` may be NULL. */
WOOTZ_API wootz_recurrent_options wootz_recurrent_defaults(wootz_cell cell, int64_t units);
WOOTZ_CHECKED wootz_status wootz_recurrent(const char* name, wootz_value* x, wootz_value* mask,
                                           const wootz_states* first, const wootz_recurrent_options* options,
                                           wootz_value** y, wootz_states* last);

/* The cross-entropies take logits. WOOTZ_CROSS_ENTROPY gives a loss for each row along the last axis, and its
 * targets are ids or rows of probabilities. The others give one for each element, and their targets have the
 * very shape of the predictions. */
typedef WOOTZ_ENUM(wootz_loss_kind){WOOTZ_SQUARED_ERROR, WOOTZ_ABSOLUTE_ERROR, WOOTZ_HUBER,
                                    WOOTZ_CROSS_ENTROPY, WOOTZ_BINARY_CROSS_ENTROPY} wootz_loss_kind;

WOOTZ_CHECKED wootz_status wootz_loss(wootz_loss_kind kind, wootz_value* predictions, wootz_value* targets,
                                      wootz_value** losses);

/* ---- Optimizers, with Keras's formulas and defaults */

typedef WOOTZ_ENUM(wootz_method){WOOTZ_SGD, WOOTZ_ADAM, WOOTZ_ADAMW, WOOTZ_RMSPROP} wootz_method;

/* What multiplies the learning rate, where t is the steps since the warm-up over `decay_steps`. */
typedef WOOTZ_ENUM(wootz_schedule){
    WOOTZ_CONSTANT_RATE, WOOTZ_EXPONENTIAL_DECAY, /* decay_factor ^ t */
    WOOTZ_STAIRCASE_DECAY,                        /* decay_factor ^ floor(t) */
    WOOTZ_LINEAR_DECAY, /* A line from 1 to decay_factor, where it stays from t = 1 on. */
    WOOTZ_COSINE_DECAY  /* Likewise, by half a cosine. */
} wootz_schedule;

typedef struct wootz_optimizer {
  wootz_method method;
  double learning_rate;
  double momentum;     /* Adam's beta 1, 0.9. For the others, 0. */
  double rho;          /* How much of the mean square stays: Adam's beta 2, 0.999. For RMSprop, 0.9. */
  double epsilon;      /* 1e-7. */
  double weight_decay; /* Apart from the gradient, and times the rate. 0; for AdamW, 0.004. */
  bool nesterov;       /* For SGD. false. */
  double clip_value;   /* Unless 0, bounds each element of the gradients. */
  double clip_norm;    /* Unless 0, then bounds the norm of all the gradients together. */
  wootz_schedule schedule;
  int64_t warmup_steps; /* The rate rises in a line from 0 over so many. */
  int64_t decay_steps;
  double decay_factor;
} wootz_optimizer;

WOOTZ_API wootz_optimizer wootz_optimizer_defaults(wootz_method method, double learning_rate);

/* ---- Models
 *
 * A model needs its graph no longer. Models share the weights that they have in common: training one changes
 * the others. */

typedef struct wootz_model wootz_model;

/* `output_names` is NULL for "output", or "output_1", "output_2" and so on. */
WOOTZ_CHECKED wootz_status wootz_model_create(wootz_value* const* inputs, size_t input_count,
                                              wootz_value* const* outputs, size_t output_count,
                                              const char* const* output_names, wootz_device device,
                                              wootz_model** model);
WOOTZ_API void wootz_model_free(wootz_model* model);

/* Uses a model as a layer, to build on it or to apply it twice. Its weights are named "NAME/..." in the
 * graph, or keep their names if `name` is NULL. Those that are frozen now start frozen there. */
WOOTZ_CHECKED wootz_status wootz_call(const char* name, wootz_model* model, wootz_value* const* inputs,
                                      size_t input_count, wootz_value** outputs, size_t output_count);

WOOTZ_CHECKED wootz_status wootz_model_predict(wootz_model* model, wootz_tensor* const* inputs,
                                               size_t input_count, wootz_tensor** outputs,
                                               size_t output_count);

/* Says how to train: to lower the mean of `loss`, which is any float value that follows from the model's
 * weights and from `inputs`, targets included. The optimizer starts afresh. */
WOOTZ_CHECKED wootz_status wootz_model_compile(wootz_model* model, wootz_value* const* inputs,
                                               size_t input_count, wootz_value* loss,
                                               const wootz_optimizer* optimizer);

/* One step, on a tensor for each of the loss's inputs. Gives the loss before it, unless `loss` is NULL. */
WOOTZ_CHECKED wootz_status wootz_model_train(wootz_model* model, wootz_tensor* const* batch, size_t count,
                                             float* loss);

/* The loss, computed as in prediction. */
WOOTZ_CHECKED wootz_status wootz_model_evaluate(wootz_model* model, wootz_tensor* const* batch, size_t count,
                                                float* loss);

/* Replaces the optimizer's `learning_rate`, and keeps its state and its schedule. */
WOOTZ_CHECKED wootz_status wootz_model_set_learning_rate(wootz_model* model, double learning_rate);

/* The steps that the optimizer has taken. */
WOOTZ_API int64_t wootz_model_steps(const wootz_model* model);

/* Where the latest run took place; WOOTZ_AUTO before the first. */
WOOTZ_API wootz_device wootz_model_device(const wootz_model* model);

typedef WOOTZ_ENUM(wootz_role){WOOTZ_INPUTS, WOOTZ_OUTPUTS, WOOTZ_WEIGHTS, WOOTZ_LOSS_INPUTS} wootz_role;

typedef struct wootz_info {
  const char* name; /* Valid until the model is freed. */
  wootz_dtype dtype;
  wootz_dims shape;
  bool frozen;
} wootz_info;

WOOTZ_API size_t wootz_model_count(const wootz_model* model, wootz_role role);
WOOTZ_CHECKED wootz_status wootz_model_info(const wootz_model* model, wootz_role role, size_t index,
                                            wootz_info* info);

/* Both copy, and are current whatever the device. */
WOOTZ_CHECKED wootz_status wootz_model_get_weight(const wootz_model* model, const char* name,
                                                  wootz_tensor** value);
WOOTZ_CHECKED wootz_status wootz_model_set_weight(wootz_model* model, const char* name,
                                                  const wootz_tensor* value);

/* This model's training leaves frozen weights alone. `name` is a weight's, a layer's, or "" for all. */
WOOTZ_CHECKED wootz_status wootz_model_freeze(wootz_model* model, const char* name, bool frozen);

/* Text that is saved with the model, such as its labels. A NULL `text` removes the key. What is got is NULL
 * for a missing key, and is valid until this thread gets another. */
WOOTZ_CHECKED wootz_status wootz_model_set_metadata(wootz_model* model, const char* key, const char* text);
WOOTZ_CHECKED wootz_status wootz_model_get_metadata(const wootz_model* model, const char* key,
                                                    const char** text);

/* Writes an ONNX file if the path ends in .onnx, and else a .wootz file; or leaves what was at the path. With
 * `optimizer` a .wootz file also holds the loss and the optimizer's state, and the model that is loaded from
 * it trains on as this one would. Loading takes either kind of file, whatever its name. */
WOOTZ_CHECKED wootz_status wootz_model_save(const wootz_model* model, const char* path, bool optimizer);
WOOTZ_CHECKED wootz_status wootz_model_load(const char* path, wootz_device device, wootz_model** model);

/* ---- Asynchronous runs */

typedef struct wootz_future wootz_future;

/* Starts wootz_model_predict on a thread of its own. The inputs must not change until it has ended. */
WOOTZ_CHECKED wootz_status wootz_model_predict_async(wootz_model* model, wootz_tensor* const* inputs,
                                                     size_t input_count, wootz_future** future);
WOOTZ_API bool wootz_future_is_ready(const wootz_future* future);

/* Gives the run's outputs, once, or its failure. */
WOOTZ_CHECKED wootz_status wootz_future_wait(wootz_future* future, wootz_tensor** outputs,
                                             size_t output_count);

/* Waits for the run to end. */
WOOTZ_API void wootz_future_free(wootz_future* future);

/* ---- A recurrent layer on the caller's own buffers: one direction, and no dropout */

typedef struct wootz_recurrent_operands {
  wootz_tensor* x;                /* [batch, steps, inputs] */
  wootz_tensor* kernel;           /* [inputs, gates * units] */
  wootz_tensor* recurrent_kernel; /* [units, gates * units] */
  wootz_tensor* bias;             /* [gates * units]; a GRU's is [2, gates * units]. NULL is zeros. */
  wootz_tensor *h, *c;            /* The first states, [batch, units]. NULL is zeros. */
} wootz_recurrent_operands;

typedef struct wootz_recurrent_results {
  wootz_tensor *y, *h, *c;
} wootz_recurrent_results;

/* Fills those of `results` that are not NULL. `mask` is as for wootz_recurrent. */
WOOTZ_CHECKED wootz_status wootz_recurrent_forward(const wootz_recurrent_options* options,
                                                   wootz_device device,
                                                   const wootz_recurrent_operands* operands,
                                                   const wootz_tensor* mask,
                                                   const wootz_recurrent_results* results);

/* From the gradients by the results, of which NULL is zeros, fills those of `gradients` that are not NULL.
 * It needs no forward call before it. */
WOOTZ_CHECKED wootz_status wootz_recurrent_backward(const wootz_recurrent_options* options,
                                                    wootz_device device,
                                                    const wootz_recurrent_operands* operands,
                                                    const wootz_tensor* mask,
                                                    const wootz_recurrent_results* result_gradients,
                                                    const wootz_recurrent_operands* gradients);

/* ---- Linear algebra, on the CPU
 *
 * The matrices of a call are all float32 or all float64. It writes only the last, which may overlap the
 * others. */

/* Element (i, j) is data[i * row_stride + j * column_stride]. Strides count elements, and may be negative. */
typedef struct wootz_matrix {
  wootz_dtype dtype;
  void* data;
  int64_t rows, columns, row_stride, column_stride;
} wootz_matrix;

WOOTZ_API wootz_matrix wootz_row_major(wootz_dtype dtype, void* data, int64_t rows, int64_t columns);
WOOTZ_API wootz_matrix wootz_column_major(wootz_dtype dtype, void* data, int64_t rows, int64_t columns);

WOOTZ_CHECKED wootz_status wootz_linalg_matmul(wootz_matrix a, wootz_matrix b, wootz_matrix product);

/* The x for which a x = b. A matrix that is singular to working precision is WOOTZ_SINGULAR. */
WOOTZ_CHECKED wootz_status wootz_linalg_solve(wootz_matrix a, wootz_matrix b, wootz_matrix x);

/* The x that makes a x - b least; of several, the shortest. */
WOOTZ_CHECKED wootz_status wootz_linalg_lstsq(wootz_matrix a, wootz_matrix b, wootz_matrix x);

/* The lower triangular l for which l l' = a, which must be symmetric and positive definite. */
WOOTZ_CHECKED wootz_status wootz_linalg_cholesky(wootz_matrix a, wootz_matrix l);

/* ---- Custom ops */

/* Each function gets `user`, and may be called on any thread, on several at once, and more often than the op
 * is run. To fail, it returns wootz_fail(...). */
typedef struct wootz_custom_op {
  const char* name;
  size_t input_count, output_count;
  const wootz_dtype *input_dtypes, *output_dtypes; /* NULL if all are float32. */

  /* The shapes of the outputs. While a graph is built, it is tried on several sizes for WOOTZ_ANY. */
  wootz_status (*shapes)(void* user, const wootz_dims* inputs, wootz_dims* outputs);

  /* Fills the outputs, from the inputs alone. */
  wootz_status (*compute)(void* user, const wootz_tensor* const* inputs, wootz_tensor* const* outputs);

  /* Optional. Builds the gradient by each input from ops, or leaves NULL for zeros. */
  wootz_status (*gradient)(void* user, wootz_value* const* inputs, wootz_value* const* outputs,
                           wootz_value* const* output_gradients, wootz_value** input_gradients);

  /* Optional: `compute` as a shader, which docs/custom-ops.md describes. Without one, a step that has the op
   * runs on the CPU. */
  const uint32_t* spirv;
  size_t spirv_bytes;

  void* user;
} wootz_custom_op;

/* For the life of the process; it copies all but `user`. A file that has the op loads only after this. */
WOOTZ_CHECKED wootz_status wootz_register(const wootz_custom_op* op);

WOOTZ_CHECKED wootz_status wootz_custom(const char* name, wootz_value* const* inputs, size_t input_count,
                                        wootz_value** outputs, size_t output_count);

/* Sets this thread's message, and returns `status`. */
WOOTZ_API wootz_status wootz_fail(wootz_status status, const char* message);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-deprecated-headers,modernize-use-using) */

#endif
