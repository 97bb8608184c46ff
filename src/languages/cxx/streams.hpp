#pragma once

#include "base/tally.hpp"
#include "debuginfo/program.hpp"
#include "heap/block_index.hpp"
#include "heap/type_proposals.hpp"
#include "languages/words.hpp"

namespace memwalk::cxx {

// Recognises glibc's FILE and DIR, and the buffer of a FILE. One thread uses it.
class StreamFinder {
 public:
  StreamFinder(const Program& program, const BlockIndex& index, TypeTable& table,
               TypeProposals& proposals);

  // 0 if the block is neither.
  TypeNumber typeOf(const Block& block, const Words& words) {
    const bool mayBeOne =
        static_cast<uint32_t>(words[0]) >> 16 == kFileMagic || block.bytes >= kDirectoryBuffer;
    return mayBeOne ? examine(block, words) : 0;
  }

  // For the standard streams, which are in libc's data.
  void readRoot(Range memory, uint64_t holder);

 private:
  static constexpr uint32_t kFileMagic = 0xfbad;
  static constexpr uint64_t kDirectoryBuffer = 32 * kKiB;

  TypeNumber examine(const Block& block, const Words& words);
  void proposeBuffer(Address stream, uint64_t holder);

  const Program& program_;
  const BlockIndex& index_;
  unsigned wordBytes_;
  TypeProposals& proposals_;
  TypeNumber file_;
  TypeNumber buffer_;
  TypeNumber directory_;
  std::vector<Address> standardStreams_;
};

// The streams on glibc's list that are in the heap, as `blocks`, and their bytes with their
// buffers.
Tally countOpenStreams(const Program& program, const BlockIndex& index);

}  // namespace memwalk::cxx
