#include "heap/heap.hpp"

#include <fmt/core.h>

namespace memwalk {

Tally Heap::used() const {
  Tally total;
  for (const Zone& zone : zones) total += zone.ownUsed();
  return total;
}

}  // namespace memwalk
