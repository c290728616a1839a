#include "cpu/convolution_routines.h"
#include "cpu/simd/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// The last vector of a row whose columns do not fill it.
HWY_NOINLINE void put_ragged(const float* sums, float* target, int64_t count, bool accumulate) {
  for_each_piece(count, [&](auto piece, int64_t i) HWY_ATTR {
    const auto sum = hn::LoadU(piece, sums + i);
    hn::StoreU(accumulate ? sum + hn::LoadU(piece, target + i) : sum, piece, target + i);
  });
}

template <int kRows, int kVectors, bool kIsRagged>
HWY_INLINE void multiply_tile(const GatheredProduct& p, const RowPlace* rows) {
  constexpr int64_t kWidth = kVectors * kLanes;
  Vector sums[kRows][kVectors];
  const float* sources[kRows];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    sources[row] = p.source + rows[row].source;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = hn::Zero(kFloats);
      __builtin_prefetch(p.target + rows[row].target + v * kLanes, 1);
    }
  }
  const int64_t step = p.source_step;
  for (const Segment& segment : p.segments) {
    const float* panel = p.panel + segment.first_row * kWidth;
    const float* const end = panel + segment.length * kWidth;
    int64_t at = segment.source;
    do {
      Vector weights[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) weights[v] = load(panel + v * kLanes);
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Vector element = splat(sources[row][at]);
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(element, weights[v], sums[row][v]);
      }
      at += step;
      asm("" : "+r"(at));  // Or the compiler advances a pointer for each row.
      panel += kWidth;
    } while (panel != end);
  }

  constexpr int kWhole = kIsRagged ? kVectors - 1 : kVectors;
  const bool accumulate = p.accumulate;
  HWY_ALIGN float last[kRows][kLanes];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    float* const target = p.target + rows[row].target;
    HWY_UNROLL(4)
    for (int v = 0; v < kWhole; ++v)
      store(accumulate ? sums[row][v] + load(target + v * kLanes) : sums[row][v], target + v * kLanes);
    if constexpr (kIsRagged) store(sums[row][kWhole], last[row]);
  }
  for (int row = 0; kIsRagged && row < kRows; ++row)
    put_ragged(last[row], p.target + rows[row].target + kWhole * kLanes, p.columns % kLanes, accumulate);
}

// Tiles of kRows, then lower ones for the rest. Two of half the height beat one full and one very low.
template <int kVectors, bool kIsRagged, int kRows = tile_rows(kVectors)>
HWY_NOINLINE void multiply_rows(const GatheredProduct& p, const RowPlace* rows, int64_t count,
                                Prefetcher& prefetcher) {
  for (; count >= kRows && (kRows < 4 || count != kRows + 1); count -= kRows, rows += kRows) {
    prefetcher.visit();
    multiply_tile<kRows, kVectors, kIsRagged>(p, rows);
  }
  if constexpr (kRows > 1) {
    if (count > 0) multiply_rows<kVectors, kIsRagged, kRows - 1>(p, rows, count, prefetcher);
  }
}

template <int kVectors = kPanelVectors>
void multiply(const GatheredProduct& p) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes) return multiply<kVectors - 1>(p);
  }
  const int64_t count = std::ssize(p.rows);
  Prefetcher prefetcher(p.ahead, std::max<int64_t>(count / tile_rows(kVectors), 1));
  p.columns % kLanes == 0 ? multiply_rows<kVectors, false>(p, p.rows.data(), count, prefetcher)
                          : multiply_rows<kVectors, true>(p, p.rows.data(), count, prefetcher);
}

template <int kColumns, int kRows = kColumns == 1 ? 8 : 4>
void multiply_thin_rows(const GatheredProduct& p, std::span<const RowPlace> rows) {
  for (; rows.size() >= kRows; rows = rows.subspan(kRows)) {
    Vector sums[kRows][kColumns];
    const float* sources[kRows];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      sources[row] = p.source + rows[row].source;
      for (Vector& sum : sums[row]) sum = hn::Zero(kFloats);
    }
    for (const Segment& segment : p.segments) {
      for (int64_t i = 0; i < segment.length; i += kLanes) {
        Vector weights[kColumns];
        for (int j = 0; j < kColumns; ++j)
          weights[j] = load(p.panel + j * p.source_step + segment.first_row + i);
        HWY_UNROLL(8)
        for (int row = 0; row < kRows; ++row) {
          const Vector elements = load(sources[row] + segment.source + i);
          for (int j = 0; j < kColumns; ++j) sums[row][j] = hn::MulAdd(elements, weights[j], sums[row][j]);
        }
      }
    }
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      float* const target = p.target + rows[row].target;
      for (int j = 0; j < kColumns; ++j)
        target[j] = hn::GetLane(hn::SumOfLanes(kFloats, sums[row][j])) + (p.accumulate ? target[j] : 0);
    }
  }
  if constexpr (kRows > 1) multiply_thin_rows<kColumns, 1>(p, rows);
}

