#pragma once

#include <array>
#include <variant>
#include <vector>

#include "cpu/kernels/tiling.h"
#include "cpu/routines.h"

namespace wootz::cpu {

// The body of a fused op, as instructions that each make one pass over a tile of its elements.
// They name values by slot: a place in a table of pointers to each value's current tile.
struct TileProgram {
  static constexpr int kNone = -1;

  TileProgram(const ir::Graph& body, const Tiling& tiling, const Routines& routines);

  // A slot that walks through an operand or a result, or stays on one element of an operand.
  struct Stream {
    enum class Source { kOperand, kResult, kHead };

    int slot;
    Source source;
    int index;
    int64_t first_byte, step;
  };

  // A slot with a tile of its own, which values take in turn.
  struct Temporary {
    int slot;
    int64_t size;
  };

  // Gathers a tile from a window on an operand.
  struct Read {
    int slot, operand;
    int64_t size;
    ir::Window window;
  };

  // Makes a tile of the sums of an operand's rows.
  struct Scatter {
    int slot, operand;
  };

  struct Map {
    MapRoutine routine;
    std::array<int, 3> operands;
    int result;
  };

  // Sums [length, width] blocks of a tile straight into a result.
  struct ShortSum {
    int slot, result;
    int64_t length, width;
  };

  // A tile that a chain adds all the tiles of a stretch to. Its rows of `width` add up to a term of a result.
  struct Total {
    int slot, result;
    int64_t width;
  };

  using Chain = std::vector<ChainStep>;

  int slot_count = 0;
  std::vector<Stream> streams;
  std::vector<Temporary> temporaries;
  std::vector<Read> fills;  // The same in every tile of a section.
  std::vector<Total> totals;
  std::vector<std::variant<Read, Scatter, Map, Chain, ShortSum>> instructions;
  int head_result = kNone;  // The result that the head can be written to, if there is one.
};

}  // namespace wootz::cpu
