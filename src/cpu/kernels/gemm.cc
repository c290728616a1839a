// The result is cut into a grid of tasks. Each packs its own blocks of the operands, so tasks never meet.

#include <array>
#include <numeric>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/panels.h"
#include "cpu/kernels/partial_sums.h"
#include "ir/ops/matmul.h"

namespace wootz::cpu {
namespace {

// A block of a, 120 KB, stays in L2 while each panel of b passes it.
constexpr int64_t kRowBlock = 120;
constexpr int64_t kDepthBlock = 256;
constexpr int64_t kTileRows = 24;  // A multiple of every tile's height.

constexpr int64_t kStretchFloats = 12 << 10;  // Several streams of so many stay in L2.

// A strided matrix.
struct Operand {
  int64_t item_stride, row_stride, column_stride;

  Operand(const Shape& shape, bool transposed)
      : item_stride(shape[0] == 1 ? 0 : shape[1] * shape[2]),
        row_stride(transposed ? 1 : shape[2]),
        column_stride(transposed ? shape[2] : 1) {}

  int64_t at(int64_t row, int64_t column) const { return row * row_stride + column * column_stride; }

  Lookahead block(const float* matrix, int64_t row, int64_t column, int64_t rows, int64_t columns) const {
    const float* corner = matrix + at(row, column);
    const Lookahead runs = column_stride == 1 ? Lookahead{corner, columns, rows, row_stride}
                                              : Lookahead{corner, rows, columns, column_stride};
    return runs.length == runs.stride ? Lookahead{corner, runs.length * runs.runs} : runs;
  }
};

class Gemm final : public Kernel {
 public:
  explicit Gemm(const Site& site)
      : routines_(site.routines),
        sizes_(ir::GemmSizes::of(site.shape(0), site.shape(1), site.node.attributes)),
        a_(site.shape(0), site.node.attributes.get<bool>("transpose_a")),
        b_(site.shape(1), site.node.attributes.get<bool>("transpose_b")),
        c_(site.result_shape(), false),
        count_(site.result_shape().count()),
        panels_(site) {
    if (count_ == 0 || sizes_.k == 0) return;
    cut_into_tasks(site.threads);
    choose_blocks();
    offer_panels();
    Layout own;
    packed_a_ = own.add_floats(packs_a_ ? row_block_ * a_block_stride_ : 0);
    packed_b_ = own.add_floats(depth_block_ * round_up(column_block_, routines_.lanes));
    thread_bytes_ = own.bytes();
    scratch_.add_bytes(thread_bytes_ * site.threads);
    sums_ = PartialSums(site, depths_.parts(), scratch_);
    if (columns_.parts() == 1 && depths_.parts() == 1 && column_block_ >= sizes_.n && !streams_b_) {
      stretch_rows_ = row_block_ * std::max<int64_t>(kStretchFloats / (sizes_.n * row_block_), 1);
      stretches_ = {sizes_.batch * rows_.parts() * divide_up(rows_.largest(), stretch_rows_), sizes_.n};
    }
  }

  void prepare(const Invocation& call, std::byte* target) const override { panels_.pack(call, target); }

  void run(const Invocation& call) const override {
    if (sizes_.k == 0) std::fill_n(call.result<float>(), count_, 0.0F);
    tasks_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      for (int64_t task = first; task < first + count; ++task) run_task(call, task, thread);
    });
    sums_.add_up(call);
  }

 private:
  // Halves the longest side until there are enough tasks, which keeps the operands that a task packs few.
  // Cutting the depth costs a partial result, so it has to be much the longest.
  void cut_into_tasks(int threads) {
    const auto [batch, m, n, k] = sizes_;
    constexpr double kLargestTask = 2e8;  // Cycles. Some more tasks than threads even out a slow thread.
    const double cycles =
        static_cast<double>(count_) * static_cast<double>(k) / static_cast<double>(2 * routines_.lanes) +
        0.3 * static_cast<double>(batch * (m * k + k * n + m * n));
    const int64_t busy =
        std::min<int64_t>(threads, Split::for_threads(1 << 20, cycles / (1 << 20), threads).parts());
    // A side that is much the longest can be cut more, as the operand that the tasks share is then small.
    constexpr int64_t kLongSide = 256;
    const int64_t rounds =
        std::max(static_cast<int64_t>(cycles / kLargestTask), std::max({m, n, k / 8}) / kLongSide) / busy;
    int64_t pieces = busy * std::clamp<int64_t>(rounds, 1, busy == 1 ? 1 : 8);
    pieces = batch >= 4 * pieces ? 1 : pieces / std::gcd(pieces, batch);
    std::array<int64_t, 3> parts = {1, 1, 1};
    for (int64_t factor = 2; pieces > 1;) {
      if (pieces % factor != 0) {
        ++factor;
        continue;
      }
      const std::array lengths = {m / parts[0], n / parts[1], k / parts[2] / 8};
      parts[std::ranges::max_element(lengths) - lengths.begin()] *= factor;
      pieces /= factor;
    }
    rows_ = Split(m, parts[0], 4);
    columns_ = Split(n, parts[1], routines_.lanes);
    depths_ = Split(k, parts[2]);
    const int64_t tasks = batch * rows_.parts() * columns_.parts() * depths_.parts();
    tasks_ = Split(tasks, busy == 1 ? 1 : 8 * busy);
  }