void multiply_thin(const GatheredProduct& p) {
  static_assert(ConvolutionRoutines::kMostThinColumns == 3);
  (p.columns == 1   ? multiply_thin_rows<1>
   : p.columns == 2 ? multiply_thin_rows<2>
                    : multiply_thin_rows<3>)(p, p.rows);
}

// Fetches what a DepthwisePixels says is next, evenly over its pixels and channels.
class DepthwisePrefetcher {
 public:
  HWY_INLINE DepthwisePrefetcher(const DepthwisePixels& p, int64_t rounds)
      : source_(p.source_ahead, visits(p, rounds)), target_(p.target_ahead, visits(p, rounds)) {}

  HWY_INLINE void visit(int64_t channel) {
    if (channel % kChannels != 0) return;
    source_.visit();
    target_.visit();
  }

 private:
  static constexpr int64_t kChannels = 16;

  static int64_t visits(const DepthwisePixels& p, int64_t rounds) {
    return std::max<int64_t>(rounds, 1) * divide_up(p.channels, kChannels);
  }

  Prefetcher source_, target_;
};

// Several pixels at once share the loads of the weights, and hide the latency of the sums.
template <int kRows = 8>
void filter_depthwise(const DepthwisePixels& p, const float* weights, float* target) {
  const int64_t channels = p.channels;
  const RowPlace* rows = p.rows.data();
  int64_t count = std::ssize(p.rows);
  DepthwisePrefetcher prefetcher(p, count / kRows);
  for (; count >= kRows; count -= kRows, rows += kRows) {
    const float* sources[kRows];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) sources[row] = p.source + rows[row].source;
    for_each_piece(channels, [&](auto piece, int64_t channel) HWY_ATTR {
      prefetcher.visit(channel);
      decltype(hn::Zero(piece)) sums[kRows];
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) sums[row] = hn::Zero(piece);
      for (const Segment& tap : p.taps) {
        const auto weight = hn::LoadU(piece, weights + tap.first_row * channels + channel);
        int64_t at = tap.source + channel;
        asm("" : "+r"(at));  // Or the compiler adds the channel to each row's pointer, and spills them.
        HWY_UNROLL(8)
        for (int row = 0; row < kRows; ++row)
          sums[row] = hn::MulAdd(hn::LoadU(piece, sources[row] + at), weight, sums[row]);
      }
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) hn::StoreU(sums[row], piece, target + rows[row].target + channel);
    });
  }
  if constexpr (kRows > 1) {
    if (count > 0)
      filter_depthwise<kRows / 2>({p.rows.last(count), p.taps, channels, p.source}, weights, target);
  }
}

// Several taps at once share the loads of the gradient.
template <int kTaps = 9>
void correlate_depthwise(const DepthwisePixels& p, const float* gradient, float* sums) {
  constexpr int64_t kBand = 32;  // Pixels, whose cache lines the next vector of channels finds in L1.
  const int64_t channels = p.channels;
  const Segment* taps = p.taps.data();
  int64_t count = std::ssize(p.taps);
  DepthwisePrefetcher prefetcher(p, count / kTaps * divide_up(std::ssize(p.rows), kBand));
  for (; count >= kTaps; count -= kTaps, taps += kTaps) {
    for (int64_t band = 0; band < std::ssize(p.rows); band += kBand) {
      const std::span<const RowPlace> rows = p.rows.subspan(band, std::min(kBand, std::ssize(p.rows) - band));
      for_each_piece(channels, [&](auto piece, int64_t channel) HWY_ATTR {
        prefetcher.visit(channel);
        decltype(hn::Zero(piece)) products[kTaps];
        const float* sources[kTaps];
        HWY_UNROLL(9)
        for (int tap = 0; tap < kTaps; ++tap) {
          products[tap] = hn::Zero(piece);
          sources[tap] = p.source + taps[tap].source + channel;
        }
        for (const RowPlace& row : rows) {
          const auto slope = hn::LoadU(piece, gradient + row.target + channel);
          HWY_UNROLL(9)
          for (int tap = 0; tap < kTaps; ++tap)
            products[tap] = hn::MulAdd(hn::LoadU(piece, sources[tap] + row.source), slope, products[tap]);
        }
        HWY_UNROLL(9)
        for (int tap = 0; tap < kTaps; ++tap) {
          float* const sum = sums + taps[tap].first_row * channels + channel;
          hn::StoreU(hn::LoadU(piece, sum) + products[tap], piece, sum);
        }
      });
    }
  }
  if constexpr (kTaps > 1) {
    constexpr int kFewer = kTaps == 9 ? 6 : kTaps == 6 ? 4 : kTaps / 2;
    if (count > 0)
      correlate_depthwise<kFewer>({p.rows, p.taps.last(count), channels, p.source}, gradient, sums);
  }
}

}  // namespace

void add_convolution_routines(Routines& routines) {
  static constexpr ConvolutionRoutines kTable = {multiply<>, multiply_thin, filter_depthwise<>,
                                                 correlate_depthwise<>};
  routines.convolution = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
