#include "base/footprint.hpp"

namespace memwalk {

Footprint& Footprint::operator+=(const Footprint& other) {
  reserved += other.reserved;
  for (const auto figure :
       {&Footprint::committed, &Footprint::resident, &Footprint::swapped, &Footprint::dirty,
        &Footprint::anonymous, &Footprint::huge, &Footprint::proportional, &Footprint::dumped,
        &Footprint::locked, &Footprint::privateBytes, &Footprint::sharedBytes,
        &Footprint::copyOnWrite, &Footprint::lazyFree}) {
    accumulate(this->*figure, other.*figure);
  }
  return *this;
}

HeapPages& HeapPages::operator+=(const HeapPages& other) {
  residentUsed += other.residentUsed;
  residentFree += other.residentFree;
  residentBookkeeping += other.residentBookkeeping;
  swappedFree += other.swappedFree;
  returnedFree += other.returnedFree;
  if (!trimCall || other.reclaimable > reclaimable) trimCall = other.trimCall;
  accumulate(reclaimable, other.reclaimable);
  pinned += other.pinned;
  pinnedBy += other.pinnedBy;
  lockedFree += other.lockedFree;
  return *this;
}

}  // namespace memwalk
