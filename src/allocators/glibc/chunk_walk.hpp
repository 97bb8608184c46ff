#pragma once

#include <vector>

#include "allocators/glibc/layout.hpp"
#include "heap/block_map.hpp"
#include "target/image.hpp"

namespace memwalk::glibc {

// Chunks that lie end to end.
struct Run {
  Address first;
  Address limit;  // it ends here at the latest
  Address top;    // the arena's top chunk, which may be in another run
  bool inMainArena;
};

struct RunEnd {
  enum class Kind { Top, Fence, Damage };

  Kind kind;
  Address chunk;     // the top chunk, the first fence, or the header that makes no sense
  Address previous;  // the chunk before that, if any
  Address end;       // after the top chunk or the fences
};

// What the chunk headers show. Chunks in a tcache or fastbin look used there.
struct WalkedChunks {
  Tally free;
  std::vector<Address> tcacheSized;
};

// Adds the run's used chunks to `blocks`.
RunEnd walkRun(const Image& image, const Layout& layout, const Run& run, BlockMap& blocks,
               WalkedChunks& chunks);

struct WalkedChunk {
  Address start;
  uint64_t bytes;
  bool isUsed;
};

// The last `count` chunks that walkRun takes, in address order.
std::vector<WalkedChunk> lastChunks(const Image& image, const Layout& layout, const Run& run,
                                    size_t count);

// Finds where the run ends, and adds no blocks. Each chunk costs one of `steps`; running out counts
// as damage.
RunEnd probeRun(const Image& image, const Layout& layout, const Run& run, uint64_t& steps);

}  // namespace memwalk::glibc
