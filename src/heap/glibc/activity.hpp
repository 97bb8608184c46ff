#pragma once

#include <span>
#include <vector>

#include "heap/glibc/arenas.hpp"

namespace memwalk::glibc {

// Tells, with no symbols, whether an arena is in mid-update, and by which threads. What needs no
// lock (tcaches, fastbins) never has more than one block in transit, and does not count.
class Activity {
 public:
  Activity(const Instance& instance, std::span<const Thread> threads, const Memory& memory);

  bool isMidUpdate() const { return !locked_.empty() || !updaters().empty(); }
  // The threads that should run on a little. Where in doubt there are too many.
  std::vector<pid_t> updaters() const;
  // These may know a block only by its header or its mapping, as malloc and free do.
  std::vector<const Thread*> threadsWithBlocksInTransit() const;

 private:
  bool mayHaveBlockInTransit(const Thread& thread) const;
  bool isInsideMalloc(const Thread& thread) const;
  bool pointsAtLockedArena(const Thread& thread) const;

  const Instance& instance_;
  std::span<const Thread> threads_;
  const Memory& memory_;
  std::vector<Address> arenas_;
  RangeSet locked_;  // the states of the arenas that are
};

}  // namespace memwalk::glibc
