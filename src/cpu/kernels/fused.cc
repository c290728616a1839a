// Runs a chain of element-wise ops tile by tile: each op makes a pass over a tile that stays in L1, so the
// chain reads and writes memory once.

#include <array>

#include "cpu/kernels/kernels.h"
#include "ir/ops/elementwise.h"

namespace wootz::cpu {
namespace {

// Long enough to hide the call of a routine, short enough that a dozen live tiles fit L1.
constexpr int64_t kTile = 512;

class Fused final : public Kernel {
 public:
  explicit Fused(const Site& site) : routines_(site.routines), count_(site.result_shape().count()) {
    compile(*site.node.attributes.get<ir::Region>("body"));
    Layout own;
    table_ = own.add_bytes(slot_count_ * static_cast<int64_t>(sizeof(void*)));
    for (Temporary& temporary : temporaries_) {
      temporary.offset = own.add_bytes(std::min(count_, kTile) * temporary.size);
    }
    thread_bytes_ = own.bytes();
    split_ = Split::for_threads(count_, 0.2 * static_cast<double>(instructions_.size() + streams_.size()),
                                site.threads, kTile);
    scratch_.add_bytes(thread_bytes_ * (split_.parts() > 1 ? site.threads : 1));
  }

  void run(const Invocation& call) const override {
    split_.run(call.team, [&](int64_t first, int64_t count, int thread) {
      run_part(call, call.scratch + thread * thread_bytes_, first, first + count);
    });
  }

 private:
  // A slot is where one value's current tile is: in an operand or a result, or in a temporary.
  struct Stream {
    int slot;
    bool is_result;
    int index;
    int64_t offset, size;
  };
  struct Temporary {
    int slot;
    int64_t size;
    int64_t offset = 0;
  };
  struct Read {
    int slot, operand;
    int64_t size;
    ir::Window window;
  };
  // A routine on slots, or else the read with this number.
  struct Instruction {
    MapRoutine routine;
    std::array<int, 3> operands;
    int result;
  };

  void compile(const ir::Graph& body) {
    // Aliases do not matter to a flat pass.
    std::vector<int> root(body.size());
    std::vector<int> last_use(body.size(), -1);
    for (int id = 0; id < body.size(); ++id) {
      const ir::Node& node = body.node(id);
      root[id] = node.is(ir::kAlias) ? root[node.operands[0].node] : id;
      if (!node.is(ir::kElementwise)) continue;
      for (const ir::Value operand : node.operands) last_use[root[operand.node]] = id;
    }
    std::vector<int> slots(body.size(), -1);
    std::vector<int> operand_of(body.size());
    std::vector<bool> is_temporary(body.size());
    const auto size = [&](int id) { return size_of(body.dtype({id, 0})); };
    for (int i = 0; i < std::ssize(body.inputs()); ++i) {
      const int id = body.inputs()[i].node;
      operand_of[id] = i;
      if (last_use[id] >= 0) slots[id] = add_stream(false, i, 0, size(id));
    }
    for (int i = 0; i < std::ssize(body.outputs()); ++i) {
      slots[body.outputs()[i].node] = add_stream(true, i, 0, size(body.outputs()[i].node));
    }

    std::vector<Temporary> free;
    const auto take_temporary = [&](int id) {
      is_temporary[id] = true;
      const auto found = std::ranges::find(free.rbegin(), free.rend(), size(id), &Temporary::size);
      if (found == free.rend()) return add_temporary(size(id));
      const int slot = found->slot;
      free.erase(std::next(found).base());
      return slot;
    };
    for (int id = 0; id < body.size(); ++id) {
      const ir::Node& node = body.node(id);
      if (node.is(ir::kWindow)) {
        const int operand = operand_of[node.operands[0].node];
        const ir::Window window = ir::Window::of(node.attributes).collapsed();
        if (window.strides == Dims{1}) {
          slots[id] = add_stream(false, operand, window.offset, size(id));
        } else if (window.strides == Dims{0}) {
          slots[id] = add_temporary(size(id));
          scalars_.push_back({slots[id], operand, size(id), window});
        } else {
          slots[id] = take_temporary(id);
          instructions_.push_back({nullptr, {}, static_cast<int>(reads_.size())});
          reads_.push_back({slots[id], operand, size(id), window});
        }
      } else if (node.is(ir::kElementwise)) {
        Instruction instruction{routines_.find_map(node.attributes.get<ir::Function>("function"),
                                                   body.dtype(node.operands.back()), body.dtype({id, 0}))};
        for (size_t i = 0; i < instruction.operands.size(); ++i) {
          instruction.operands[i] = slots[root[node.operands[std::min(i, node.operands.size() - 1)].node]];
        }
        // The result gets a tile before the operands give theirs up: the plain loops do not vectorise in
        // place.
        instruction.result = slots[id] = slots[id] >= 0 ? slots[id] : take_temporary(id);
        instructions_.push_back(instruction);
        for (const ir::Value operand : node.operands) {
          const int source = root[operand.node];
          if (last_use[source] != id || !is_temporary[source]) continue;
          is_temporary[source] = false;
          free.push_back({slots[source], size(source)});
        }
      }
    }
  }

  int add_stream(bool is_result, int index, int64_t offset, int64_t size) {
    streams_.push_back({slot_count_, is_result, index, offset, size});
    return slot_count_++;
  }

  int add_temporary(int64_t size) {
    temporaries_.push_back({slot_count_, size});
    return slot_count_++;
  }

  void run_part(const Invocation& call, std::byte* own, int64_t first, int64_t last) const {
    auto** table = reinterpret_cast<std::byte**>(own + table_);
    const auto read = [&](const Read& from, int64_t start, int64_t count) {
      routines_.read_window(from.window, from.size, call.operands[from.operand], table[from.slot], start,
                            count);
    };
    for (const Temporary& temporary : temporaries_) table[temporary.slot] = own + temporary.offset;
    for (const Read& scalar : scalars_) read(scalar, 0, std::min(kTile, last - first));
    for (int64_t start = first; start < last; start += kTile) {
      const int64_t count = std::min(kTile, last - start);
      for (const Stream& stream : streams_) {
        table[stream.slot] =
            static_cast<std::byte*>((stream.is_result ? call.results : call.operands)[stream.index]) +
            (stream.offset + start) * stream.size;
      }
      for (const Instruction& step : instructions_) {
        if (step.routine == nullptr) {
          read(reads_[step.result], start, count);
        } else {
          step.routine(table[step.operands[0]], table[step.operands[1]], table[step.operands[2]],
                       table[step.result], count);
        }
      }
    }
  }

  const Routines& routines_;
  int64_t count_;
  int slot_count_ = 0;
  std::vector<Stream> streams_;
  std::vector<Temporary> temporaries_;
  std::vector<Read> scalars_;  // The same in every tile.
  std::vector<Read> reads_;
  std::vector<Instruction> instructions_;
  int64_t table_ = 0, thread_bytes_ = 0;
  Split split_;
};

}  // namespace

std::unique_ptr<Kernel> make_fused(const Site& site) { return std::make_unique<Fused>(site); }

}  // namespace wootz::cpu
