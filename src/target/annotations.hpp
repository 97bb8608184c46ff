#pragma once

#include <string>
#include <vector>

#include "layout/annotations.h"
#include "target/target.hpp"

namespace memwalk {

// What a command has said through LeakSanitizer's interface and Valgrind's client requests.
struct Annotations {
  struct Chunk {
    Range range;
    std::optional<uint64_t> pool;  // its key; a block of MALLOCLIKE_BLOCK has none
    uint32_t stack = 0;            // in the recording, unless it is 0
  };

  std::vector<Address> ignored;
  std::vector<Range> rootRegions;
  std::vector<Chunk> chunks;    // by range
  std::vector<Address> served;  // one in each module whose client requests took effect
  std::string defaultOptions;
  std::string defaultSuppressions;
  MemwalkTurnedOff turnedOff = MEMWALK_TURNED_ON;
  bool hasFailedCheck = false;  // __lsan_do_leak_check has found leaks
  bool anyIsMissing = false;

  // Set while a thread waits for a check that it has asked for.
  MemwalkCheckKind check = MEMWALK_NO_CHECK;
  Address liveStack;  // that thread's frames below this are not the program's
  Address answer;
};

// Empty unless the target runs under `memwalk leaks`, and has an image.
Annotations readAnnotations(const Target& target);

}  // namespace memwalk
