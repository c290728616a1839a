#include "ir/ops/sequence.h"

#include <bit>

#include "cpu/kernels/kernels.h"
#include "ir/ops/reduction.h"

namespace wootz::cpu {
namespace {

// A task takes whole lines. Those that lie side by side advance together, in vectors.
template <typename T>
class Scan final : public Kernel {
 public:
  explicit Scan(const Site& site)
      : routines_(site.routines),
        function_(site.node.attributes.get<ir::Function>("function")),
        map_(std::is_integral_v<T> ? routines_.find_map(function_, dtype_of<T>(), dtype_of<T>()) : nullptr),
        length_(site.shape(0)[1]),
        inner_(site.shape(0)[2]),
        step_(site.node.attributes.get<bool>("reverse") ? -inner_ : inner_),
        exclusive_(site.node.attributes.get<bool>("exclusive")),
        lines_(Split::for_threads(site.shape(0)[0] * inner_, static_cast<double>(length_), site.threads,
                                  inner_ > 1 ? kAlignment : 1)) {}

  void run(const Invocation& call) const override {
    lines_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t line = first, width = 0; line < first + count; line += width) {
        width = std::min(inner_ - line % inner_, first + count - line);
        const int64_t start =
            (line / inner_ * length_ + (step_ < 0 ? length_ - 1 : 0)) * inner_ + line % inner_;
        scan(call.operand<T>(0) + start, call.result<T>() + start, width);
      }
    });
  }

 private:
  // Integers wrap around.
  using Sum =
      typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

  void scan(const T* x, T* totals, int64_t width) const {
    if (exclusive_) {
      std::fill_n(totals, width, ir::identity_of<T>(function_));
    } else {
      std::copy_n(x, width, totals);
      x += step_;
    }
    if (width < routines_.lanes) {
      for (int64_t i = 0; i < width; ++i) {
        function_ == ir::Function::kAdd ? scan_line(x + i, totals + i, std::plus{})
                                        : scan_line(x + i, totals + i, std::multiplies{});
      }
      return;
    }
    for (int64_t turn = 1; turn < length_; ++turn, x += step_, totals += step_) {
      if constexpr (std::is_integral_v<T>) {
        map_(totals, x, x, totals + step_, width);
      } else if (function_ == ir::Function::kMultiply) {
        routines_.move_rows({totals}, {x}, {totals + step_}, 1, width, false);
      } else {
        std::copy_n(x, width, totals + step_);
        routines_.move_rows({totals}, {}, {totals + step_}, 1, width, true);
      }
    }
  }

  template <typename Combine>
  void scan_line(const T* x, T* totals, Combine combine) const {
    auto total = static_cast<Sum>(*totals);
    for (int64_t turn = 1; turn < length_; ++turn) {
      total = combine(total, static_cast<Sum>(x[(turn - 1) * step_]));
      totals[turn * step_] = static_cast<T>(total);
    }
  }

  const Routines& routines_;
  ir::Function function_;
  MapRoutine map_;
  int64_t length_, inner_, step_;
  bool exclusive_;
  Split lines_;
};

// Each element becomes one integer, its value's rank above its position, and the smallest integers win.
class RankRows final : public Kernel {
 public:
  explicit RankRows(const Site& site)
      : is_float_(site.dtype(0) == DType::kFloat32),
        length_(site.shape(0)[1]),
        count_(site.result_shape()[1]),
        rows_(Split::for_threads(site.shape(0)[0], 8 * static_cast<double>(length_), site.threads)),
        thread_bytes_(round_up(length_ * size_of(DType::kUint64), kAlignment)) {
    scratch_.add_bytes(thread_bytes_ * site.threads);
  }

  void run(const Invocation& call) const override {
    rows_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      auto* keys = call.scratch_at<uint64_t>(thread * thread_bytes_);
      for (int64_t row = first; row < first + count; ++row) {
        is_float_ ? select(call.operand<float>(0) + row * length_, keys)
                  : select(call.operand<int32_t>(0) + row * length_, keys);
        std::transform(keys, keys + count_, call.result<int32_t>() + row * count_,
                       [](uint64_t key) { return static_cast<int32_t>(key); });
      }
    });
  }

 private:
  static uint32_t rank_of(int32_t value) { return static_cast<uint32_t>(value) ^ INT32_MAX; }
  static uint32_t rank_of(float value) {
    if (std::isnan(value)) return 0;
    const auto bits = std::bit_cast<int32_t>(value);
    return rank_of(bits < 0 ? -(bits & INT32_MAX) : bits);
  }

  // Keeps up to twice as many as are wanted. Once the first have been weeded out, few others get past the
  // bar.
  template <typename T>
  void select(const T* x, uint64_t* keys) const {
    int64_t kept = 0;
    const auto weed = [&] {
      std::nth_element(keys, keys + count_ - 1, keys + kept);
      kept = count_;
      return x[static_cast<uint32_t>(keys[count_ - 1])];
    };
    const auto keep = [&](int64_t i) {
      keys[kept++] = uint64_t{rank_of(x[i])} << 32 | static_cast<uint64_t>(i);
    };
    int64_t i = 0;
    for (; i < std::min(2 * count_, length_); ++i) keep(i);
    for (T bar = weed(); i < length_; ++i) {
      if (x[i] <= bar) continue;
      keep(i);
      if (kept == 2 * count_) bar = weed();
    }
    weed();
    std::sort(keys, keys + count_);
  }

  bool is_float_;
  int64_t length_, count_;
  Split rows_;
  int64_t thread_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> make_scan(const Site& site) {
  if (site.dtype(0) == DType::kInt32) return std::make_unique<Scan<int32_t>>(site);
  if (site.dtype(0) == DType::kInt64) return std::make_unique<Scan<int64_t>>(site);
  return std::make_unique<Scan<float>>(site);
}

std::unique_ptr<Kernel> make_rank_rows(const Site& site) { return std::make_unique<RankRows>(site); }

}  // namespace wootz::cpu
