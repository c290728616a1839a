// A task takes whole items, such as the heads of a batch, and goes through each in blocks of rows: the
// products that make scores, then the ScoreProgram, then the products that read scores. Operands are read and
// results written in whatever order of axes they have. With few items, their rows are also shared out.

#include <numeric>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/partial_sums.h"
#include "cpu/kernels/score_program.h"
#include "ir/ops/attention_products.h"

namespace wootz::cpu {
namespace {

// Enough depth for the sums over rows, and a multiple of the usual tiles' heights.
constexpr int64_t kBlockRows = 72;

using Factor = ir::AttentionProducts::Factor;

const float* row_of(const Factor& factor, const Invocation& call, int64_t item, int64_t row) {
  return call.operand<float>(factor.operand) + factor.stack.items.locate(item) +
         row * factor.stack.row_stride;
}

struct Source : ir::AttentionProducts::Source {
  int64_t packed = 0;
};

struct Sink : ir::AttentionProducts::Sink {
  int64_t packed = 0, buffer = 0;  // In the scratch.
  PartialSums sums = {};           // If it `sums_rows`.
};

// An operand or a result, as something to prefetch.
struct Stream {
  bool is_result;
  int index;
  ir::Stack stack;
};

// Where a task is. Each of an item's first products prefetches one stream for the next item.
struct Cursor {
  const Invocation& call;
  std::byte* own;
  int64_t item;
  size_t products = 0;
};

class Attention final : public Kernel {
 public:
  explicit Attention(const Site& site)
      : routines_(site.routines), scores_(site.node.attributes.get<Shape>("scores")) {
    const auto products = ir::AttentionProducts::of(*site.node.attributes.get<ir::Region>("body"));
    for (const auto& source : products.sources) sources_.push_back({source});
    for (const auto& sink : products.sinks) sinks_.push_back({sink});
    find_streams();
    cut_into_tasks(site.threads);

    Layout own;
    std::vector<int> blocks;
    const auto add_packed = [&](int64_t rows, int64_t columns) {
      return own.add_floats(rows * round_up(columns, routines_.lanes));
    };
    for (Source& source : sources_) {
      blocks.push_back(source.node);
      source.packed = add_packed(source.right.stack.rows, scores_[2]);
    }
    for (Sink& sink : sinks_) {
      blocks.push_back(sink.scores);
      sink.packed = add_packed(sink.sums_rows ? block_rows_ : scores_[2], sink.placement.columns);
      sink.buffer = add_packed(sink.sums_rows ? scores_[2] : block_rows_, sink.placement.columns);
    }
    program_.emplace(site, blocks, block_rows_, own);
    thread_bytes_ = own.bytes();
    scratch_.add_bytes(thread_bytes_ * site.threads);
    for (Sink& sink : sinks_) {
      if (sink.sums_rows) sink.sums = PartialSums(site, rows_.parts(), scratch_, sink.result);
    }
  }

  void run(const Invocation& call) const override {
    tasks_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      std::byte* own = call.scratch + thread * thread_bytes_;
      program_->begin(call, own);
      for (int64_t task = first; task < first + count; ++task) {
        run_item({call, own, task / rows_.parts()}, task % rows_.parts());
      }
    });
    for (const Sink& sink : sinks_) sink.sums.add_up(call);
  }

 private:
  // A head's rows are short and lie apart, which the processor's own prefetching does not follow.
  void find_streams() {
    constexpr int64_t kMaxFloats = 16 << 10;
    const auto add = [&](bool is_result, int index, const ir::Stack& stack) {
      const auto is_same = [&](const Stream& other) {
        return other.is_result == is_result && other.index == index;
      };
      if (stack.rows * stack.columns > kMaxFloats || std::ranges::any_of(streams_, is_same)) return;
      streams_.push_back({is_result, index, stack.column_stride == 1 ? stack : stack.transposed()});
    };
    for (const Source& source : sources_) {
      for (const Factor* factor : {&source.right, &source.left}) add(false, factor->operand, factor->stack);
    }
    for (const Sink& sink : sinks_) add(false, sink.factor.operand, sink.factor.stack);
    for (const Sink& sink : sinks_) add(true, sink.result, sink.placement);
  }

  void multiply(Cursor& at, Product product) const {
    if (at.products < streams_.size() && at.item + 1 < scores_[0]) {
      const auto& [is_result, index, stack] = streams_[at.products++];
      const float* data = is_result ? at.call.result<float>(index) : at.call.operand<float>(index);
      product.ahead = {data + stack.items.locate(at.item + 1), stack.columns, stack.rows, stack.row_stride};
    }
    routines_.multiply(product);
  }

