#include "vulkan/chain_code.h"

#include "vulkan/codes.h"
#include "vulkan/launch.h"

namespace wootz::vulkan {

namespace {

template <typename Enumeration>
constexpr uint32_t number_of(Enumeration value) {
  return static_cast<uint32_t>(value);
}

static_assert(number_of(ir::Function::kErfc) == codes::kErfc &&
              number_of(ir::Function::kPow) == codes::kPow &&
              number_of(ir::Function::kCast) == codes::kCast &&
              number_of(Step::Code::kReduce) == codes::kReduce &&
              number_of(Step::Operand::kUniform) == codes::kUniform &&
              number_of(DType::kUint64) == codes::kUint64);

uint32_t tier_of(const Step& step, ir::Function reduction) {
  using namespace codes;
  const uint32_t code = step.code == Step::Code::kReduce ? number_of(reduction) : number_of(step.code);
  const bool is_float = step.dtype == DType::kFloat32;
  if (size_of(step.dtype) == 8 || (step.dtype == DType::kInt32 && kNegate <= code && code <= kLessEqual &&
                                   code != kEqual && code != kNotEqual))
    return kFullTier;
  if (code == kCast)
    return step.third == kInt64 || (is_float && step.third == kInt32) ? kFullTier : kArithmeticTier;
  if ((kSin <= code && code <= kAtan) || code == kPow) return kFullTier;
  return (kExp <= code && code <= kErfc) || step.operand == Step::Operand::kUniform ? kExponentialTier
                                                                                    : kArithmeticTier;
}

}  // namespace

Variant Variant::of(const Chain& chain) {
  Variant variant = {codes::kArithmeticTier, chain.registers <= 4    ? 4U
                                             : chain.registers <= 12 ? 12U
                                                                     : Chain::kMostRegisters};
  for (const Step& step : chain.steps) variant.tier = std::max(variant.tier, tier_of(step, chain.function));
  return variant;
}

std::vector<Access> accesses_of(const Chain& chain) {
  std::vector<Access> accesses;
  for (const Step& step : chain.steps) {
    if (step.view.memory.bytes > 0) accesses.push_back({step.view.memory, step.code == Step::Code::kStore});
    if (step.extra.bytes > 0) accesses.push_back({step.extra, false});
  }
  for (const Extent& total : chain.totals) accesses.push_back({total, true});
  return accesses;
}

int64_t turns_of(const Chain& chain) {
  // A driver may count a turn for each loop that it skips.
  constexpr int64_t kEachStep = 12;
  int64_t turns = 0;
  for (const Step& step : chain.steps)
    turns += kEachStep + (step.view.window ? 4 * (step.view.window->collapsed().shape.rank() + 2) : 0);
  return turns;
}

uint32_t Table::add(const std::array<int64_t, 4>& quad) {
  for (const int64_t value : quad) words_.push_back(to_word(value));
  return size() - 1;
}

// Dividing by a constant is a multiplication and a shift (Granlund and Montgomery), for numbers below 2^31.
uint32_t Table::add_window(const ir::Window& window) {
  const uint32_t place = add({window.shape.rank(), window.offset});
  for (int64_t axis = window.shape.rank() - 1; axis >= 0; --axis) {
    const int64_t size = window.shape[axis];
    const int64_t shift = bits_for(size);
    add({size, window.strides[axis], (((int64_t{1} << shift) - size) << 32) / size + 1, shift});
  }
  return place;
}

uint32_t Table::add_program(const Chain& chain, const Windows& windows) {
  constexpr bool kHostSaturates = ir::convert<int32_t>(1e20F) > 0;
  std::vector<std::array<int64_t, 4>> quads;
  for (const Step& step : chain.steps) {
    uint32_t operand = number_of(step.operand);
    int64_t ref = windows.ref(step.view.memory);
    uint32_t window = 0;
    if (step.view.window) {
      // A run or a single element needs no window, if its offset fits the Ref.
      const ir::Window flat = step.view.window->collapsed();
      const int64_t start = ref + flat.offset * size_of(step.view.dtype);
      if ((flat.strides == Dims{0} || flat.strides == Dims{1}) &&
          start >> kOffsetBits == ref >> kOffsetBits) {
        ref = start;
        if (flat.strides[0] == 0) operand = codes::kScalar;
      } else {
        window = add_window(flat);
      }
    }
    const uint32_t flags = number_of(step.dtype) | (step.is_swapped ? codes::kIsSwapped : 0) |
                           (kHostSaturates ? codes::kSaturates : 0) |
                           (&step == &chain.steps.back() ? codes::kIsLast : 0);
    const uint32_t third = step.code == Step::Code::kReduce ? number_of(chain.function) : step.third;
    quads.push_back({number_of(step.code) | operand << 8 | third << 16 | flags << 24,
                     step.view.memory.bytes > 0 ? ref : step.number, window, windows.ref(step.extra)});
  }
  const uint32_t place = size();
  for (const auto& quad : quads) add(quad);
  return place;
}

}  // namespace wootz::vulkan
