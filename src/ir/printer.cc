#include "ir/printer.h"

#include <ostream>

#include "ir/op.h"
#include "ir/ops/function.h"

namespace wootz::ir {
namespace {

class Printer {
 public:
  Printer(std::ostream& stream, int depth) : stream_(stream), depth_(depth) {}

  void print(const Graph& graph) {
    for (int id = 0; id < graph.size(); ++id) print(id, graph.node(id));
    indent() << "return";
    for (const Value output : graph.outputs()) print(output);
    stream_ << '\n';
  }

 private:
  std::ostream& indent() { return stream_ << std::string(static_cast<size_t>(depth_) * 2, ' '); }

  void print(int id, const Node& node) {
    indent() << '%' << id << ':';
    for (const Type& type : node.results) {
      stream_ << ' ' << type.dtype;
      if (type.shape) stream_ << *type.shape;
    }
    stream_ << " = " << node.op->name;
    for (const Value operand : node.operands) print(operand);
    for (const Attributes::Entry& entry : node.attributes.entries()) {
      stream_ << ' ' << entry.name << '=';
      if (entry.name == "function") {
        stream_ << node.attributes.get<Function>(entry.name);
      } else {
        std::visit([&](const auto& value) { print_attribute(value); }, entry.value);
      }
    }
    if (!node.source.empty()) stream_ << "  // " << node.source;
    stream_ << '\n';
  }

  void print(Value value) {
    stream_ << " %" << value.node;
    if (value.index > 0) stream_ << '.' << value.index;
  }

  template <typename T>
  void print_attribute(const T& value) {
    stream_ << value;
  }

  void print_attribute(const Tensor& tensor) {
    constexpr int64_t kShown = 6;
    stream_ << '{';
    for (int64_t i = 0; i < std::min(tensor.count(), kShown); ++i)
      stream_ << (i > 0 ? "," : "") << tensor.number(i);
    stream_ << (tensor.count() > kShown ? ",...}" : "}");
  }

  void print_attribute(const Region& region) {
    stream_ << "{\n";
    Printer(stream_, depth_ + 1).print(*region);
    indent() << '}';
  }

  std::ostream& stream_;
  int depth_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Graph& graph) {
  Printer(stream, 0).print(graph);
  return stream;
}

}  // namespace wootz::ir
