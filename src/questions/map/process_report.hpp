#pragma once

#include "base/footprint.hpp"

namespace memwalk {

// One process of a service, as the kernel counts it alone. Of one that memwalk may not read, only
// `resident` is known.
struct ProcessReport {
  uint64_t pid = 0;
  std::string program;
  uint64_t parent = 0;
  uint64_t resident = 0;
  Footprint::Figure privateBytes;
  Footprint::Figure sharedBytes;
  Footprint::Figure proportional;
  Footprint::Figure swapped;
  Footprint::Figure privateAnonymous;  // of `privateBytes`: what is no file and no shared memory

  static void jsonFields(auto& self, auto& field) {
    field("pid", self.pid);
    field("program", self.program);
    field("parent", self.parent);
    field("resident", self.resident);
    field("private", self.privateBytes);
    field("shared", self.sharedBytes);
    field("proportional", self.proportional);
    field("swapped", self.swapped);
    field("private_anonymous", self.privateAnonymous);
  }
};

}  // namespace memwalk
