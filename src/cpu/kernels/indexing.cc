#include "cpu/kernels/checked_ids.h"
#include "cpu/kernels/kernels.h"

namespace wootz::cpu {
namespace {

double row_cycles(int64_t bytes) { return 6 + 0.1 * static_cast<double>(bytes); }

class Take final : public Kernel {
 public:
  explicit Take(const Site& site)
      : routines_(site.routines),
        table_(site.shape(0)),
        ids_(site, 1, "indices", 0, table_[2]),
        picks_(site.result_shape()[2]),
        row_bytes_(table_[3] * size_of(site.dtype(0))),
        split_(Split::for_threads(site.result_shape().count(0, 3), row_cycles(row_bytes_), site.threads)) {}

  void run(const Invocation& call) const override {
    const Ids ids = ids_.read(call);
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t row = first; row < first + count;) {
        const int64_t block = row / picks_;
        const int64_t length = std::min(first + count, (block + 1) * picks_) - row;
        routines_.take_rows(call.operand(0) + block * table_[2] * row_bytes_, row_bytes_,
                            ids.from(block / table_[1] * picks_ + row % picks_), length,
                            call.result() + row * row_bytes_);
        row += length;
      }
    });
  }

 private:
  const Routines& routines_;
  Shape table_;
  CheckedIds ids_;
  int64_t picks_, row_bytes_;
  Split split_;
};

// No two threads add to one row, so the order of the sums is fixed. Where the values far outnumber the
// segments, each thread sums some values into a table of its own. Otherwise each owns some segments.
template <typename T>
class ScatterAdd final : public Kernel {
 public:
  explicit ScatterAdd(const Site& site)
      : routines_(site.routines),
        add_integers_(std::is_integral_v<T>
                          ? routines_.find_map(ir::Function::kAdd, site.dtype(0), site.dtype(0))
                          : nullptr),
        count_(site.shape(0)[0]),
        segments_(site.result_shape()[0]),
        width_(site.result_shape()[1]),
        ids_(CheckedIds::of_segments(site)) {
    const double cost = row_cycles(width_ * size_of(site.dtype(0)));
    const int64_t tables = std::min({Split::for_threads(count_, cost, site.threads).parts(),
                                     int64_t{site.threads}, count_ / std::max<int64_t>(2 * segments_, 1)});
    by_values_ = Split(count_, tables);
    const int64_t owners = Split::for_threads(count_ + segments_, cost, site.threads).parts();
    by_segments_ = Split(segments_, std::min<int64_t>(owners, site.threads));
    if (by_values_.parts() > 1)
      scratch_.add_bytes((by_values_.parts() - 1) * segments_ * width_ * size_of(site.dtype(0)));
  }

  void run(const Invocation& call) const override {
    const Ids ids = ids_.read(call);
    const auto sum = [&](int64_t first, int64_t count, int64_t lowest, int64_t segments, T* table) {
      std::fill_n(table + lowest * width_, segments * width_, T{0});
      const T* values = call.operand<T>(0) + first * width_;
      if constexpr (std::is_integral_v<T>) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t id = ids[first + i];
          if (lowest <= id && id < lowest + segments) add(values + i * width_, table + id * width_, width_);
        }
      } else {
        routines_.scatter_rows(values, width_, ids.from(first), count, lowest, lowest + segments, table);
      }
    };
    const auto table = [&](int64_t part) {
      return part == 0 ? call.result<T>() : call.scratch_at<T>(0) + (part - 1) * segments_ * width_;
    };
    if (by_values_.parts() <= 1) {
      by_segments_.run(call.team,
                       [&](int64_t first, int64_t count, int) { sum(0, count_, first, count, table(0)); });
      return;
    }
    call.team.for_each(by_values_.parts(), [&](int64_t part, int) {
      sum(by_values_.first(part), by_values_.size(part), 0, segments_, table(part));
    });
    by_segments_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t part = 1; part < by_values_.parts(); ++part) {
        add(table(part) + first * width_, table(0) + first * width_, count * width_);
      }
    });
  }

 private:
  void add(const T* values, T* sums, int64_t count) const {
    if constexpr (std::is_floating_point_v<T>) {
      routines_.move_rows({values}, {}, {sums}, 1, count, true);
    } else if (count < routines_.lanes) {
      // Integers wrap around.
      for (int64_t i = 0; i < count; ++i) __builtin_add_overflow(sums[i], values[i], sums + i);
    } else {
      add_integers_(sums, values, values, sums, count);
    }
  }

  const Routines& routines_;
  MapRoutine add_integers_;
  int64_t count_, segments_, width_;
  CheckedIds ids_;
  Split by_values_, by_segments_;
};

}  // namespace

std::unique_ptr<Kernel> make_take(const Site& site) { return std::make_unique<Take>(site); }

std::unique_ptr<Kernel> make_scatter_add(const Site& site) {
  if (site.dtype(0) == DType::kInt32) return std::make_unique<ScatterAdd<int32_t>>(site);
  if (site.dtype(0) == DType::kInt64) return std::make_unique<ScatterAdd<int64_t>>(site);
  return std::make_unique<ScatterAdd<float>>(site);
}

}  // namespace wootz::cpu
