#pragma once

#include "report/rows.hpp"

namespace memwalk {

// What a recording tells of the whole run. Sizes are as requested, and times count from its start.

struct RunTotals {
  uint64_t calls = 0;
  std::optional<uint64_t> temporary;  // unset if the recording does not count them
  uint64_t allocated = 0;
  uint64_t peak = 0;
  uint64_t peakNanoseconds = 0;

  static void jsonFields(auto& self, auto& field) {
    field("calls", self.calls);
    field("temporary", self.temporary);
    field("allocated", self.allocated);
    field("peak", self.peak);
    field("peak_ns", self.peakNanoseconds);
  }
};

// The calls that asked for more than half of `upTo` bytes. The first row has all smaller ones too.
struct SizeClass {
  uint64_t upTo = 0;
  uint64_t calls = 0;

  static void jsonFields(auto& self, auto& field) {
    field("up_to", self.upTo);
    field("calls", self.calls);
  }
};

struct StackShare {
  std::string key;  // of a group by stack
  uint64_t bytes = 0;

  static void jsonFields(auto& self, auto& field) {
    field("key", self.key);
    field("bytes", self.bytes);
  }
};

struct HeapMoment {
  uint64_t nanoseconds = 0;
  uint64_t heap = 0;
  std::optional<uint64_t> resident;
  std::optional<std::vector<StackShare>> stacks;  // the largest few

  static void jsonFields(auto& self, auto& field) {
    field("time_ns", self.nanoseconds);
    field("heap", self.heap);
    field("resident", self.resident);
    field.ifSet("stacks", self.stacks);
  }
};

// A stack that allocated part of a group, by the group's sampled blocks.
struct Origin {
  std::string group;  // its key
  double share = 0;   // of the group's bytes
  uint64_t samples = 0;
  std::vector<Frame> stack;

  static void jsonFields(auto& self, auto& field) {
    field("group", self.group);
    field("share", self.share);
    field("samples", self.samples);
    field("stack", self.stack);
  }
};

}  // namespace memwalk
