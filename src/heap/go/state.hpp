#pragma once

#include "heap/go/binary.hpp"

namespace memwalk::go {

inline constexpr uint64_t kPageBytes = 8 * kKiB;

// A run of pages that is in use: the runtime's `mspan`.
struct PageSpan {
  Range range;
  Address record;
  bool isManual;  // it has stacks or the collector's buffers, and no objects
  bool pointerFree;
  bool isLarge;  // its one object is of no size class
  uint64_t slotBytes;
  uint64_t slots;
  uint64_t freeIndex;  // the slots before it are used, whatever `usedBits` says
  uint64_t usedSlots;
  Address usedBits;
  Address markBits;
  Address specials;   // finalizers, cleanups and weak handles
  Address largeType;  // of its one object, from Go 1.22

  bool isUsed(const Image& image, uint64_t slot) const {
    return slot < freeIndex || (image.word(usedBits + slot / 64 * kWord) >> slot % 64 & 1) != 0;
  }
};

struct Goroutine {
  Address record;
  bool isDead;  // it is kept for reuse, perhaps with its stack
  bool isWaiting;
  bool isParked;  // it is not running, so its saved registers are current
  uint8_t waitReason;
  Range stack;
  Range frames;  // the live part of that
  Address programCounter;
  Address framePointer;
  Address creator;  // the return address of its `go` statement
};

// The runtime's spans and goroutines. Where their fields lie is read from the program's own types.
struct State {
  Binary binary;
  Address goroutineType;
  uint64_t spanRecordBytes = 0;
  bool hasHeaders = false;  // larger objects with pointers carry their type

  Range spanTable;
  std::vector<PageSpan> spans;    // by address
  std::vector<Address> badSpans;  // records that make no sense
  Address goroutineTable;
  std::vector<Goroutine> goroutines;

  // Nothing if the program is not Go's, or if its layout fails the checks.
  static std::optional<State> find(const Program& program);
};

}  // namespace memwalk::go
