#include "ir/ops/control.h"

#include "base/error.h"
#include "ir/interpreter.h"

namespace wootz::ir {
namespace {

using Role = Scan::Role;

// The types of a region's outputs, once it is sure that it takes the first `count` operands.
DTypes region_dtypes(const Call& call, const Graph& region, int count) {
  require(std::ssize(region.inputs()) == count, "a region takes ", region.inputs().size(), " inputs, not ",
          count);
  for (int i = 0; i < count; ++i) call.require_dtype(i, region.dtype(region.inputs()[i]));
  DTypes dtypes;
  for (const Value output : region.outputs()) dtypes.push_back(region.dtype(output));
  return dtypes;
}

DTypes loop_dtypes(const Call& call) {
  require(region_dtypes(call, *call.get<Region>("condition"), call.size()) == DTypes{DType::kBool},
          "the condition must give one bool");
  DTypes states = region_dtypes(call, *call.get<Region>("body"), call.size());
  require(std::ssize(states) <= call.size(), "the body gives more values than it takes");
  for (int i = 0; i < std::ssize(states); ++i) call.require_dtype(i, states[i]);
  return states;
}

DTypes branch_dtypes(const Call& call) {
  const int count = call.size() - 1;
  require(count >= 0, "it needs a predicate");
  call.require_dtype(count, DType::kBool);
  DTypes dtypes = region_dtypes(call, *call.get<Region>("then"), count);
  require(dtypes == region_dtypes(call, *call.get<Region>("else"), count), "its ways give different types");
  return dtypes;
}

Shapes branch_shapes(const Call& call) {
  require(call.shape(call.size() - 1).empty(), "the predicate must be a scalar");
  const auto shapes_of = [&](const Graph& way) {
    for (int i = 0; i + 1 < call.size(); ++i)
      require(call.shape(i) == way.shape(way.inputs()[i]), "operand ", i,
              " does not have its regions' shape");
    Shapes shapes;
    for (const Value output : way.outputs()) shapes.push_back(way.shape(output));
    return shapes;
  };
  Shapes shapes = shapes_of(*call.get<Region>("then"));
  require(shapes == shapes_of(*call.get<Region>("else")), "its ways give different shapes");
  return shapes;
}

void branch_reference(const Attributes& attributes, Operands operands, Results results) {
  const Graph& way = *attributes.get<Region>(is_true(operands.back()) ? "then" : "else");
  const std::vector<Tensor> outputs = interpret(way, operands.first(operands.size() - 1));
  for (size_t i = 0; i < outputs.size(); ++i)
    std::copy_n(outputs[i].data(), outputs[i].bytes(), results[i].data());
}

DTypes scan_dtypes(const Call& call) {
  const Scan scan = Scan::of(call.attributes());
  require(std::ssize(scan.roles) == call.size(), "it has ", scan.roles.size(), " roles for ", call.size(),
          " operands");
  DTypes dtypes = region_dtypes(call, *scan.body, call.size());
  const std::vector<int> states = scan.states();
  require(states.size() <= dtypes.size(), "the body does not give all the next states");
  for (size_t i = 0; i < states.size(); ++i) call.require_dtype(states[i], dtypes[i]);
  return dtypes;
}

void check_body(const Call& call, const Scan& scan, const Graph& body, int64_t block_rows) {
  for (int i = 0; i < call.size(); ++i) {
    const int64_t steps = scan.roles[i] == Role::kSequence ? scan.steps : 1;
    const int64_t taken = steps * body.count(body.inputs()[i]);
    const int64_t given = call.shape(i).count();
    require(scan.shared[i] ? taken == given : taken * scan.rows == given * block_rows, "operand ", i, ", ",
            call.shape(i), ", does not fit the body's ", body.shape(body.inputs()[i]));
  }
  const std::vector<int> states = scan.states();
  for (size_t i = 0; i < states.size(); ++i) {
    require(!scan.shared[states[i]], "a state cannot be shared");
    require(body.shape(body.outputs()[i]) == body.shape(body.inputs()[states[i]]), "a state changes from ",
            body.shape(body.inputs()[states[i]]), " to ", body.shape(body.outputs()[i]));
  }
}

Shapes scan_shapes(const Call& call) {
  const Scan scan = Scan::of(call.attributes());
  require(scan.steps > 0 && 0 < scan.block_rows && scan.block_rows <= scan.rows, "it has nothing to do");
  check_body(call, scan, *scan.body, scan.block_rows);
  if (const int64_t rest = scan.rows % scan.block_rows; rest > 0)
    check_body(call, scan, *scan.short_body, rest);
  Shapes shapes;
  for (const int state : scan.states()) shapes.push_back(call.shape(state));
  while (shapes.size() < scan.body->outputs().size()) {
    const Shape& one = scan.body->shape(scan.body->outputs()[shapes.size()]);
    shapes.push_back(Shape{scan.steps} +
                     (scan.rows == 1 ? one : Shape{scan.rows, one.count() / scan.block_rows}));
  }
  return shapes;
}

void run_block(const Scan& scan, int64_t block, Operands operands, Results results) {
  const Graph& body = scan.is_short(block) ? *scan.short_body : *scan.body;
  // Where the block's part of entry `position` lies in a stack of `count`.
  const auto locate = [&](const Tensor& stack, int64_t position, int64_t count, bool is_shared) {
    const int64_t bytes = stack.bytes() / count;
    return stack.data() + position * bytes + (is_shared ? 0 : bytes / scan.rows * scan.block_rows * block);
  };
  const std::vector<int> states = scan.states();
  std::vector<Tensor> inputs(operands.size());
  for (int64_t step = 0; step < scan.steps; ++step) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool moves = scan.roles[i] == Role::kSequence;
      if (step > 0 && !moves) continue;
      inputs[i] = Tensor(operands[i].dtype(), body.shape(body.inputs()[i]));
      std::copy_n(
          locate(operands[i], moves ? scan.position(step) : 0, moves ? scan.steps : 1, scan.shared[i]),
          inputs[i].bytes(), inputs[i].data());
    }
    const std::vector<Tensor> outputs = interpret(body, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool is_state = i < states.size();
      if (is_state) inputs[states[i]] = outputs[i];
      std::copy_n(outputs[i].data(), outputs[i].bytes(),
                  locate(results[i], is_state ? 0 : scan.position(step), is_state ? 1 : scan.steps, false));
    }
  }
}

