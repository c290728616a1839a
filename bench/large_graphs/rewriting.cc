// TensorFlow graphs for the plugin's optimizer. They are written by hand, since TensorFlow would take far
// longer to make them than the optimizer takes to cut them.

#include <algorithm>

#include "base/error.h"
#include "family.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/optimizer.h"

namespace wootz::bench {
namespace {

using namespace tensorflow;
using Endpoints = std::vector<Endpoint>;
using Attributes = decltype(NodeDef::attributes);

Attributes of_type(DType dtype, const char* name = "T") { return {{name, Attribute::of_type(dtype)}}; }

class Writer {
 public:
  Endpoint add(const char* op, Endpoints inputs, Attributes attributes = of_type(DType::kFloat32)) {
    graph.nodes.push_back({.name = text("model/node_", graph.nodes.size()),
                           .op = op,
                           .device = "/job:localhost/replica:0/task:0/device:CPU:0",
                           .inputs = std::move(inputs),
                           .attributes = std::move(attributes)});
    return {graph.nodes.back().name};
  }

  Endpoint argument(DType dtype = DType::kFloat32) { return argument(to_data_type(dtype)); }
  Endpoint argument(DataType type) {
    return add("_Arg", {}, {{"T", Attribute::of_type(type)}, {"index", Attribute::of_integer(arguments_++)}});
  }

  void result(const Endpoint& value) {
    add("_Retval", {value},
        {{"T", Attribute::of_type(DType::kFloat32)}, {"index", Attribute::of_integer(results_++)}});
  }

  Endpoint constant(DType dtype, double value) {
    return add("Const", {},
               {{"dtype", Attribute::of_type(dtype)},
                {"value", Attribute::of_tensor(Tensor::filled(dtype, {}, value))}});
  }

  // Enough for a cluster.
  Endpoint work(Endpoint x) {
    for (int i = 0; i < 4; ++i) x = add("Sin", {x});
    return x;
  }

  // An op that stays, and so ends a cluster.
  Endpoint foreign(const Endpoint& x) { return add("Digamma", {x}); }

  // A loop of three steps. `body` replaces the states with the next ones.
  Endpoints loop(Endpoints states, FunctionRef<void(Endpoints&)> body) {
    const Attribute frame = Attribute::of_string(text("frame_", graph.nodes.size()));
    const auto enter = [&](const Endpoint& value, Attributes attributes, bool is_constant) {
      attributes.insert({{"frame_name", frame}, {"is_constant", Attribute::of_flag(is_constant)}});
      return add("Enter", {value}, attributes);
    };
    const Attributes integers = of_type(DType::kInt32);
    states.push_back(constant(DType::kInt32, 0));
    const auto type_of = [&](size_t i) {
      return i + 1 < states.size() ? of_type(DType::kFloat32) : integers;
    };
    std::vector<size_t> merges;
    for (size_t i = 0; i < states.size(); ++i) {
      states[i] = add("Merge", {enter(states[i], type_of(i), false)}, type_of(i));
      merges.push_back(graph.nodes.size() - 1);
    }
    const Endpoint end = enter(constant(DType::kInt32, 3), integers, true);
    const Endpoint goes_on = add("LoopCond", {add("Less", {states.back(), end}, integers)}, {});
    Endpoints next, last;
    for (size_t i = 0; i < states.size(); ++i) {
      const Endpoint ways = add("Switch", {states[i], goes_on}, type_of(i));
      last.push_back(add("Exit", {ways}, type_of(i)));
      next.push_back({ways.node, 1});
    }
    const Endpoint count =
        add("AddV2", {next.back(), enter(constant(DType::kInt32, 1), integers, true)}, integers);
    next.pop_back();
    body(next);
    next.push_back(count);
    for (size_t i = 0; i < states.size(); ++i) {
      Endpoint back_edge = add("NextIteration", {next[i]}, type_of(i));
      graph.nodes[merges[i]].inputs.push_back(std::move(back_edge));
    }
    last.pop_back();
    return last;
  }

  GraphDef graph;
  Demands demands;