  void choose_blocks() {
    const int64_t rows = rows_.largest();
    const int64_t columns = columns_.largest();
    const auto even_block = [](int64_t length, int64_t limit, int64_t unit) {
      return round_up(divide_up(length, divide_up(length, limit)), unit);
    };
    // With one tile of rows, each element of b is used once: stream it from where it is, a few rows at a
    // time.
    streams_b_ = rows <= 4 && b_.column_stride == 1;
    depth_block_ = even_block(depths_.largest(), streams_b_ ? 16 : kDepthBlock, 1);
    // With short sums, writing c is the cost: take few rows at a time, while the next few are fetched.
    const bool is_shallow = depths_.largest() < 64 && rows > kRowBlock;
    // And where b stays in L2, so should a block of c, for what goes on with it.
    const bool is_tall = rows > kRowBlock && depths_.largest() * columns <= 4 * kStretchFloats;
    const int64_t most_rows =
        is_tall ? std::clamp(kStretchFloats / columns / kTileRows * kTileRows, 2 * kTileRows, kRowBlock)
                : kRowBlock;
    row_block_ = even_block(rows, is_shallow ? kTileRows : most_rows, kTileRows);
    // With one block of rows, a block of b is used at once, from L2. With more, a wider one, from L3, means
    // fewer passes over a.
    const int64_t block_floats = rows <= kRowBlock || is_shallow ? 24 << 10 : 256 << 10;
    column_block_ =
        even_block(columns, std::max(block_floats / depth_block_, routines_.panel), routines_.panel);
    // Packing a pays if it is read for many panels, and is not close-packed as it stands.
    const bool is_compact =
        a_.column_stride == 1 ? a_.row_stride <= kDepthBlock || rows <= 32 : a_.column_stride <= 16;
    packs_a_ = !is_compact && columns > 2 * routines_.panel;
    // The gradient of a small weight by many rows reads each operand once, in order: no packing would pay.
    is_deep_ = a_.row_stride == 1 && b_.column_stride == 1 && sizes_.n % routines_.lanes == 0 &&
               rows * columns <= (32 << 10) && sizes_.k >= 4 * kDepthBlock && !streams_b_;
    if (is_deep_) {
      packs_a_ = false;
      row_block_ = rows;
      column_block_ = columns;
      depth_block_ = 64;  // So many rows of both fit L1, however they are strided.
    }
    a_block_stride_ = spread_stride(depth_block_);
  }

  // Weights that stay are packed once, where the rows are few enough for that to show. The sums keep their
  // order, so a run gives the same bits either way.
  void offer_panels() {
    constexpr int64_t kMostRows = 512;
    panel_columns_ = Split(sizes_.n, columns_.parts(), routines_.panel);
    const bool is_even =
        panel_columns_.parts() == columns_.parts() && 7 * panel_columns_.largest() <= 8 * columns_.largest();
    if (b_.item_stride != 0 || streams_b_ || is_deep_ || rows_.largest() > kMostRows || !is_even) return;
    preparation_ = panels_.preparation();
    preparation_.is_optional = true;
  }

  // A task's share of one item.
  struct Share {
    const float *a, *b;
    const float* panels;  // All of b, packed; or null.
    float* c;
    Range rows, columns, depths;
  };

  // Where a block starts.
  struct Corner {
    int64_t row, column, depth;
  };

  void run_task(const Invocation& call, int64_t task, int thread) const {
    const auto next = [&](const Split& split) {
      const int64_t part = task % split.parts();
      task /= split.parts();
      return part;
    };
    const int64_t column_part = next(columns_);
    const int64_t row_part = next(rows_);
    const int64_t depth_part = next(depths_);
    const Share share = {call.operand<float>(0) + task * a_.item_stride,
                         call.operand<float>(1) + task * b_.item_stride,
                         reinterpret_cast<const float*>(call.prepared),
                         sums_.term(call, depth_part) + task * sizes_.m * sizes_.n,
                         rows_[row_part],
                         (call.prepared != nullptr ? panel_columns_ : columns_)[column_part],
                         depths_[depth_part]};
    const int64_t own = thread * thread_bytes_;

    Product product{.c_row_stride = sizes_.n};
    Lookahead more;
    for (int64_t column = share.columns.first; column < share.columns.last; column += product.n) {
      product.n = std::min(column_block_, share.columns.last - column);
      // Only whole vectors can be read in place.
      const bool in_place = (streams_b_ || is_deep_) && product.n >= routines_.lanes;
      if (in_place) product.n -= product.n % routines_.lanes;
      for (int64_t depth = share.depths.first; depth < share.depths.last; depth += depth_block_) {
        product.k = std::min(depth_block_, share.depths.last - depth);
        product.accumulate = depth > share.depths.first;
        place_b(product, share, depth, column, in_place ? nullptr : call.scratch_at(own + packed_b_));
        for (int64_t row = share.rows.first; row < share.rows.last; row += row_block_) {
          product.m = std::min(row_block_, share.rows.last - row);
          product.c = share.c + row * sizes_.n + column;
          product.ahead = look_ahead(share, {row, column, depth}, product, more);
          place_a(product, share.a + a_.at(row, depth), call.scratch_at(own + packed_a_));
          routines_.multiply(product);
          if (depth + product.k == share.depths.last && stretch_rows_ > 0)
            finish_rows(call, task, row_part, row + product.m, thread);
        }
      }
    }
  }

