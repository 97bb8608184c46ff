#pragma once

#include <sys/types.h>

#include <vector>

#include "base/file.hpp"
#include "target/live/page_scanner.hpp"
#include "target/memory.hpp"
#include "target/target.hpp"

namespace memwalk {

// The memory of a live process. A page that it does not have in RAM reads as unknown, so that
// looking faults nothing in.
class ProcessMemory final : public Memory {
 public:
  // For a caller that knows each address that it asks for to be no device's.
  ProcessMemory(pid_t task, unsigned wordBytes);
  // For one that follows the target's pointers: read() keeps out of the devices in `outline`.
  ProcessMemory(pid_t task, const Target& outline);

  bool read(Address from, std::span<std::byte> into) const override;

  std::vector<PageRun> pages(Range range) const { return scanner_.scan(range); }

  // Copies `runs` end to end. Returns the parts that could not be read. Threads may share it.
  std::vector<Range> copy(std::span<const PageRun> runs, std::byte* into) const;

 private:
  bool mayRead(Range range, PageState state) const;
  uint64_t copyPrivateRuns(std::span<const PageRun> runs, std::byte* into) const;

  pid_t task_;
  File memory_;
  mutable PageScanner scanner_;
  RangeSet devices_;
  RangeSet ordinary_{{kAllAddresses}};  // the other mappings of the outline
};

}  // namespace memwalk
