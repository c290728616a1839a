// Resampling, with the channels in the lanes.

#include "cpu/resampling_routines.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::WOOTZ_ISA {
namespace {

// The taps of one place.
struct Place {
  const int64_t* sources;
  const float* weights;
  int64_t count;

  HWY_INLINE Place(const ir::Taps& taps, int64_t place)
      : sources(taps.sources.data() + taps.starts[place]),
        weights(taps.weights.data() + taps.starts[place]),
        count(taps.starts[place + 1] - taps.starts[place]) {}
};

HWY_FLATTEN void sum(const Resampling& resampling, const float* image, int64_t row, float* result) {
  const int64_t channels = resampling.channels;
  const int64_t row_stride = resampling.width * channels;
  const Place down(resampling.rows, row);
  const bool copies_row = down.count == 1 && down.weights[0] == 1;
  for (int64_t column = 0, run = 0; column < resampling.columns.places();
       column += run, result += run * channels) {
    const Place across(resampling.columns, column);
    run = copies_row ? resampling.runs[column] : 0;
    if (run > 0) {
      copy_bytes(image + down.sources[0] * row_stride + across.sources[0] * channels, result,
                 run * channels * sizeof(float));
      continue;
    }
    run = 1;
    for_each_piece(channels, [&](auto piece, int64_t channel) HWY_ATTR {
      auto total = hn::Zero(piece);
      for (int64_t i = 0; i < down.count; ++i) {
        const float* line = image + down.sources[i] * row_stride + channel;
        auto part = hn::Zero(piece);
        for (int64_t j = 0; j < across.count; ++j) {
          part = hn::MulAdd(hn::LoadU(piece, line + across.sources[j] * channels),
                            hn::Set(piece, across.weights[j]), part);
        }
        total = hn::MulAdd(part, hn::Set(piece, down.weights[i]), total);
      }
      hn::StoreU(total, piece, result + channel);
    });
  }
}

HWY_FLATTEN void interpolate(const Resampling& resampling, const float* image, int64_t row, float* result) {
  const int64_t channels = resampling.channels;
  const Place down(resampling.rows, row);
  const float* top = image + down.sources[0] * resampling.width * channels;
  const float* bottom = image + down.sources[1] * resampling.width * channels;
  const float descent = down.weights[1];
  for (int64_t column = 0; column < resampling.columns.places(); ++column, result += channels) {
    const Place across(resampling.columns, column);
    const int64_t left = across.sources[0] * channels;
    const int64_t right = across.sources[1] * channels;
    const float advance = across.weights[1];
    const auto blend = [&](auto piece, int64_t channel) HWY_ATTR {
      const auto between = [&](auto a, auto b, float fraction)
                               HWY_ATTR { return hn::MulAdd(b - a, hn::Set(piece, fraction), a); };
      const auto along = [&](const float* line) HWY_ATTR {
        return between(hn::LoadU(piece, line + left), hn::LoadU(piece, line + right), advance);
      };
      hn::StoreU(between(along(top + channel), along(bottom + channel), descent), piece, result + channel);
    };
    // A colour pixel goes as four floats, unless it ends its row: the next pixel overwrites the fourth.
    if (channels == 3 && column + 1 < resampling.columns.places() &&
        across.sources[1] + 1 < resampling.width) {
      blend(hn::FixedTag<float, 4>(), 0);
    } else {
      for_each_piece(channels, blend);
    }
  }
}

}  // namespace

void add_resampling_routines(Routines& routines) {
  static constexpr ResamplingRoutines kTable = {sum, interpolate};
  routines.resampling = &kTable;
}

}  // namespace wootz::cpu::WOOTZ_ISA
HWY_AFTER_NAMESPACE();
