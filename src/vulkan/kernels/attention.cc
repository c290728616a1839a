// A workgroup goes through an item, such as a head, in blocks of whole rows of scores that stay in its
// registers. With few items their rows are shared out too, and each part has its own terms of the sums over
// rows.

#include <algorithm>
#include <bit>

#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/score_program.h"

namespace wootz::vulkan {
namespace {

// With more, of 16 scores each, a device would spill them.
constexpr int64_t kMostRegisters = 8;

class Attention {
 public:
  explicit Attention(const Site& site)
      : site_(site),
        body_(*site.attributes().get<ir::Region>("body")),
        scores_(site.attributes().get<Shape>("scores")),
        products_(ir::AttentionProducts::of(body_)),
        program_(ScoreProgram::of(body_, scores_, products_)),
        across_(divide_up(scores_[2], 4)),
        invocations_(choose_invocations()) {}

  void plan() {
    if (!fits()) {
      site_.run_plainly(body_, site_.operands(), site_.results());
      return;
    }
    cut_rows();
    tensors_ = site_.operands();
    for (const ir::AttentionProducts::Sink& sink : products_.sinks) {
      const Extent result = site_.result(sink.result);
      tensors_.push_back(has_terms(sink) ? site_.scratch(parts_ * result.bytes) : result);
    }
    launch();
    for (const ir::AttentionProducts::Sink& sink : products_.sinks) {
      if (!has_terms(sink)) continue;
      site_.add_up(tensors_[site_.operands().size() + sink.result],
                   {1, parts_, site_.result_shape(sink.result).count()}, site_.result(sink.result));
    }
  }

 private:
  int64_t choose_invocations() const {
    constexpr int64_t kFew = 64;
    constexpr int64_t kMany = 256;
    constexpr int64_t kSharedBytesOfEach = 6 * kQuadBytes;
    if (divide_up(scores_[1], 4) * across_ <= kFew) return kFew;
    const Limits& limits = site_.limits();
    return static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::min({kMany, limits.invocations, limits.shared_bytes / kSharedBytesOfEach})));
  }

  bool fits() const {
    const auto inputs = std::ranges::count(site_.operands(), Extent::Area::kInput, &Extent::area);
    return program_ && program_->registers <= kMostRegisters && across_ <= invocations_ &&
           scores_.count() <= UINT32_MAX && inputs <= kWindows / 2 &&
           site_.operands().size() + site_.results().size() <= score_codes::kMostTensors;
  }

  int64_t total_depth() const {
    int64_t depth = 0;
    for (const ScoreProgram::Step& step : program_->steps) depth += step.depth;
    return depth;
  }

  void cut_rows() {
    constexpr int64_t kTurnsInStep = 40;
    const int64_t down = divide_up(scores_[1], 4);
    const int64_t blocks = divide_up(down, invocations_ / across_);
    block_rows_ = 4 * divide_up(down, blocks);
    int64_t part_blocks = divide_up(blocks, divide_up(2 * site_.limits().cores, scores_[0]));
    // More parts take more memory, so only the drivers that limit turns get them for that.
    if (site_.limits().is_software) {
      const int64_t turns = kTurnsInStep * std::ssize(program_->steps) + 2 * total_depth();
      part_blocks = std::clamp<int64_t>(kMostTurns / turns, 1, part_blocks);
    }
    part_rows_ = part_blocks * block_rows_;
    parts_ = divide_up(scores_[1], part_rows_);
  }

  bool has_terms(const ir::AttentionProducts::Sink& sink) const { return sink.sums_rows && parts_ > 1; }

  int64_t part_stride(int tensor) const {
    const auto result = static_cast<int>(tensor - std::ssize(site_.operands()));
    return result >= 0 && has_terms(products_.sinks[result]) ? site_.result_shape(result).count() : 0;
  }

  bool is_in_quads(const ScoreProgram::Matrices& matrices) const {
    const ir::Stack lines = matrices.stack.column_stride == 1 ? matrices.stack : matrices.stack.transposed();
    const auto is_aligned = [](int64_t count) { return count % 4 == 0; };
    return has_quads(tensors_[matrices.tensor], lines.row_stride) && is_aligned(lines.columns) &&
           is_aligned(lines.items.offset) &&
           (lines.items.shape.count() == 1 || std::ranges::all_of(lines.items.strides, is_aligned));
  }

  Reads table_of(const std::vector<uint32_t>& words) const {
    return {site_.constant(std::as_bytes(std::span(words)))};
  }

  void launch() const {
    std::vector<uint32_t> steps;
    for (const ScoreProgram::Step& step : program_->steps) {
      steps.insert(steps.end(),
                   {step.code | step.operand << 8 | (step.is_swapped ? score_codes::kIsSwapped : 0),
                    step.first, step.second, step.depth});
    }
    std::vector<uint32_t> stacks;
    std::vector<uint32_t> starts;
    bool are_in_quads = true;
    for (const ScoreProgram::Matrices& matrices : program_->stacks) {
      stacks.insert(stacks.end(),
                    {to_word(matrices.tensor), to_word(std::ssize(starts)),
                     to_word(matrices.stack.row_stride), to_word(matrices.stack.column_stride)});
      starts.push_back(to_word(part_stride(matrices.tensor)));
      for (int64_t item = 0; item < scores_[0]; ++item)
        starts.push_back(to_word(matrices.stack.items.locate(item)));
      are_in_quads = are_in_quads && (!matrices.is_of_product || is_in_quads(matrices));
    }
    // A spare register costs less than another pipeline.
    const int64_t registers = round_up(std::max<int64_t>(program_->registers, 1), 2);
    Launch launch{.shader = "attention",
                  .constants = {invocations_, invocations_, are_in_quads, registers},
                  .parameters = {table_of(steps), table_of(stacks), table_of(starts), program_->steps.size(),
                                 scores_[1], scores_[2], block_rows_, part_rows_, parts_},
                  .groups = scores_[0] * parts_,
                  .flops = static_cast<double>(scores_.count()) *
                           static_cast<double>(4 * total_depth() + 16 * std::ssize(program_->steps))};
    for (size_t i = 0; i < tensors_.size(); ++i) {
      launch.parameters.push_back(i < site_.operands().size() ? Parameter(Reads{tensors_[i]})
                                                              : Parameter(Writes{tensors_[i]}));
    }
    site_.launch(launch);
  }

  const Site& site_;
  const ir::Graph& body_;
  const Shape& scores_;
  ir::AttentionProducts products_;
  std::optional<ScoreProgram> program_;
  int64_t across_, invocations_;  // Those that a row takes, and all.
  int64_t block_rows_ = 0, part_rows_ = 0, parts_ = 0;
  std::vector<Extent> tensors_;
};

}  // namespace

void plan_attention(const Site& site) { Attention(site).plan(); }

}  // namespace wootz::vulkan
