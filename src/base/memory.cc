#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/shape.h"

namespace wootz {

Buffer allocate_buffer(int64_t bytes) {
  // Strided walks over a large matrix touch more small pages than the TLB holds.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const int64_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<int64_t>(bytes, 1)) != 0) {
    fail(ErrorCode::kOutOfMemory, "out of memory when asking for ", bytes, " bytes");
  }
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(memory), [](std::byte* unused) { std::free(unused); }};
}

}  // namespace wootz