  // What the next block needs first. It may go on in `more`.
  Lookahead look_ahead(const Share& share, Corner at, const Product& product, Lookahead& more) const {
    Lookahead first;
    if (rows_.largest() > row_block_) {
      // With many columns there is time enough to wait for a, and with a long depth for c.
      const int64_t rows = std::min(row_block_, share.rows.last - at.row - product.m);
      if (product.n < 12 * routines_.panel)
        first = a_.block(share.a, at.row + product.m, at.depth, rows, product.k);
      if (sizes_.k > kDepthBlock || product.n * row_block_ > 4 * kStretchFloats) return first;
      more = c_.block(product.c, product.m, 0, rows, product.n);
    } else if (!streams_b_) {
      const bool goes_deeper = at.depth + product.k < share.depths.last;
      const int64_t depth = goes_deeper ? at.depth + product.k : share.depths.first;
      const int64_t column = goes_deeper ? at.column : at.column + product.n;
      const int64_t depths = std::min(depth_block_, share.depths.last - depth);
      const int64_t columns = std::min(column_block_, share.columns.last - column);
      first = share.panels != nullptr ? panels_.block(share.panels, depth, column, depths, columns)
                                      : b_.block(share.b, depth, column, depths, columns);
      if (!is_deep_ || !goes_deeper) return first;
      more = a_.block(share.a, at.row, depth, product.m, depths);
    }
    first.then = &more;
    return first;
  }

  // Hands over a stretch, if one ends at row `end`.
  void finish_rows(const Invocation& call, int64_t item, int64_t row_part, int64_t end, int thread) const {
    const int64_t done = end - rows_.first(row_part);
    if (done % stretch_rows_ != 0 && done < rows_.size(row_part)) return;
    const int64_t index = (done - 1) / stretch_rows_;
    const int64_t first = rows_.first(row_part) + index * stretch_rows_;
    call.finish({(item * rows_.parts() + row_part) * divide_up(rows_.largest(), stretch_rows_) + index,
                 (item * sizes_.m + first) * sizes_.n, (end - first) * sizes_.n, thread});
  }

  void place_a(Product& product, const float* block, float* packed) const {
    product.a = packs_a_ ? packed : block;
    product.a_row_stride = packs_a_ ? a_block_stride_ : a_.row_stride;
    product.a_depth_stride = packs_a_ ? 1 : a_.column_stride;
    if (!packs_a_) return;
    if (a_.column_stride == 1) {
      routines_.move_rows({block, a_.row_stride}, {}, {packed, a_block_stride_}, product.m, product.k, false);
    } else {
      routines_.transpose({block, a_.column_stride}, {packed, a_block_stride_}, product.k, product.m);
    }
  }

  void place_b(Product& product, const Share& share, int64_t depth, int64_t column, float* packed) const {
    if (share.panels != nullptr) return panels_.place(product, share.panels, depth, column);
    const float* block = share.b + b_.at(depth, column);
    product.b = packed != nullptr ? packed : block;
    product.b_row_stride = packed != nullptr ? Product::kPacked : b_.row_stride;
    if (packed != nullptr)
      routines_.pack({block, b_.row_stride, b_.column_stride, product.k, product.n, packed, product.k});
  }

  const Routines& routines_;
  ir::GemmSizes sizes_;
  Operand a_, b_, c_;
  int64_t count_;
  Panels panels_;
  Split rows_, columns_, panel_columns_, depths_, tasks_;
  int64_t row_block_ = 0, column_block_ = 0, depth_block_ = 0, a_block_stride_ = 0, stretch_rows_ = 0;
  bool packs_a_ = false, streams_b_ = false, is_deep_ = false;
  int64_t packed_a_ = 0, packed_b_ = 0, thread_bytes_ = 0;  // In the scratch.
  PartialSums sums_;
};

}  // namespace

std::unique_ptr<Kernel> make_gemm(const Site& site) { return std::make_unique<Gemm>(site); }

}  // namespace wootz::cpu
