#include "cpu/kernels/kernels.h"
#include "cpu/resampling_routines.h"

namespace wootz::cpu {
namespace {

Dims find_runs(const ir::Taps& taps) {
  Dims runs(taps.places() + 1, 0);
  for (int64_t place = taps.places() - 1; place >= 0; --place) {
    const int64_t tap = taps.starts[place];
    if (taps.starts[place + 1] != tap + 1 || taps.weights[tap] != 1) continue;
    const bool goes_on = runs[place + 1] > 0 && taps.sources[tap + 1] == taps.sources[tap] + 1;
    runs[place] = goes_on ? runs[place + 1] + 1 : 1;
  }
  return runs;
}

class Resample final : public Kernel {
 public:
  explicit Resample(const Site& site)
      : routine_(site.node.attributes.get<bool>("interpolates") ? site.routines.resampling->interpolate
                                                                : site.routines.resampling->sum),
        resampling_{ir::Taps::of(site.node.attributes, "row"), ir::Taps::of(site.node.attributes, "column"),
                    site.shape(0)[2], site.shape(0)[3]},
        image_(site.shape(0).count(1, 4)),
        line_(site.result_shape().count(2, 4)) {
    resampling_.runs = find_runs(resampling_.columns);
    const int64_t taps = divide_up(resampling_.rows.sources.rank(), resampling_.rows.places()) *
                         resampling_.columns.sources.rank();
    const int64_t pieces = 2 + resampling_.channels / site.routines.lanes;
    lines_ = Split::for_threads(site.result_shape().count(0, 2),
                                static_cast<double>(taps) * static_cast<double>(pieces), site.threads);
  }

  void run(const Invocation& call) const override {
    const int64_t rows = resampling_.rows.places();
    lines_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t line = first; line < first + count; ++line) {
        routine_(resampling_, call.operand<float>(0) + line / rows * image_, line % rows,
                 call.result<float>() + line * line_);
      }
    });
  }

 private:
  ResamplingRoutines::Routine routine_;
  Resampling resampling_;
  int64_t image_, line_;  // The floats in an image of the input, and in a row of the result.
  Split lines_;
};

}  // namespace

std::unique_ptr<Kernel> make_resample(const Site& site) { return std::make_unique<Resample>(site); }

}  // namespace wootz::cpu
