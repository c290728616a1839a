// An interpreter for float arithmetic, whose one register is twelve vectors wide. That spreads the cost of a
// step's dispatch, and is still short enough for all the streams of an optimizer's update to move together,
// and for a division to overlap the steps around it.

#include "cpu/simd/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

using enum ChainStep::Code;

// Runs the chain from element `at`, on one vector for each of `values`, which stay in registers as long as
// they are no array. If kIsTail, the one vector has only `count` elements.
template <bool kIsTail, typename... Vectors>
HWY_INLINE void run_block(std::span<const ChainStep> steps, std::byte* const* slots, int64_t at,
                          int64_t count, Vectors... values) {
  for (const ChainStep& step : steps) {
    float* const memory = reinterpret_cast<float*>(slots[step.slot]);
    const auto each = [&](const auto& action) HWY_ATTR {
      float* place = memory + at;
      asm("" : "+r"(place));  // Or the compiler keeps an offset for each vector.
      ((action(values, place), place += kLanes), ...);
    };
    const auto read = [&](const float* place)
                          HWY_ATTR { return kIsTail ? load_first(place, count, 1.0F) : load(place); };
    const auto write = [&](Vector value, float* place)
                           HWY_ATTR { kIsTail ? store_first(value, place, count) : store(value, place); };
    const auto update = [&](const auto& function) HWY_ATTR {
      each([&](Vector& value, float*) HWY_ATTR { value = function(value); });
    };
    const auto with_operand = [&](const auto& function) HWY_ATTR {
      if (step.is_scalar) {
        const Vector operand = splat(*memory);
        return update([&](Vector value) HWY_ATTR { return function(value, operand); });
      }
      each([&](Vector& value, float* place) HWY_ATTR { value = function(value, read(place)); });
    };
    const auto compare = [&](const auto& holds) HWY_ATTR {
      with_operand([&](Vector x, Vector y) HWY_ATTR { return hn::IfThenElseZero(holds(x, y), splat(1.0F)); });
    };
    switch (step.code) {
      case kLoad: with_operand([](Vector, Vector y) HWY_ATTR { return y; }); break;
      case kStore: each(write); break;
      case kAccumulate:
        each([&](Vector value, float* place) HWY_ATTR { write(read(place) + value, place); });
        break;
      case kAdd: with_operand([](Vector x, Vector y) HWY_ATTR { return x + y; }); break;
      case kSubtract: with_operand([](Vector x, Vector y) HWY_ATTR { return x - y; }); break;
      case kSubtractFrom: with_operand([](Vector x, Vector y) HWY_ATTR { return y - x; }); break;
      case kMultiply: with_operand([](Vector x, Vector y) HWY_ATTR { return x * y; }); break;
      case kDivide: with_operand([](Vector x, Vector y) HWY_ATTR { return x / y; }); break;
      case kDivideInto: with_operand([](Vector x, Vector y) HWY_ATTR { return y / x; }); break;
      case kMaximum:
        with_operand([](Vector x, Vector y) HWY_ATTR { return combine<ir::Function::kMaximum>(x, y); });
        break;
      case kMinimum:
        with_operand([](Vector x, Vector y) HWY_ATTR { return combine<ir::Function::kMinimum>(x, y); });
        break;
      case kLess: compare([](Vector x, Vector y) HWY_ATTR { return x < y; }); break;
      case kGreater: compare([](Vector x, Vector y) HWY_ATTR { return x > y; }); break;
      case kLessEqual: compare([](Vector x, Vector y) HWY_ATTR { return x <= y; }); break;
      case kGreaterEqual: compare([](Vector x, Vector y) HWY_ATTR { return x >= y; }); break;
      case kEqual: compare([](Vector x, Vector y) HWY_ATTR { return x == y; }); break;
      case kNotEqual: compare([](Vector x, Vector y) HWY_ATTR { return hn::Not(x == y); }); break;
      case kSelect: {
        const float* otherwise = reinterpret_cast<float*>(slots[step.otherwise]) + at;
        each([&](Vector& value, float* place) HWY_ATTR {
          value = hn::IfThenElse(value == hn::Zero(kFloats),
                                 read(std::exchange(otherwise, otherwise + kLanes)), read(place));
        });
        break;
      }
      case kSquare: update([](Vector x) HWY_ATTR { return x * x; }); break;
      case kSqrt: update([](Vector x) HWY_ATTR { return hn::Sqrt(x); }); break;
      case kNegate: update([](Vector x) HWY_ATTR { return hn::Neg(x); }); break;
      case kAbs: update([](Vector x) HWY_ATTR { return hn::Abs(x); }); break;
      default: __builtin_unreachable();
    }
  }
}

}  // namespace

// Flattened, since a lambda that is not inlined would put the register in memory.
HWY_FLATTEN void run_chain(std::span<const ChainStep> steps, std::byte* const* slots, int64_t count) {
  const Vector o = hn::Zero(kFloats);
  int64_t at = 0;
  for (; at + 12 * kLanes <= count; at += 12 * kLanes)
    run_block<false>(steps, slots, at, 0, o, o, o, o, o, o, o, o, o, o, o, o);
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) run_block<false>(steps, slots, at, 0, o, o, o, o);
  for (; at + kLanes <= count; at += kLanes) run_block<false>(steps, slots, at, 0, o);
  if (at < count) run_block<true>(steps, slots, at, count - at, o);
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
