// wootz._native: wootz.hpp as it is. The defaults, the conversions and the documentation are in Python.

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include "arrays.h"
#include "enums.h"
#include "private_calls.h"
#include "wootz/wootz.hpp"

namespace wootz::python {
namespace {

using namespace nb::literals;

using Pair = std::array<int64_t, 2>;
using MaybeValue = std::optional<Value>;
using MaybeTensor = std::optional<Tensor>;

// Whether the user has interrupted a custom op during this thread's call into the library.
thread_local bool interrupted = false;

// A call may outlive a custom op's failure, as when it tries sizes. Python must get the interrupt all the
// same.
struct InterruptRelay {
  ~InterruptRelay() {
    if (std::uncaught_exceptions() == 0 && std::exchange(interrupted, false)) PyErr_SetInterrupt();
  }
};

// No call into the library holds the GIL: it may wait for a thread that is in a custom op written in Python.
constexpr nb::call_guard<InterruptRelay, nb::gil_scoped_release> kRuns;

// A graph serves one thread at a time, and Python's users expect no crash from forgetting that.
class GraphLock {
  static std::recursive_mutex& mutex() {
    static auto* const one = new std::recursive_mutex;  // Daemon threads outlive static destructors.
    return *one;
  }

  nb::gil_scoped_release released_;
  std::lock_guard<std::recursive_mutex> lock_{mutex()};
};
constexpr nb::call_guard<InterruptRelay, GraphLock> kBuilds;

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::object exception_for(const Error& error) {
  if (std::exchange(interrupted, false)) return nb::handle(PyExc_KeyboardInterrupt)();
  // A path in the message need not be UTF-8.
  const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
  switch (error.status()) {
    case WOOTZ_INVALID_ARGUMENT:
    case WOOTZ_BAD_FILE: return nb::handle(PyExc_ValueError)(message);
    case WOOTZ_OUT_OF_MEMORY: return nb::handle(PyExc_MemoryError)(message);
    case WOOTZ_SINGULAR: return nb::module_::import_("numpy.linalg").attr("LinAlgError")(message);
    case WOOTZ_IO_ERROR: return nb::handle(PyExc_OSError)(error.error_number(), message);
    default: return nb::handle(PyExc_RuntimeError)(message);
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = exception_for(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

void add_graphs(nb::module_& m) {
  nb::class_<Value>(m, "Value")
      .def("dtype", &Value::dtype)
      .def("shape", &Value::shape)
      .def("constant", &Value::constant, kBuilds);
  nb::class_<Graph>(m, "Graph")
      .def(nb::init<uint64_t>(), "seed"_a)
      .def("input", &Graph::input, "name"_a, "shape"_a, "dtype"_a, kBuilds)
      .def("weight", &Graph::weight, "name"_a, "initial"_a, kBuilds)
      .def("constant", &Graph::constant, kBuilds);
}

void add_ops(nb::module_& m) {
  m.def("scalar", scalar, kBuilds);
  m.def("unary", unary, kBuilds);
  m.def(
      "binary", [](wootz_binary_op op, const Value& a, const Value& b) { return binary(op, a, b); }, kBuilds);
  m.def("activate", activate, kBuilds);
  m.def(
      "where", [](const Value& condition, const Value& a, const Value& b) { return where(condition, a, b); },
      kBuilds);
  m.def("cast", cast, kBuilds);
  m.def(
      "einsum",
      [](const std::string& equation, const Value& a, const MaybeValue& b) {
        return einsum(equation, a, b.value_or(Value()));
      },
      "equation"_a, "a"_a, "b"_a.none(), kBuilds);
  m.def("reduce", reduce, kBuilds);
  m.def("argmax", argmax, "x"_a, "axis"_a, kBuilds);
  m.def("cumsum", cumsum, "x"_a, "axis"_a, kBuilds);
  m.def("reshape", reshape, kBuilds);
  m.def("transpose", transpose, kBuilds);
  m.def("broadcast", broadcast, kBuilds);
  m.def("concat", concat, "parts"_a, "axis"_a, kBuilds);
  m.def("slice", slice, "x"_a, "axis"_a, "start"_a, "stop"_a, "step"_a, kBuilds);
  m.def("pad", pad, "x"_a, "before"_a, "after"_a, "fill"_a, kBuilds);
  m.def("gather", gather, "x"_a, "ids"_a, "axis"_a, kBuilds);
  m.def("one_hot", one_hot, "ids"_a, "classes"_a, kBuilds);
  m.def("resize", resize, "images"_a, "height"_a, "width"_a, "interpolation"_a, kBuilds);
  m.def("random", random, kBuilds);
  m.def("gradients", gradients, kBuilds);
}

Size to_size(const Pair& pair) { return {pair[0], pair[1]}; }

Value conv_layer(const Value& x, int64_t filters, Pair size, wootz_activation activation, Pair strides,
                 wootz_padding padding, Pair dilations, int64_t groups, bool bias, bool transposed,
                 const std::string& name) {
  return conv(x, filters, to_size(size), activation,
              {to_size(strides), padding, to_size(dilations), groups, bias, transposed}, name);
}

Value pool_layer(wootz_reduction reduction, const Value& x, Pair size, Pair strides, wootz_padding padding) {
  return pool(reduction, x, to_size(size), to_size(strides), padding);
}

Value attention_layer(const Value& x, int64_t heads, int64_t head_size, bool causal, double dropout,
                      const MaybeValue& context, const MaybeValue& mask, const std::string& name) {
  return attention(x, heads, head_size, {causal, dropout, context.value_or(Value()), mask.value_or(Value())},
                   name);
}

std::tuple<Value, Value, MaybeValue> recurrent_layer(const wootz_recurrent_options& how, const Value& x,
                                                     const MaybeValue& mask, const MaybeValue& h,
                                                     const MaybeValue& c, const std::string& name) {
  const RecurrentOptions options{how.sequences,          how.direction,       how.dropout,
                                 how.recurrent_dropout,  how.activation,      how.gate_activation,
                                 mask.value_or(Value()), h.value_or(Value()), c.value_or(Value())};
  const Recurrence last = recurrent(how.cell, x, how.units, options, name);
  return {last.y, last.h, last.c.get() != nullptr ? MaybeValue(last.c) : std::nullopt};
}

void add_layers(nb::module_& m) {
  nb::class_<wootz_recurrent_options>(m, "RecurrentOptions")
      .def(nb::init<wootz_cell, int64_t, wootz_direction, wootz_activation, wootz_activation, double, double,
                    bool>(),
           "cell"_a, "units"_a, "direction"_a, "activation"_a, "gate_activation"_a, "dropout"_a,
           "recurrent_dropout"_a, "sequences"_a);
  m.def("dense", dense, "x"_a, "units"_a, "activation"_a, "name"_a, "bias"_a, kBuilds);
  m.def("embedding", embedding, "ids"_a, "vocabulary"_a, "size"_a, "name"_a, kBuilds);
  m.def("dropout", dropout, "x"_a, "rate"_a, kBuilds);
  m.def("batch_norm", batch_norm, "x"_a, "name"_a, "momentum"_a, "epsilon"_a, kBuilds);
  m.def("layer_norm", layer_norm, "x"_a, "name"_a, "epsilon"_a, kBuilds);
  m.def("group_norm", group_norm, "x"_a, "groups"_a, "name"_a, "epsilon"_a, kBuilds);
  m.def("conv", conv_layer, "x"_a, "filters"_a, "size"_a, "activation"_a, "strides"_a, "padding"_a,
        "dilations"_a, "groups"_a, "bias"_a, "transposed"_a, "name"_a, kBuilds);
  m.def("pool", pool_layer, kBuilds);
  m.def("attention", attention_layer, "x"_a, "heads"_a, "head_size"_a, "causal"_a, "dropout"_a,
        "context"_a.none(), "mask"_a.none(), "name"_a, kBuilds);
  m.def("recurrent", recurrent_layer, "options"_a, "x"_a, "mask"_a.none(), "h"_a.none(), "c"_a.none(),
        "name"_a, kBuilds);
  m.def("loss", loss, kBuilds);
}

void add_models(nb::module_& m) {
  nb::class_<Optimizer>(m, "Optimizer")
      .def_static("defaults", wootz_optimizer_defaults, "method"_a, "learning_rate"_a)
      .def_rw("momentum", &Optimizer::momentum)
      .def_rw("rho", &Optimizer::rho)
      .def_rw("epsilon", &Optimizer::epsilon)
      .def_rw("weight_decay", &Optimizer::weight_decay)
      .def_rw("nesterov", &Optimizer::nesterov)
      .def_rw("clip_value", &Optimizer::clip_value)
      .def_rw("clip_norm", &Optimizer::clip_norm)
      .def_rw("schedule", &Optimizer::schedule)
      .def_rw("warmup_steps", &Optimizer::warmup_steps)
      .def_rw("decay_steps", &Optimizer::decay_steps)
      .def_rw("decay_factor", &Optimizer::decay_factor);

  nb::class_<Future>(m, "Future").def("is_ready", &Future::is_ready, kRuns).def("wait", &Future::wait, kRuns);

  nb::class_<Info>(m, "Info")
      .def_ro("name", &Info::name)
      .def_ro("dtype", &Info::dtype)
      .def_ro("shape", &Info::shape)
      .def_ro("frozen", &Info::frozen);

  nb::class_<Model>(m, "Model")
      .def(nb::init<const Values&, const Values&, wootz_device, const std::vector<std::string>&>(),
           "inputs"_a, "outputs"_a, "device"_a, "output_names"_a, kBuilds)
      .def_static("load",
                  [](const nb::bytes& path, wootz_device device) {
                    const std::string file = to_string(path);
                    const InterruptRelay relay;
                    const nb::gil_scoped_release released;
                    return Model::load(file, device);
                  })
      .def("save",
           [](const Model& model, const nb::bytes& path, bool optimizer) {
             const std::string file = to_string(path);
             const InterruptRelay relay;
             const nb::gil_scoped_release released;
             model.save(file, optimizer);
           })
      .def_static("import_traced", import_traced, "graph_def"_a, "weights"_a, "device"_a)
      .def("layers", list_layers, "inputs"_a.none(), kRuns)
      .def("predict", &Model::predict, kRuns)
      .def("predict_async", &Model::predict_async, kRuns)
      .def("call", &Model::call, "inputs"_a, "name"_a, kBuilds)
      .def("device", &Model::device, kRuns)
      .def("compile", &Model::compile, kBuilds)
      .def("train", &Model::train, kRuns)
      .def("evaluate", &Model::evaluate, kRuns)
      .def("set_learning_rate", &Model::set_learning_rate, "learning_rate"_a, kRuns)
      .def("steps", &Model::steps, kRuns)
      .def("infos", &Model::list, kRuns)
      .def("weight", &Model::weight, "name"_a, kRuns)
      .def("set_weight", &Model::set_weight, "name"_a, "value"_a, kRuns)
      .def("freeze", &Model::freeze, "name"_a, "frozen"_a, kRuns)
      .def("metadata", &Model::metadata, "key"_a, kRuns)
      .def("set_metadata", &Model::set_metadata, "key"_a, "text"_a.none(), kRuns);
  m.def("gpu_name", gpu_name, kRuns);
  m.def("halve", halve, kRuns);
  m.def("widen", widen, kRuns);
  m.def("float32_layers", float32_layers, kRuns);
}

// One of the structs of tensors, from a list of its members.
template <typename Struct, size_t... Index>
Struct unpack(const std::vector<MaybeTensor>& members, std::index_sequence<Index...> /*indices*/) {
  return {members.at(Index).value_or(Tensor())...};
}

void add_direct_calls(nb::module_& m) {
  using Members = const std::vector<MaybeTensor>&;
  static constexpr auto kOperands = [](Members all) {
    return unpack<RecurrentOperands>(all, std::make_index_sequence<6>());
  };
  static constexpr auto kResults = [](Members all) {
    return unpack<RecurrentResults>(all, std::make_index_sequence<3>());
  };
  m.def(
      "recurrent_forward",
      [](const wootz_recurrent_options& options, Members operands, Members results, const MaybeTensor& mask,
         wootz_device device) {
        recurrent_forward(options, kOperands(operands), kResults(results), mask.value_or(Tensor()), device);
      },
      "options"_a, "operands"_a, "results"_a, "mask"_a.none(), "device"_a, kRuns);
  m.def(
      "recurrent_backward",
      [](const wootz_recurrent_options& options, Members operands, Members result_gradients,
         Members gradients, const MaybeTensor& mask, wootz_device device) {
        recurrent_backward(options, kOperands(operands), kResults(result_gradients), kOperands(gradients),
                           mask.value_or(Tensor()), device);
      },
      "options"_a, "operands"_a, "result_gradients"_a, "gradients"_a, "mask"_a.none(), "device"_a, kRuns);

  m.def("matmul", linalg::matmul, kRuns);
  m.def("solve", linalg::solve, kRuns);
  m.def("lstsq", linalg::lstsq, kRuns);
  m.def("cholesky", linalg::cholesky, kRuns);
}

// Calls a custom op's function, from any thread. What that raises comes out as the text of a failure.
template <typename Result, typename... Arguments>
Result call_back(nb::handle function, const Arguments&... arguments) {
  const nb::gil_scoped_acquire gil;
  if (!gil) throw Error(WOOTZ_UNSUPPORTED, "Python is shutting down");
  try {
    return nb::cast<Result>(function(Arguments(arguments)...));
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) interrupted = true;
    const nb::object lines = nb::module_::import_("traceback").attr("format_exception")(error.value());
    const nb::str text(nb::str("").attr("join")(lines).attr("rstrip")());
    throw Error(error.matches(PyExc_MemoryError) ? WOOTZ_OUT_OF_MEMORY : WOOTZ_INVALID_ARGUMENT,
                text.c_str());
  }
}

void register_python_op(const std::string& name, const std::vector<wootz_dtype>& input_dtypes,
                        const std::vector<wootz_dtype>& output_dtypes, nb::handle shapes, nb::handle compute,
                        nb::handle gradient, const nb::bytes& spirv) {
  CustomOp op{name, input_dtypes, output_dtypes};
  op.shapes = [shapes](const std::vector<Dims>& inputs) {
    return call_back<std::vector<Dims>>(shapes, inputs);
  };
  op.compute = [compute](const Tensors& inputs, const Tensors& outputs) {
    call_back<std::nullptr_t>(compute, inputs, outputs);
  };
  if (!gradient.is_none()) {
    op.gradient = [gradient](const Values& inputs, const Values& outputs, const Values& output_gradients) {
      Values result;
      for (const MaybeValue& each :
           call_back<std::vector<MaybeValue>>(gradient, inputs, outputs, output_gradients)) {
        result.push_back(each.value_or(Value()));
      }
      return result;
    };
  }
  op.spirv.resize(spirv.size() / sizeof(uint32_t));
  if (!op.spirv.empty()) std::memcpy(op.spirv.data(), spirv.data(), op.spirv.size() * sizeof(uint32_t));
  {
    const nb::gil_scoped_release released;
    register_op(std::move(op));
  }
  for (const nb::handle function : {shapes, compute, gradient}) function.inc_ref();  // For good.
}

}  // namespace
}  // namespace wootz::python

NB_MODULE(_native, m) {
  using namespace wootz::python;
  nb::set_leak_warnings(false);  // A custom op's functions live for good, with all that they refer to.
  nb::register_exception_translator(translate);
  m.attr("ANY") = static_cast<int>(WOOTZ_ANY);
  m.attr("KEEP") = static_cast<int>(WOOTZ_KEEP);
  m.attr("MAX_RANK") = static_cast<int>(WOOTZ_MAX_RANK);
  add_enums(m);
  add_graphs(m);
  add_ops(m);
  add_layers(m);
  add_models(m);
  add_direct_calls(m);
  m.def("register_op", register_python_op, "name"_a, "input_dtypes"_a, "output_dtypes"_a, "shapes"_a,
        "compute"_a, "gradient"_a.none(), "spirv"_a);
  m.def("custom", wootz::custom, kBuilds);
}
