#include "ir/ops/window.h"

#include "base/error.h"

namespace wootz::ir {
namespace {

void require_inside(const Window& window, int64_t count) {
  require(window.shape.rank() == window.strides.rank(), "the window ", window.shape, " has the strides ",
          window.strides);
  if (window.shape.count() == 0) return;
  int64_t lowest = window.offset;
  int64_t highest = window.offset;
  for (int64_t axis = 0; axis < window.shape.rank(); ++axis) {
    (window.strides[axis] < 0 ? lowest : highest) += (window.shape[axis] - 1) * window.strides[axis];
  }
  require(0 <= lowest && highest < count, "the window reaches from ", lowest, " to ", highest,
          ", outside [0, ", count, ")");
}

void copy_elements(const Tensor& from, int64_t source, const Tensor& to, int64_t target, int64_t count = 1) {
  const int64_t size = size_of(from.dtype());
  std::copy_n(from.data() + source * size, count * size, to.data() + target * size);
}

DTypes one_dtype(const Call& call) {
  for (int i = 1; i < call.size(); ++i) call.require_dtype(i, call.dtype(0));
  return {call.dtype(0)};
}

Shapes alias_shapes(const Call& call) {
  const Shape& shape = call.get<Shape>("shape");
  require(shape.count() == call.shape(0).count(), "the input ", call.shape(0), " has ", call.shape(0).count(),
          " values, but the requested shape ", shape, " has ", shape.count());
  return {shape};
}

Shapes window_shapes(const Call& call) {
  const Window window = Window::of(call.attributes());
  require_inside(window, call.shape(0).count());
  return {window.shape};
}

void window_reference(const Attributes& attributes, Operands operands, Results results) {
  const Window window = Window::of(attributes);
  for (int64_t i = 0; i < results[0].count(); ++i)
    copy_elements(operands[0], window.locate(i), results[0], i);
}

Shapes embed_shapes(const Call& call) {
  const std::vector<Window> windows = Window::all_of(call.attributes());
  const Shape& whole = call.get<Shape>("whole");
  const int parts = call.size() - 1;
  require(std::ssize(windows) == parts, "there are ", parts, " parts for ", windows.size(), " windows");
  for (int i = 0; i < parts; ++i) {
    require_inside(windows[i], whole.count());
    require(windows[i].shape.count() == call.shape(i).count(), "the input ", call.shape(i),
            " does not fill the window ", windows[i].shape);
  }
  require(call.shape(parts).empty(), "the padding value must be a scalar, not of shape ", call.shape(parts));
  return {whole};
}

void embed_reference(const Attributes& attributes, Operands operands, Results results) {
  for (int64_t i = 0; i < results[0].count(); ++i) copy_elements(operands.back(), 0, results[0], i);
  const Tensor* part = operands.data();
  for (const Window& window : Window::all_of(attributes)) {
    for (int64_t i = 0; i < part->count(); ++i) copy_elements(*part, i, results[0], window.locate(i));
    ++part;
  }
}

Shapes join_shapes(const Call& call) {
  int64_t columns = 0;
  for (int i = 0; i < call.size(); ++i) {
    const Shape shape = call.shape(i);
    require(shape.rank() == 2 && shape[0] == call.shape(0)[0], "cannot join ", call.shape(0), " and ", shape);
    columns += shape[1];
  }
  return {{call.shape(0)[0], columns}};
}

void join_reference(const Attributes&, Operands operands, Results results) {
  int64_t target = 0;
  for (int64_t row = 0; target < results[0].count(); ++row) {
    for (const Tensor& operand : operands) {
      const int64_t columns = operand.shape()[1];
      copy_elements(operand, row * columns, results[0], target, columns);
      target += columns;
    }
  }
}

}  // namespace

Window Window::of(const Attributes& attributes) {
  return {attributes.get<Shape>("shape"), attributes.get<Dims>("strides"), attributes.get<int64_t>("offset")};
}

std::vector<Window> Window::all_of(const Attributes& attributes) {
  std::vector<Window> windows;
  for (const int64_t offset : attributes.get<Dims>("offsets")) {
    windows.push_back({attributes.get<Shape>("shape"), attributes.get<Dims>("strides"), offset});
  }
  return windows;
}

Window Window::collapsed() const {
  if (shape.count() == 0) return {{0}, {1}, 0};
  Window result{{}, {}, offset};
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == shape[axis] * strides[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result.shape.empty() ? Window{{1}, {1}, offset} : result;
}

int64_t Window::locate(int64_t position) const {
  int64_t place = offset;
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    place += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return place;
}

Value alias(Builder& builder, Value x, const Shape& shape) {
  if (builder.shape(x) == shape) return x;
  const Node& producer = builder.graph().producer(x);
  if (producer.is(kAlias) && builder.graph().count(x) == shape.count()) {
    return alias(builder, producer.operands[0], shape);
  }
  return builder.add(kAlias, {x}, {{"shape", shape}});
}

Value read_window(Builder& builder, Value x, const Window& window) {
  const Window flat = window.collapsed();
  if (flat.offset == 0 && flat.strides == Dims{1} && flat.shape[0] == builder.graph().count(x)) {
    return alias(builder, x, window.shape);
  }
  return builder.add(kWindow, {x},
                     {{"shape", window.shape}, {"strides", window.strides}, {"offset", window.offset}});
}

Value broadcast(Builder& builder, Value x, const Shape& shape) {
  const Shape from = builder.shape(x);
  require(from.rank() <= shape.rank(), "cannot broadcast ", from, " to ", shape);
  Dims strides = Dims(shape.size() - from.size(), 0) + row_major_strides(from);
  for (int64_t axis = 0; axis < from.rank(); ++axis) {
    const int64_t target = axis + shape.rank() - from.rank();
    require(from[axis] == shape[target] || from[axis] == 1, "cannot broadcast ", from, " to ", shape);
    if (from[axis] == 1) strides[target] = 0;
  }
  return read_window(builder, x, {shape, strides, 0});
}

Value embed(Builder& builder, Value x, Value background, const Window& window, const Shape& shape) {
  if (window.shape.count() == shape.count() && window.collapsed().strides == Dims{1}) {
    return alias(builder, x, shape);
  }
  return builder.add(kEmbed, {x, background},
                     {{"shape", window.shape},
                      {"strides", window.strides},
                      {"offsets", Dims{window.offset}},
                      {"whole", shape}});
}

const Op kAlias = {
    .name = "alias",
    .operands = 1,
    .dtypes = one_dtype,
    .shapes = alias_shapes,
    .reference = [](const Attributes&, Operands operands,
                    Results results) { copy_elements(operands[0], 0, results[0], 0, results[0].count()); },
};

const Op kWindow = {.name = "window",
                    .operands = 1,
                    .dtypes = one_dtype,
                    .shapes = window_shapes,
                    .reference = window_reference};

const Op kEmbed = {
    .name = "embed", .dtypes = one_dtype, .shapes = embed_shapes, .reference = embed_reference};

const Op kJoin = {.name = "join", .dtypes = one_dtype, .shapes = join_shapes, .reference = join_reference};

}  // namespace wootz::ir
