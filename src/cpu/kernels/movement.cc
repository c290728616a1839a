#include "cpu/kernels/kernels.h"

namespace wootz::cpu {
namespace {

constexpr double kCyclesPerElement = 0.4;

class WindowCopy final : public Kernel {
 public:
  WindowCopy(const Site& site, ir::Window window)
      : routines_(site.routines),
        window_(std::move(window)),
        size_(size_of(site.dtype(0))),
        split_(Split::for_threads(window_.shape.count(), kCyclesPerElement, site.threads, kAlignment)) {}

  void run(const Invocation& call) const override {
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      routines_.read_window(window_, size_, call.operand(0), call.result() + first * size_, first, count);
    });
  }

 private:
  const Routines& routines_;
  ir::Window window_;
  int64_t size_;
  Split split_;
};

// A window whose source is contiguous along `axis`, and whose result along the last: a stack of matrices to
// transpose, which goes in square blocks so that both sides use whole cache lines.
class Transposition final : public Kernel {
 public:
  Transposition(const Site& site, const ir::Window& window, int64_t axis)
      : routines_(site.routines),
        sources_(window),
        targets_(ir::Window::whole(window.shape)),
        rows_(window.shape.back()),
        columns_(window.shape[axis]),
        source_stride_(window.strides.back()),
        target_stride_(targets_.strides[axis]) {
    for (ir::Window* corners : {&sources_, &targets_}) {
      for (const int64_t blocked : {axis, window.shape.rank() - 1}) {
        corners->shape[blocked] = divide_up(window.shape[blocked], kBlock);
        corners->strides[blocked] *= kBlock;
      }
    }
    blocks_after_axis_ = sources_.shape.count(axis + 1, sources_.shape.rank());
    const auto block_count = static_cast<double>(std::min(rows_, kBlock) * std::min(columns_, kBlock));
    split_ = Split::for_threads(sources_.shape.count(), block_count, site.threads);
  }

  void run(const Invocation& call) const override {
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t block = first; block < first + count; ++block) {
        const int64_t row = block % divide_up(rows_, kBlock) * kBlock;
        const int64_t column = block / blocks_after_axis_ % divide_up(columns_, kBlock) * kBlock;
        routines_.transpose({call.operand<float>(0) + sources_.locate(block), source_stride_},
                            {call.result<float>() + targets_.locate(block), target_stride_},
                            std::min(kBlock, rows_ - row), std::min(kBlock, columns_ - column));
      }
    });
  }

 private:
  static constexpr int64_t kBlock = 64;

  const Routines& routines_;
  ir::Window sources_, targets_;  // The first element of each block.
  int64_t rows_, columns_, source_stride_, target_stride_;
  int64_t blocks_after_axis_ = 0;
  Split split_;
};

// Writes each of the first operands to its window on the result, over the last operand if that is a
// background.
class Assemble final : public Kernel {
 public:
  Assemble(const Site& site, const std::vector<ir::Window>& windows)
      : routines_(site.routines),
        size_(size_of(site.dtype(0))),
        background_{{site.result_shape().count()}, {0}, 0} {
    int64_t covered = 0;
    for (const ir::Window& window : windows) {
      windows_.push_back(window.collapsed());
      counts_.push_back(window.shape.count());
      covered += counts_.back();
    }
    if (covered < background_.shape[0])
      fill_ = Split::for_threads(background_.shape[0], kCyclesPerElement, site.threads, kAlignment);
    parts_ = Split::for_threads(covered, kCyclesPerElement, site.threads).parts();
  }

  void run(const Invocation& call) const override {
    const auto operands = static_cast<int>(windows_.size());
    fill_.run(call.team, [&](int64_t first, int64_t count, int) {
      routines_.read_window(background_, size_, call.operand(operands), call.result() + first * size_, first,
                            count);
    });
    // A task copies the same fraction of each operand, so it fills one band of rows.
    call.team.for_each(parts_, [&](int64_t part, int) {
      for (int i = 0; i < operands; ++i) {
        const int64_t first = counts_[i] * part / parts_;
        routines_.write_window(windows_[i], size_, call.operand(i) + first * size_, call.result(), first,
                               counts_[i] * (part + 1) / parts_ - first);
      }
    });
  }

 private:
  const Routines& routines_;
  int64_t size_;
  ir::Window background_;
  std::vector<ir::Window> windows_;
  Dims counts_;
  Split fill_;
  int64_t parts_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_window(const Site& site) {
  ir::Window window = ir::Window::of(site.node.attributes).collapsed();
  const int64_t axis = std::ranges::find(window.strides, 1) - window.strides.begin();
  if (size_of(site.dtype(0)) == 4 && window.strides.back() > 1 && axis < window.shape.rank() &&
      std::min(window.shape[axis], window.shape.back()) >= 4) {
    return std::make_unique<Transposition>(site, window, axis);
  }
  return std::make_unique<WindowCopy>(site, std::move(window));
}

std::unique_ptr<Kernel> make_embed(const Site& site) {
  return std::make_unique<Assemble>(site, ir::Window::all_of(site.node.attributes));
}

std::unique_ptr<Kernel> make_join(const Site& site) {
  std::vector<ir::Window> windows;
  int64_t column = 0;
  for (int i = 0; i < std::ssize(site.node.operands); ++i) {
    windows.push_back({site.shape(i), {site.result_shape()[1], 1}, column});
    column += site.shape(i)[1];
  }
  return std::make_unique<Assemble>(site, windows);
}

}  // namespace wootz::cpu
