#pragma once

#include "vulkan/chain_code.h"

namespace wootz::vulkan {

// A chain, shared out among workgroups. Each takes a strip of the inner axis and a chunk of the middle one,
// for some places of the outer. It has 2^across_bits invocations side by side, 2^along_bits of those along
// the chunk, and the rest along the outer axis.
struct Job {
  Job(Chain work, const Limits& limits);

  int64_t groups() const;

  // Adds what shaders/chain.comp reads of it, but for the program, and gives its place.
  uint32_t describe(Table& table, const Windows& windows) const;

  Chain chain;  // Its totals have a term for each chunk.
  int across_bits = 0, along_bits = 0;
  int64_t strips = 1, chunks = 1, chunk_length = 0;
};

}  // namespace wootz::vulkan
