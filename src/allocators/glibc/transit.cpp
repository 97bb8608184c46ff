#include "allocators/glibc/transit.hpp"

#include <sys/mman.h>

namespace memwalk::glibc {

void Transit::add(std::span<const Thread* const> threads, const Target& target) {
  const Image& image = *target.image;
  // Enough for realloc's frame to be reached from the deepest of free's helpers.
  constexpr uint64_t kFrameWords = 48;
  for (const Thread* thread : threads) {
    for (const unsigned position : thread->arch().registers.general)
      registers.insert({thread->generalRegister(position)});
    for (uint64_t slot = 0; slot < kFrameWords; ++slot)
      recentWords.insert(image.pointer(thread->stackPointer() + slot * image.wordBytes()));

    // The call is known by its arguments, which stay in their registers after it has returned.
    const std::array<uint64_t, 6> given = thread->syscallArguments();
    const Address result{thread->generalRegister(thread->arch().registers.syscallResult)};
    if (given[3] == MREMAP_MAYMOVE && given[2] != 0 &&
        (given[0] | given[1] | given[2] | result.value) % target.pageBytes == 0) {
      remappings[result] = {given[1], given[2]};
    }
  }
  recentWords.insert(registers.begin(), registers.end());
}

}  // namespace memwalk::glibc
