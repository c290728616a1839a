#include "runtime/program.h"

#include <iostream>

#include "base/settings.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace wootz::runtime {
namespace {

void show_stage(const char* stage, const ir::Graph& graph) {
  if (!settings::debugging("ir")) return;
  std::cerr << "--- after " << stage << '\n' << graph;
  ir::verify(graph);
}

}  // namespace

ir::Graph optimized(ir::Graph graph, int threads) {
  show_stage("specialize", graph);
  return passes::optimize(std::move(graph), &show_stage, threads);
}

Program::Program(ir::Graph graph, const ir::Backend& backend, const std::vector<bool>& weights)
    : graph_(optimized(std::move(graph), backend.threads())),
      plan_(passes::plan_memory(graph_)),
      executable_(backend.compile(graph_, plan_, weights)) {
  for (const ir::Value result : plan_.results) result_bytes_ += graph_.bytes(result);
}

std::vector<Tensor> Program::run(ir::Operands inputs, Store& store, BufferPool& pool) const {
  pool.allow(result_bytes_);
  std::vector<Tensor> results;
  results.reserve(plan_.results.size());
  for (const ir::Value value : plan_.results) {
    const DType dtype = graph_.dtype(value);
    results.emplace_back(dtype, graph_.shape(value), pool.take(graph_.bytes(value)));
  }
  executable_->run(inputs, results, store);
  return plan_.outputs_of(graph_, inputs, results);
}

}  // namespace wootz::runtime
