#pragma once

#include <array>
#include <variant>
#include <vector>

#include "cpu/routines.h"

namespace wootz::cpu {

// The body of a fused op, as instructions that each make one pass over a tile of its elements.
// They name values by slot: a place in a table of pointers to each value's current tile.
struct TileProgram {
  TileProgram(const ir::Graph& body, const Routines& routines);

  // A slot that walks through an operand or a result, or stays on one element of an operand.
  struct Stream {
    int slot;
    bool is_result;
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

  struct Map {
    MapRoutine routine;
    std::array<int, 3> operands;
    int result;
  };

  using Chain = std::vector<ChainStep>;

  int slot_count = 0;
  std::vector<Stream> streams;
  std::vector<Temporary> temporaries;
  std::vector<Read> fills;  // Of scalars: the same in every tile.
  std::vector<std::variant<Read, Map, Chain>> instructions;
};

}  // namespace wootz::cpu
