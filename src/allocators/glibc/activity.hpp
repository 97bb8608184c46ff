#pragma once

#include <span>
#include <vector>

#include "allocators/glibc/arenas.hpp"

namespace memwalk::glibc {

// Tells, without symbols, whether an arena is being changed, and by which threads. Tcaches and
// fastbins do not count: they take no lock, and a thread moves only one block at a time there.
class Activity {
 public:
  Activity(const Instance& instance, std::span<const Thread> threads, const Memory& memory);

  bool isMidUpdate() const { return !locked_.empty() || !updaters().empty(); }
  // The threads that should run on a little. In doubt, a thread is included.
  std::vector<pid_t> updaters() const;
  // The threads that may refer to a block only by its header or its mapping, as malloc and free do.
  std::vector<const Thread*> threadsWithBlocksInTransit() const;

 private:
  bool mayHaveBlockInTransit(const Thread& thread) const;
  bool isInsideMalloc(const Thread& thread) const;
  bool pointsAtLockedArena(const Thread& thread) const;

  const Instance& instance_;
  std::span<const Thread> threads_;
  const Memory& memory_;
  std::vector<Address> arenas_;
  RangeSet locked_;  // the malloc_state of each locked arena
};

}  // namespace memwalk::glibc
