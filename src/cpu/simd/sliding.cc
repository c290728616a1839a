#include <array>

#include "cpu/simd/vectors.h"
#include "cpu/sliding_routines.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

constexpr int kSide = 3;

// A vector of channels strides through memory, which no processor foresees. So the next rows are fetched in
// order, as fast as these are used.
class Fetcher {
 public:
  HWY_INLINE explicit Fetcher(const SlidingRows& p, const float* target) {
    const int64_t next = p.first + p.count;
    const int64_t row =
        next / p.y.target * p.y.source + next % p.y.target * p.stride + kSide - p.stride - p.y.padding;
    source_ = reinterpret_cast<uintptr_t>(p.source) + row * p.x.source * p.channels * sizeof(float);
    target_ = reinterpret_cast<uintptr_t>(target) + next * p.x.target * p.channels * sizeof(float);
  }

  // For a pixel of the target.
  template <int kStride>
  HWY_INLINE void advance() {
    constexpr size_t kSourceBytes = sizeof(Vector) * kStride * kStride;
    fetch(std::exchange(target_, target_ + sizeof(Vector)));
    for (size_t i = 0; i < kSourceBytes; i += kAlignment) fetch(source_ + i);
    source_ += kSourceBytes;
  }

 private:
  HWY_INLINE static void fetch(uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }

  uintptr_t source_, target_;
};

// A row of the source under the taps [kTop, kBottom), which are those inside the image.
template <int kTop, int kBottom>
struct Strip {
  // Calls `visit(y, vector)` down a column.
  template <typename Visitor>
  HWY_INLINE void down(int64_t column, const Visitor& visit) const {
    HWY_UNROLL(3)
    for (int y = kTop; y < kBottom; ++y) visit(y, load(start + (y - kTop) * row_stride + column * channels));
  }

  const float* start;
  int64_t row_stride, channels;
};

// Each pixel of the target has a vector, which `work` opens, takes through its taps, and closes. With a
// stride of 1, three are open at once, and a column of the source serves them all.
template <typename AnyStrip, typename Work>
HWY_INLINE void slide_by_one(SlidingRows::Axis x, AnyStrip strip, int64_t at, Work& work, Fetcher& fetcher) {
  Vector open[kSide] = {hn::Zero(kFloats), hn::Zero(kFloats), hn::Zero(kFloats)};
  // `pixel` is the one that opens.
  const auto step = [&](int64_t pixel, auto is_inside) HWY_ATTR {
    const auto exists = [&](int tap) { return is_inside || (pixel >= tap && pixel - tap < x.target); };
    open[2] = open[1];
    open[1] = open[0];
    if (exists(0)) open[0] = work.open(at + pixel * strip.channels);
    if (const int64_t column = pixel - x.padding; is_inside || (column >= 0 && column < x.source)) {
      strip.down(column, [&](int y, Vector value) HWY_ATTR {
        HWY_UNROLL(3)
        for (int tap = 0; tap < kSide; ++tap) {
          if (Work::kIgnoresClosed || exists(tap)) work.add(y * kSide + tap, value, open[tap]);
        }
      });
    }
    if (!exists(2)) return;
    work.close(at + (pixel - 2) * strip.channels, open[2]);
    fetcher.advance<1>();
  };
  step(0, std::false_type());
  step(1, std::false_type());
  int64_t pixel = 2;
  for (; pixel < x.target; ++pixel) step(pixel, std::true_type());
  for (; pixel < x.target + 2; ++pixel) step(pixel, std::false_type());
}

template <typename AnyStrip, typename Work>
HWY_INLINE void slide_by_two(SlidingRows::Axis x, AnyStrip strip, int64_t at, Work& work, Fetcher& fetcher) {
  for (int64_t pixel = 0; pixel < x.target; ++pixel, at += strip.channels) {
    Vector open = work.open(at);
    HWY_UNROLL(3)
    for (int tap = 0; tap < kSide; ++tap) {
      const int64_t column = 2 * pixel + tap - x.padding;
      if ((tap == 0 && column < 0) || (tap == 2 && column >= x.source)) continue;
      strip.down(column, [&](int y, Vector value) HWY_ATTR { work.add(y * kSide + tap, value, open); });
    }
    work.close(at, open);
    fetcher.advance<2>();
  }
}

