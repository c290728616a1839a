// Runs a chain of element-wise ops tile by tile: each instruction makes a pass over a tile that stays in L1,
// so the chain reads and writes memory once. A product at its head hands over its result stretch by stretch.

#include <array>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/reduction.h"
#include "cpu/kernels/scattered_rows.h"
#include "cpu/kernels/tile_program.h"
#include "ir/ops/fused.h"

namespace wootz::cpu {
namespace {

// The tiles of a stretch, at most, if it has sums: fewer would pay more for folding them, and more would
// round more.
constexpr int64_t kSummedTiles = 64;

class Fused final : public Kernel {
 public:
  explicit Fused(const Site& site) : Fused(site, *site.node.attributes.get<ir::Region>("body")) {}

  void prepare(const Invocation& call, std::byte* target) const override {
    if (head_) with_head_call(call, [&](const Invocation& head_call) { head_->prepare(head_call, target); });
  }

  void run(const Invocation& call) const override {
    if (scattered_) scattered_->link(call);
    if (head_) run_head(call);
    if (!follows_head_) {
      split_.run(call.team, [&](int64_t first, int64_t count, int thread) {
        for (int64_t number = first; number < first + count; ++number) {
          const int64_t part = number % section_parts_.parts();
          run_stretch(call,
                      {number, number / section_parts_.parts() * tiling_.section + section_parts_.first(part),
                       section_parts_.size(part), thread});
        }
      });
    }
    for (size_t i = 0; i < totals_.size(); ++i)
      totals_[i].reduction.run(call, call.scratch + totals_[i].offset,
                               call.result(program_.totals[i].result));
  }

 private:
  // A long sum has a row of terms from each stretch.
  struct Terms {
    int64_t offset, bytes;
    Reduction reduction;
  };

  Fused(const Site& site, const ir::Graph& body)
      : routines_(site.routines),
        add_up_(routines_.find_reduce(ir::Function::kAdd, DType::kFloat32)),
        tiling_(body),
        program_(body, tiling_, routines_) {
    const int64_t sections = tiling_.count / std::max<int64_t>(tiling_.section, 1);
    const double cost = 0.15 * body.size();
    const int64_t parts = divide_up(Split::for_threads(tiling_.count, cost, site.threads).parts(),
                                    std::max<int64_t>(sections, 1));
    const int64_t tile = std::max<int64_t>(tiling_.tile, 1);
    section_parts_ = Split(
        tiling_.section,
        program_.totals.empty() ? parts : parts * divide_up(tiling_.section, parts * kSummedTiles * tile),
        tile);
    split_ = Split::for_threads(sections * section_parts_.parts(),
                                cost * static_cast<double>(section_parts_.largest()), site.threads);
    if (const std::optional<ir::Value> head = ir::find_head(body)) plan_head(site, body, *head);
    const auto scatter =
        std::ranges::find_if(body.nodes(), [](const ir::Node& node) { return node.is(ir::kScatterAdd); });
    if (scatter != body.nodes().end()) {
      scattered_.emplace(Site{body, *scatter, routines_, site.threads},
                         ir::operand_of(body, scatter->operands[1].node), tile, scratch_);
    }

    Layout own;
    own.add_bytes(program_.slot_count * static_cast<int64_t>(sizeof(std::byte*)));
    for (const TileProgram::Temporary& temporary : program_.temporaries)
      tiles_.push_back(own.add_bytes(tile * temporary.size));
    thread_bytes_ = own.bytes();
    threads_ = scratch_.add_bytes(thread_bytes_ * site.threads);
    for (const TileProgram::Total& total : program_.totals) {
      const Shape shape = {sections, follows_head_ ? head_->stretches().count : section_parts_.parts(),
                           total.width};
      const int64_t offset = scratch_.add_floats(shape.count());
      totals_.push_back({offset, scratch_.bytes() - offset,
                         Reduction(site, ir::Function::kAdd, DType::kFloat32, shape, scratch_)});
    }
  }

  void plan_head(const Site& site, const ir::Graph& body, ir::Value head) {
    const ir::Node& node = body.producer(head);
    head_ = make_kernel({body, node, routines_, site.threads, {true}});
    for (size_t i = 0; i < head_operands_.size(); ++i)
      head_operands_[i] = ir::operand_of(body, node.operands[i].node);
    scratch_.add_bytes(head_->scratch_bytes());
    if (program_.head_result == TileProgram::kNone) head_space_ = scratch_.add_floats(tiling_.count);
    preparation_ = head_->preparation();
    for (int& operand : preparation_.operands) operand = head_operands_[operand];
    follows_head_ = head_->stretches().count > 0 && head_->stretches().unit % tiling_.period == 0 &&
                    (program_.totals.empty() || tiling_.section == tiling_.count);
  }

  std::byte* head_target(const Invocation& call) const {
    return program_.head_result == TileProgram::kNone ? call.scratch + head_space_
                                                      : call.result(program_.head_result);
  }

