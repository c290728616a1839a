#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/function_ref.h"
#include "base/tensor.h"

// An ONNX graph in the making, with all that is sure of its values before it runs.
namespace wootz::formats::onnx::writing {

// An integer: a fixed one, a size that is open, or one of which nothing is known.
struct Size {
  Size(int64_t fixed) : number(fixed) {}  // NOLINT(google-explicit-constructor)

  static Size open(int64_t symbol) { return {symbol, Kind::kOpen}; }
  static Size unknown() { return {0, Kind::kUnknown}; }

  bool is_fixed() const { return kind == Kind::kFixed; }
  bool is_open() const { return kind == Kind::kOpen; }
  bool is_unknown() const { return kind == Kind::kUnknown; }

  // Whether they are sure to be equal.
  bool operator==(const Size& other) const {
    return !is_unknown() && kind == other.kind && number == other.number;
  }

  enum class Kind { kFixed, kOpen, kUnknown };

  int64_t number;  // Of an open size: its symbol.
  Kind kind = Kind::kFixed;

 private:
  Size(int64_t its_number, Kind its_kind) : number(its_number), kind(its_kind) {}
};

using Sizes = std::vector<Size>;

Sizes operator+(Sizes front, const Sizes& back);
Sizes part_of(const Sizes& sizes, int64_t first, int64_t last);
std::optional<Dims> fixed(const Sizes& sizes);
Sizes broadcast(const Sizes& a, const Sizes& b);

// The numbers in [first, last).
Dims counting(int64_t first, int64_t last);

// The permutation that undoes another.
Dims inverse(const Dims& permutation);

// A tensor of the file.
struct Slot {
  DType dtype = DType::kFloat32;
  Sizes shape;  // An unknown size becomes an open one when the slot is added.
  std::optional<Tensor> constant = {};
  std::string name = {};
  int producer = -1;
  bool is_half = false;
};

inline constexpr int kAbsent = -1;  // In the place of a slot.

struct Subgraph {
  int body;
};

struct Attribute {
  std::string name;
  std::variant<int64_t, Dims, std::string, std::vector<float>, std::vector<std::string>, Subgraph> value;
};

using Attributes = std::vector<Attribute>;

struct Node {
  std::string op;
  std::vector<int> inputs, outputs;  // Slots.
  Attributes attributes;
  std::string layer;  // In the end, the node's own name.
};

// The main graph, or one within a node, which also sees the slots of those around it.
struct Body {
  std::vector<int> inputs, outputs;  // Slots.
  std::vector<int> nodes;
};

class Graph;
struct List;

// A value of the engine's graph: a slot with its axes in some order. A transposition only changes that order,
// and becomes a node when an op cannot work on the slot as it lies. So images stay channels-first from one
// convolution to the next.
struct Value {
  const Slot& content() const;
  DType dtype() const { return content().dtype; }
  int64_t rank() const { return order.rank(); }
  Size size(int64_t axis) const { return content().shape[order[axis]]; }
  Sizes shape() const;
  bool is_constant() const { return slot != kAbsent && content().constant.has_value(); }

  // The slot as it lies; the same with its axes in `new_order`; and this value in a slot of its own.
  Value stored() const { return viewed(counting(0, rank())); }
  Value viewed(Dims new_order) const { return {graph, slot, std::move(new_order)}; }
  Value plain() const;

  Graph* graph = nullptr;
  int slot = kAbsent;
  Dims order = {};                        // For each axis, that of the slot.
  std::optional<Sizes> entries = {};      // Of a few integers that are not all constant.
  std::shared_ptr<const List> list = {};  // In the place of a slot.
};

using Values = std::vector<Value>;

class Graph {
 public:
  static constexpr int kMain = 0;

  Graph();

  Value input(Slot slot);
  Value constant(Tensor tensor, std::string name = "");

  // Adds a node to the body that is open, unless an equal one is in sight.
  Values add(std::string op, const Values& inputs, std::vector<Slot> results, Attributes attributes = {});

  // Makes a body of the inputs and nodes that `fill` adds, and the outputs that it gives.
  Subgraph nest(FunctionRef<Values()> fill);

  // The node that gives a slot, if it is of that op.
  const Node* producer(int slot, std::string_view op) const;

  // Each open size is that of an axis of the slot in which it was first met.
  struct Origin {
    int slot;
    int64_t axis;
  };

  int add_slot(Slot slot);
  Value value_of(int slot);

  std::deque<Slot> slots;
  std::deque<Node> nodes;
  std::deque<Body> bodies;
  std::vector<Origin> origins;     // By symbol.
  std::string layer;               // Of the nodes that follow.
  bool has_open_channels = false;  // Whether a convolution's groups had to be assumed.

 private:
  friend struct Value;

  struct Scope {
    int body;
    std::map<std::string, int> nodes = {};  // By what they compute.
  };

  std::vector<Scope> scopes_;
  std::map<std::string, int> constants_;  // Slots, by content or by the transposition that made them.
};

// Adds a node with one result, which has the type of the first input unless another is given.
Value emit(std::string op, const Values& inputs, Sizes shape, Attributes attributes = {},
           std::optional<DType> dtype = {});

}  // namespace wootz::formats::onnx::writing