template <int kStride, typename Work>
HWY_INLINE void slide_rows(const SlidingRows& p, int64_t channel, Work& work, Fetcher& fetcher) {
  const int64_t row_stride = p.x.source * p.channels;
  int64_t image = p.first / p.y.target;
  int64_t y = p.first % p.y.target;
  for (int64_t row = p.first; row < p.first + p.count; ++row) {
    const int64_t top = y * kStride - p.y.padding;
    const float* start = p.source + (image * p.y.source + std::max<int64_t>(top, 0)) * row_stride + channel;
    const auto slide = [&](auto strip) HWY_ATTR {
      const int64_t at = row * p.x.target * p.channels + channel;
      kStride == 1 ? slide_by_one(p.x, strip, at, work, fetcher)
                   : slide_by_two(p.x, strip, at, work, fetcher);
    };
    if (top < 0) {
      slide(Strip<1, 3>{start, row_stride, p.channels});
    } else if (top + kSide > p.y.source) {
      slide(Strip<0, 2>{start, row_stride, p.channels});
    } else {
      slide(Strip<0, 3>{start, row_stride, p.channels});
    }
    if (++y < p.y.target) continue;
    y = 0;
    ++image;
  }
}

// A pixel's vector is its sum.
struct Filter {
  static constexpr bool kIgnoresClosed = true;

  HWY_INLINE static Vector open(int64_t /*at*/) { return hn::Zero(kFloats); }
  HWY_INLINE void add(int tap, Vector value, Vector& sum) const {
    sum = hn::MulAdd(value, weights[tap], sum);
  }
  HWY_INLINE void close(int64_t at, Vector sum) const { store(sum, target + at); }

  float* target;
  Vector weights[kSide * kSide];
};

// A pixel's vector is its gradient.
struct Correlation {
  static constexpr bool kIgnoresClosed = false;

  HWY_INLINE Vector open(int64_t at) const { return load(gradient + at); }
  HWY_INLINE void add(int tap, Vector value, Vector slope) {
    sums[tap] = hn::MulAdd(value, slope, sums[tap]);
  }
  HWY_INLINE static void close(int64_t /*at*/, Vector /*slope*/) {}

  const float* gradient;
  Vector sums[kSide * kSide];
};

template <int kStride>
HWY_FLATTEN void filter_by(const SlidingRows p, const float* weights, bool is_turned, float* target) {
  Fetcher fetcher(p, target);
  for (int64_t channel = 0; channel < p.channels; channel += kLanes) {
    Filter work;
    work.target = target;
    HWY_UNROLL(9)
    for (int tap = 0; tap < kSide * kSide; ++tap)
      work.weights[tap] = load(weights + (is_turned ? kSide * kSide - 1 - tap : tap) * p.channels + channel);
    slide_rows<kStride>(p, channel, work, fetcher);
  }
}

template <int kStride>
HWY_FLATTEN void correlate_by(const SlidingRows p, const float* gradient, float* sums) {
  Fetcher fetcher(p, gradient);
  for (int64_t channel = 0; channel < p.channels; channel += kLanes) {
    Correlation work;
    work.gradient = gradient;
    HWY_UNROLL(9)
    for (Vector& sum : work.sums) sum = hn::Zero(kFloats);
    slide_rows<kStride>(p, channel, work, fetcher);
    HWY_UNROLL(9)
    for (int tap = 0; tap < kSide * kSide; ++tap) {
      float* const sum = sums + tap * p.channels + channel;
      store(load(sum) + work.sums[tap], sum);
    }
  }
}

void filter(const SlidingRows& rows, const float* weights, bool is_turned, float* target) {
  (rows.stride == 1 ? filter_by<1> : filter_by<2>)(rows, weights, is_turned, target);
}

void correlate(const SlidingRows& rows, const float* gradient, float* sums) {
  (rows.stride == 1 ? correlate_by<1> : correlate_by<2>)(rows, gradient, sums);
}

}  // namespace

void add_sliding_routines(Routines& routines) {
  static constexpr SlidingRoutines kTable = {filter, correlate};
  routines.sliding = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