  std::byte* start_of(const Invocation& call, const TileProgram::Stream& stream) const {
    using enum TileProgram::Stream::Source;
    if (stream.source == kHead) return head_target(call);
    return static_cast<std::byte*>((stream.source == kResult ? call.results : call.operands)[stream.index]) +
           stream.first_byte;
  }

  void with_head_call(const Invocation& call, FunctionRef<void(const Invocation&)> work) const {
    const std::array operands = {call.operands[head_operands_[0]], call.operands[head_operands_[1]]};
    void* const target = head_target(call);
    work({operands.data(), &target, call.scratch, call.prepared, call.team});
  }

  void run_head(const Invocation& call) const {
    const auto go_on = [&](const Stretch& stretch) {
      for (int64_t first = stretch.first, last = 0; first < stretch.first + stretch.count; first = last) {
        last = std::min(stretch.first + stretch.count, (first / tiling_.section + 1) * tiling_.section);
        run_stretch(call, {stretch.number, first, last - first, stretch.thread});
      }
    };
    const Epilogue epilogue = go_on;
    for (const Terms& terms : totals_) std::fill_n(call.scratch + terms.offset, terms.bytes, std::byte{0});
    with_head_call(call, [&](Invocation head_call) {
      if (follows_head_) head_call.epilogue = &epilogue;
      head_->run(head_call);
    });
  }

  // The stretch starts a period, and lies within a section.
  void run_stretch(const Invocation& call, const Stretch& stretch) const {
    std::byte* const own = call.scratch + threads_ + stretch.thread * thread_bytes_;
    auto** slots = reinterpret_cast<std::byte**>(own);
    const int64_t longest = std::min(tiling_.tile, stretch.count);
    for (size_t i = 0; i < tiles_.size(); ++i) slots[program_.temporaries[i].slot] = own + tiles_[i];
    for (const TileProgram::Read& fill : program_.fills) gather(call, slots, fill, stretch.first, longest);
    for (const TileProgram::Total& total : program_.totals)
      std::fill_n(reinterpret_cast<float*>(slots[total.slot]), longest, 0.0F);

    const int64_t last = stretch.first + stretch.count;
    for (int64_t start = stretch.first; start < last; start += longest)
      run_tile(call, slots, start, std::min(longest, last - start));

    for (size_t i = 0; i < totals_.size(); ++i) {
      const int64_t width = program_.totals[i].width;
      add_up_(slots[program_.totals[i].slot], longest / width, width, width,
              call.scratch_at(totals_[i].offset) + stretch.number * width);
    }
  }

  void run_tile(const Invocation& call, std::byte** slots, int64_t start, int64_t count) const {
    for (const TileProgram::Stream& stream : program_.streams)
      slots[stream.slot] = start_of(call, stream) + start * stream.step;
    for (const auto& instruction : program_.instructions) {
      if (const auto* chain = std::get_if<TileProgram::Chain>(&instruction)) {
        routines_.run_chain(*chain, slots, count);
      } else if (const auto* map = std::get_if<TileProgram::Map>(&instruction)) {
        const auto [x, y, z] = map->operands;
        map->routine(slots[x], slots[y], slots[z], slots[map->result], count);
      } else if (const auto* sum = std::get_if<TileProgram::ShortSum>(&instruction)) {
        add_short_sums(*sum, reinterpret_cast<float*>(slots[sum->slot]), count,
                       call.result<float>(sum->result) + start / sum->length);
      } else if (const auto* scatter = std::get_if<TileProgram::Scatter>(&instruction)) {
        scattered_->make_tile(call, call.operand<float>(scatter->operand), start, count,
                              reinterpret_cast<float*>(slots[scatter->slot]));
      } else {
        gather(call, slots, std::get<TileProgram::Read>(instruction), start, count);
      }
    }
  }

  void gather(const Invocation& call, std::byte** slots, const TileProgram::Read& read, int64_t start,
              int64_t count) const {
    routines_.read_window(read.window, read.size, call.operands[read.operand], slots[read.slot], start,
                          count);
  }

  void add_short_sums(const TileProgram::ShortSum& sum, const float* tile, int64_t count,
                      float* result) const {
    if (sum.width == 1) return add_up_(tile, sum.length, count / sum.length, 1, result);
    for (int64_t i = 0; i < count / sum.length; i += sum.width)
      add_up_(tile + i * sum.length, sum.length, sum.width, sum.width, result + i);
  }

  const Routines& routines_;
  ReduceRoutine add_up_;
  Tiling tiling_;
  TileProgram program_;
  Split section_parts_, split_;  // A section into stretches, and all the stretches among tasks.

  std::unique_ptr<Kernel> head_;  // Its scratch comes first.
  std::array<int, 2> head_operands_{};
  bool follows_head_ = false;
  std::optional<ScatteredRows> scattered_;  // Serves all the scatters, whose ids are the same.

  int64_t head_space_ = 0, threads_ = 0,
          thread_bytes_ = 0;  // A thread's scratch starts with the table of slots.
  Dims tiles_;                // Where each temporary is in it.
  std::vector<Terms> totals_;
};

}  // namespace

std::unique_ptr<Kernel> make_fused(const Site& site) { return std::make_unique<Fused>(site); }

}  // namespace wootz::cpu
