// Runs a chain of element-wise ops tile by tile: each instruction makes a pass over a tile that stays in L1,
// so the chain reads and writes memory once.

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile_program.h"

namespace wootz::cpu {
namespace {

// Long enough to hide the call of a routine, short enough that a dozen live tiles fit L1.
constexpr int64_t kTile = 512;

class Fused final : public Kernel {
 public:
  explicit Fused(const Site& site) : Fused(site, *site.node.attributes.get<ir::Region>("body")) {}

  void run(const Invocation& call) const override {
    split_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      run_part(call, call.scratch + thread * thread_bytes_, first, first + count);
    });
  }

 private:
  Fused(const Site& site, const ir::Graph& body) : routines_(site.routines), program_(body, routines_) {
    const int64_t count = site.result_shape().count();
    Layout own;
    own.add_bytes(program_.slot_count * static_cast<int64_t>(sizeof(std::byte*)));
    for (const TileProgram::Temporary& temporary : program_.temporaries) {
      tiles_.push_back(own.add_bytes(std::min(count, kTile) * temporary.size));
    }
    thread_bytes_ = own.bytes();
    split_ = Split::for_threads(count, 0.15 * body.size(), site.threads, kTile);
    scratch_.add_bytes(thread_bytes_ * (split_.parts() > 1 ? site.threads : 1));
  }

  // `own` starts with the table of slots.
  void run_part(const Invocation& call, std::byte* own, int64_t first, int64_t last) const {
    auto** slots = reinterpret_cast<std::byte**>(own);
    const auto gather = [&](const TileProgram::Read& read, int64_t start, int64_t count) {
      routines_.read_window(read.window, read.size, call.operands[read.operand], slots[read.slot], start,
                            count);
    };
    for (size_t i = 0; i < tiles_.size(); ++i) slots[program_.temporaries[i].slot] = own + tiles_[i];
    for (const TileProgram::Read& fill : program_.fills) gather(fill, 0, std::min(kTile, last - first));
    for (int64_t start = first; start < last; start += kTile) {
      const int64_t count = std::min(kTile, last - start);
      for (const TileProgram::Stream& stream : program_.streams) {
        void* whole = (stream.is_result ? call.results : call.operands)[stream.index];
        slots[stream.slot] = static_cast<std::byte*>(whole) + stream.first_byte + start * stream.step;
      }
      for (const auto& instruction : program_.instructions) {
        if (const auto* chain = std::get_if<TileProgram::Chain>(&instruction)) {
          routines_.run_chain(*chain, slots, count);
        } else if (const auto* map = std::get_if<TileProgram::Map>(&instruction)) {
          const auto [x, y, z] = map->operands;
          map->routine(slots[x], slots[y], slots[z], slots[map->result], count);
        } else {
          gather(std::get<TileProgram::Read>(instruction), start, count);
        }
      }
    }
  }

  const Routines& routines_;
  TileProgram program_;
  Dims tiles_;  // Where each temporary is, in a thread's scratch.
  int64_t thread_bytes_ = 0;
  Split split_;
};

}  // namespace

std::unique_ptr<Kernel> make_fused(const Site& site) { return std::make_unique<Fused>(site); }

}  // namespace wootz::cpu
