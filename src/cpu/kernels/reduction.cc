#include "cpu/kernels/reduction.h"

#include "cpu/kernels/kernels.h"

namespace wootz::cpu {

ReductionPass::ReductionPass(const Shape& shape, int64_t chunk, int threads)
    : length_(shape[1]),
      inner_(shape[2]),
      chunk_(chunk),
      chunks_(std::max<int64_t>(divide_up(length_, chunk), 1)),
      stride_(inner_) {
  int64_t outer = shape[0];
  if (inner_ == 1 && chunks_ == 1) {
    // Short lines that follow one another: a cell takes a strip of them.
    inner_ = std::exchange(outer, 1);
    line_distance_ = length_;
    strip_ = std::clamp<int64_t>(4096 / std::max<int64_t>(length_, 1), 1, strip_);
  }
  strips_ = divide_up(inner_, strip_);
  const auto cost = static_cast<double>(std::min(length_, chunk) * std::min(inner_, strip_));
  split_ = Split::for_threads(outer * chunks_ * strips_, 0.25 * cost + 20, threads);
}

void ReductionPass::run(const Team& team, FunctionRef<void(const Cell&)> work) const {
  split_.run(team, [&](int64_t first, int64_t count, int) {
    int64_t strip = first % strips_;
    int64_t chunk = first / strips_ % chunks_;
    int64_t outer = first / strips_ / chunks_;
    for (; count > 0; --count) {
      const int64_t row = chunk * chunk_;
      const int64_t column = strip * strip_;
      work(Cell{(outer * length_ + row) * inner_ + column * line_distance_, std::min(chunk_, length_ - row),
                std::min(strip_, inner_ - column), (outer * chunks_ + chunk) * inner_ + column});
      if (++strip < strips_) continue;
      strip = 0;
      if (++chunk < chunks_) continue;
      chunk = 0;
      ++outer;
    }
  });
}

Reduction::Reduction(const Site& site, ir::Function function, DType dtype, Shape shape, Layout& scratch)
    : routine_(site.routines.find_reduce(function, dtype)), size_(size_of(dtype)) {
  do {
    passes_.emplace_back(shape, shape[2] == 1 ? 4096 : 128, site.threads);
    shape[1] = passes_.back().chunks();
    if (shape[1] > 1) partials_.push_back(scratch.add_bytes(shape.count() * size_));
  } while (shape[1] > 1);
}

void Reduction::run(const Invocation& call, const std::byte* source, std::byte* result) const {
  for (size_t i = 0; i < passes_.size(); ++i) {
    std::byte* target = i < partials_.size() ? call.scratch + partials_[i] : result;
    passes_[i].run(call.team, [&](const ReductionPass::Cell& cell) {
      routine_(source + cell.source * size_, cell.length, cell.columns, passes_[i].stride(),
               target + cell.target * size_);
    });
    source = target;
  }
}

namespace {

class Reduce final : public Kernel {
 public:
  explicit Reduce(const Site& site)
      : reduction_(site, site.node.attributes.get<ir::Function>("function"), site.dtype(0), site.shape(0),
                   scratch_) {}

  void run(const Invocation& call) const override { reduction_.run(call, call.operand(0), call.result()); }

 private:
  Reduction reduction_;
};

class Locate final : public Kernel {
 public:
  explicit Locate(const Site& site)
      : routine_(
            site.routines.find_locate(site.node.attributes.get<ir::Function>("function"), site.dtype(0))),
        size_(size_of(site.dtype(0))),
        pass_(site.shape(0), kMaxCount, site.threads) {}

  void run(const Invocation& call) const override {
    pass_.run(call.team, [&](const ReductionPass::Cell& cell) {
      routine_(call.operand(0) + cell.source * size_, cell.length, cell.columns, pass_.stride(),
               call.result<int64_t>() + cell.target);
    });
  }

 private:
  LocateRoutine routine_;
  int64_t size_;
  ReductionPass pass_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduce(const Site& site) { return std::make_unique<Reduce>(site); }
std::unique_ptr<Kernel> make_locate(const Site& site) { return std::make_unique<Locate>(site); }

}  // namespace wootz::cpu
