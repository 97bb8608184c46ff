#pragma once

#include <map>
#include <span>

#include "base/range_set.hpp"
#include "target/target.hpp"

namespace memwalk {

// The addresses at which a process maps pages that were seen before, in it or in another.
struct RepeatedPages {
  RangeSet inherited;  // anonymous pages that it shares with its parent, children or siblings
  RangeSet all;        // those, and the pages of files and of shared memory
  RangeSet objects;    // the parts of shared memory that were mapped before, resident or not
};

// Tells which pages several processes have in common, so that each can be counted once.
//
// The kernel shows page frame numbers only with CAP_SYS_ADMIN, so a page is known by its place. A
// file's page is known exactly, by the file and the offset. An anonymous page that is still
// copy-on-write is known by its address and the exec that began its address space. Two such pages
// are mistaken for one only if a parent wrote to a page between forks, and both versions are still
// shared.
class SeenPages {
 public:
  // `runs` are the states of the target's pages, in address order.
  RepeatedPages add(const Target& target, std::span<const PageRun> runs);

 private:
  using FileIdentity = std::pair<uint64_t, std::string>;  // its inode and its path

  std::map<std::vector<std::byte>, RangeSet> addressesByExec_;  // by the auxiliary vector
  std::map<FileIdentity, RangeSet> residentOffsets_;
  std::map<FileIdentity, RangeSet> mappedOffsets_;
};

// The states of a live process's pages, in the mappings where its smaps shows any to be shared.
// Throws Error.
std::vector<PageRun> scanSharedMappings(const Target& target);

}  // namespace memwalk