 private:
  int64_t arguments_ = 0, results_ = 0;
};

void depth(Writer& writer, int size) {
  Endpoint x = writer.argument();
  for (int i = 0; i < size; ++i) x = writer.work(x);
  writer.result(x);
}

void width(Writer& writer, int size) {
  Endpoints terms(size, writer.argument());
  for (Endpoint& term : terms) term = writer.work(term);
  const Endpoint sum = writer.add("AddN", terms);
  writer.graph.nodes.back().attributes.emplace("N", Attribute::of_integer(size));
  writer.result(sum);
}

void clusters(Writer& writer, int size) {
  Endpoint x = writer.argument();
  for (int i = 0; i < size; ++i) x = writer.foreign(writer.work(x));
  writer.result(x);
}

void variables(Writer& writer, int size) {
  const Endpoint rate = writer.argument();
  std::vector<std::string> updates;
  for (int i = 0; i < size; ++i) {
    const Endpoint handle = writer.argument(DataType::kResource);
    const Endpoint value = writer.add("ReadVariableOp", {handle}, of_type(DType::kFloat32, "dtype"));
    updates.push_back(writer.add("ResourceApplyGradientDescent", {handle, rate, writer.work(value)}).node);
  }
  const Endpoint done = writer.add("Identity", {rate});
  writer.graph.nodes.back().controls = updates;
  writer.result(done);
}

void sparse_updates(Writer& writer, int size) {
  for (int i = 0; i < size; ++i) {
    const Endpoint ids = writer.add("Unique", {writer.argument(DType::kInt32)}, of_type(DType::kInt32));
    const Endpoint rows = writer.work(writer.argument());
    writer.add("ResourceScatterAdd", {writer.argument(DataType::kResource), ids, rows});
  }
}

void assertions(Writer& writer, int size) {
  Endpoint x = writer.argument();
  for (int i = 0; i < size; ++i) {
    const Endpoint count = writer.add("Size", {x});
    const Endpoint holds =
        writer.add("Less", {writer.constant(DType::kInt32, 0), count}, of_type(DType::kInt32));
    const Endpoint checked =
        writer.add("Assert", {holds, count}, {{"T", Attribute::of_types({DType::kInt32})}});
    x = writer.foreign(writer.work(x));
    writer.graph.nodes.back().controls = {checked.node};
  }
  writer.result(x);
}

void collectives(Writer& writer, int size) {
  Endpoint x = writer.argument();
  for (int i = 0; i < size; ++i) x = writer.add("CollectiveReduceV2", {writer.work(x)});
  writer.result(x);
}

void feeds_and_fetches(Writer& writer, int size) {
  for (int i = 0; i < size; ++i) {
    const Endpoint feed = writer.add("Placeholder", {}, of_type(DType::kFloat32, "dtype"));
    writer.demands.preserved.push_back(feed.node);
    for (const Endpoint& source : {feed, writer.constant(DType::kFloat32, i)}) {
      writer.demands.fetched.push_back(writer.foreign(writer.work(source)).node);
      writer.demands.preserved.push_back(writer.demands.fetched.back());
    }
  }
}

// Data decides every other one, which therefore stays.
void branches(Writer& writer, int size) {
  Endpoint x = writer.argument();
  for (int i = 0; i < size; ++i) {
    const Endpoint predicate = i % 2 == 0 ? writer.argument(DType::kBool) : writer.constant(DType::kBool, 1);
    const Endpoint ways = writer.add("Switch", {x, predicate});
    x = writer.add("Merge", {writer.add("Neg", {ways}), writer.add("Cos", {{ways.node, 1}})});
  }
  writer.result(writer.work(x));
}

void loops(Writer& writer, int size) {
  Endpoints x = {writer.argument()};
  for (int i = 0; i < size; ++i)
    x = writer.loop(x, [&](Endpoints& states) { states[0] = writer.work(states[0]); });
  writer.result(x[0]);
}

// As in a stack of cells, each state follows from all those before it.
void loop_states(Writer& writer, int size) {
  const Endpoints last = writer.loop(Endpoints(size, writer.argument()), [&](Endpoints& states) {
    for (int i = 1; i < size; ++i) states[i] = writer.add("AddV2", {states[i], writer.work(states[i - 1])});
  });
  for (const Endpoint& state : last) writer.result(state);
}

Family family(const char* name, int smaller_size, void (*write)(Writer&, int)) {
  return {text("rewrite/", name), smaller_size, [write](int size, Timed timed) {
            Writer writer;
            write(writer, size);
            const std::string given = writer.graph.serialize();
            timed("cut and import", [&] {
              const Optimized optimized = optimize(given, writer.demands);
              require(optimized.graph.has_value(), "no cluster has formed");
              for (const auto& [key, count] : optimized.left)
                require(key.first != "Sin" && key.first != "While", key.first, " stays, as ", key.second);
              for (const NodeDef& node : GraphDef::parse(optimized.graph.value()).nodes) {
                if (node.op == kClusterOp) ClusterFunction::of(node);
              }
            });
          }};
}

}  // namespace

std::vector<Family> rewriting_families() {
  return {family("depth", 1000, depth),
          family("width", 1000, width),
          family("clusters", 800, clusters),
          family("variables", 500, variables),
          family("sparse_updates", 500, sparse_updates),
          family("assertions", 400, assertions),
          family("collectives", 800, collectives),
          family("feeds_and_fetches", 400, feeds_and_fetches),
          family("branches", 600, branches),
          family("loops", 200, loops),
          family("loop_states", 400, loop_states)};
}

}  // namespace wootz::bench