  void cut_into_tasks(int threads) {
    int64_t depths = 16;  // For the work between the products.
    for (const Source& source : sources_) depths += source.left.stack.columns;
    for (const Sink& sink : sinks_) depths += sink.placement.columns;
    const double row_cycles =
        static_cast<double>(scores_[2] * depths) / static_cast<double>(2 * routines_.lanes);
    const int64_t parts = Split::for_threads(scores_.count(0, 2), row_cycles, threads).parts();
    const int64_t busy = std::min<int64_t>(parts, threads);
    rows_ = Split(scores_[1], scores_[0] >= 4 * busy ? 1 : busy / std::gcd(busy, scores_[0]), 4);
    tasks_ = Split(scores_[0] * rows_.parts(), busy == 1 ? 1 : 4 * parts);
    const int64_t rows = rows_.largest();
    block_rows_ = std::min(rows, round_up(divide_up(rows, divide_up(rows, kBlockRows)), 4));
  }

  static float* floats(std::byte* own, int64_t offset) { return reinterpret_cast<float*>(own + offset); }

  void pack(const Factor& factor, const float* corner, int64_t rows, float* target) const {
    const ir::Stack& stack = factor.stack;
    routines_.pack({corner, stack.row_stride, stack.column_stride, rows, stack.columns, target, rows});
  }

  // Where a sink's product goes before it is put in its place: in whole vectors, which are quicker.
  Rows<float> buffer(std::byte* own, const Sink& sink) const {
    return {floats(own, sink.buffer), round_up(sink.placement.columns, routines_.lanes)};
  }

  void place(std::byte* own, const Sink& sink, float* corner, int64_t rows) const {
    const ir::Stack& to = sink.placement;
    if (to.column_stride == 1) {
      routines_.move_rows(buffer(own, sink), {}, {corner, to.row_stride}, rows, to.columns, false);
    } else {
      routines_.transpose(buffer(own, sink), {corner, to.column_stride}, rows, to.columns);
    }
  }

  void run_item(Cursor at, int64_t part) const {
    const auto& [call, own, item, products] = at;
    for (const Source& source : sources_) {
      pack(source.right, row_of(source.right, call, item, 0), source.right.stack.rows,
           floats(own, source.packed));
    }
    for (const Sink& sink : sinks_) {
      if (!sink.sums_rows)
        pack(sink.factor, row_of(sink.factor, call, item, 0), scores_[2], floats(own, sink.packed));
    }
    const int64_t first = rows_.first(part);
    const int64_t last = rows_.first(part + 1);
    for (int64_t row = first; row < last; row += block_rows_) {
      run_block(at, row, std::min(block_rows_, last - row), row > first);
    }
    for (const Sink& sink : sinks_) {
      if (!sink.sums_rows) continue;
      place(own, sink, sink.sums.term(call, part) + sink.placement.items.locate(item), scores_[2]);
    }
  }

  void run_block(Cursor& at, int64_t row, int64_t rows, bool continues) const {
    const auto& [call, own, item, products] = at;
    const int64_t columns = scores_[2];
    for (const Source& source : sources_) {
      const ir::Stack& left = source.left.stack;
      const Rows<float> scores = program_->block(own, source.node);
      multiply(at, {rows, columns, left.columns, row_of(source.left, call, item, row), left.row_stride,
                    left.column_stride, floats(own, source.packed), Product::kPacked, scores.data,
                    scores.stride, false});
    }
    program_->run(call, own, item * scores_[1] + row, rows);
    for (const Sink& sink : sinks_) {
      const Rows<float> scores = program_->block(own, sink.scores);
      const Rows<float> sums = buffer(own, sink);
      float* packed = floats(own, sink.packed);
      if (sink.sums_rows) {
        pack(sink.factor, row_of(sink.factor, call, item, row), rows, packed);
        multiply(at, {columns, sums.stride, rows, scores.data, 1, scores.stride, packed, Product::kPacked,
                      sums.data, sums.stride, continues});
      } else {
        multiply(at, {rows, sums.stride, columns, scores.data, scores.stride, 1, packed, Product::kPacked,
                      sums.data, sums.stride, false});
        const ir::Stack& to = sink.placement;
        place(own, sink, call.result<float>(sink.result) + to.items.locate(item) + row * to.row_stride, rows);
      }
    }
  }

  const Routines& routines_;
  Shape scores_;
  std::vector<Source> sources_;
  std::vector<Sink> sinks_;
  std::vector<Stream> streams_;
  std::optional<ScoreProgram> program_;
  Split rows_, tasks_;
  int64_t block_rows_ = 0, thread_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_attention(const Site& site) { return std::make_unique<Attention>(site); }

}  // namespace wootz::cpu