void scan_reference(const Attributes& attributes, Operands operands, Results results) {
  const Scan scan = Scan::of(attributes);
  for (int64_t block = 0; block < scan.blocks(); ++block) run_block(scan, block, operands, results);
}

}  // namespace

// The roles are spelled with a letter each, which is a capital if the operand is shared.
constexpr std::string_view kRoleLetters = "sqiSQI";
constexpr size_t kRoleCount = 3;

Scan Scan::of(const Attributes& attributes) {
  Scan scan{.steps = attributes.get<int64_t>("steps"),
            .reverse = attributes.get<bool>("reverse"),
            .body = attributes.get<Region>("body"),
            .rows = attributes.get<int64_t>("rows"),
            .block_rows = attributes.get<int64_t>("block_rows")};
  for (const char letter : attributes.get<std::string>("roles")) {
    const size_t number = kRoleLetters.find(letter);
    require(number < kRoleLetters.size(), "there is no role '", letter, "'");
    scan.roles.push_back(static_cast<Role>(number % kRoleCount));
    scan.shared.push_back(number >= kRoleCount);
  }
  if (scan.block_rows > 0 && scan.rows % scan.block_rows > 0)
    scan.short_body = attributes.get<Region>("short_body");
  return scan;
}

Attributes Scan::attributes() const {
  std::string letters;
  for (size_t i = 0; i < roles.size(); ++i)
    letters += kRoleLetters[static_cast<size_t>(roles[i]) + (!shared.empty() && shared[i] ? kRoleCount : 0)];
  Attributes attributes = {{"steps", steps}, {"reverse", reverse},       {"roles", letters},
                           {"rows", rows},   {"block_rows", block_rows}, {"body", body}};
  if (short_body) attributes.set({"short_body", short_body});
  return attributes;
}

std::vector<int> Scan::states() const {
  std::vector<int> states;
  for (int i = 0; i < std::ssize(roles); ++i) {
    if (roles[i] == Role::kState) states.push_back(i);
  }
  return states;
}

bool is_true(const Tensor& predicate) {
  require(predicate.count() == 1, "a condition must be one bool, not of shape ", predicate.shape());
  return *predicate.data<bool>();
}

Values lowered_by_specialize(Builder& /*builder*/, const Call& /*call*/) {
  fail(ErrorCode::kInternal, "only a generic graph can have it");
}

const Op kLoop = {.name = "loop", .dtypes = loop_dtypes, .lower = lowered_by_specialize};

const Op kBranch = {
    .name = "branch", .dtypes = branch_dtypes, .shapes = branch_shapes, .reference = branch_reference};

const Op kScanLoop = {
    .name = "scan_loop", .dtypes = scan_dtypes, .shapes = scan_shapes, .reference = scan_reference};

}  // namespace wootz::ir
