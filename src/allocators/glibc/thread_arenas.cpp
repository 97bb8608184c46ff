#include "allocators/glibc/thread_arenas.hpp"

#include <map>

#include "target/thread_stacks.hpp"

namespace memwalk::glibc {
namespace {

// The main arena's state is its zone's first bookkeeping. Each heap of another arena starts with a
// pointer to that arena's.
std::map<Address, uint32_t> zonesByState(const Image& image, const HeapFacts& heap, uint32_t main) {
  std::map<Address, uint32_t> zones = {{heap.zones[main].bookkeeping.front().start, main}};
  for (uint32_t number = main + 1; number < heap.zones.size(); ++number) {
    const Zone& zone = heap.zones[number];
    if (zone.allocator != heap.zones[main].allocator || zone.memory.empty()) continue;
    const Address state = image.pointer(zone.memory.begin()->start);
    if (zone.memory.contains(Range::sized(state, 1))) zones[state] = number;
  }
  return zones;
}

}  // namespace

std::optional<uint32_t> zoneOfMainArena(const HeapFacts& heap) {
  const auto main = std::ranges::find(heap.zones, "glibc", &Zone::allocator);
  if (main == heap.zones.end() || main->bookkeeping.empty()) return std::nullopt;
  return static_cast<uint32_t>(main - heap.zones.begin());
}

// Every thread has the pointer to its arena at the same place in its TLS.
std::set<uint32_t> zonesOfThreads(const Target& target, const HeapFacts& heap,
                                  std::span<const Address> threadPointers) {
  const std::optional<uint32_t> main = zoneOfMainArena(heap);
  if (!main) return {};
  const Image& image = *target.image;
  const std::map<Address, uint32_t> states = zonesByState(image, heap, *main);
  std::set<uint32_t> zones;
  for (uint64_t distance = 0; distance <= kLargestStaticTls; distance += image.wordBytes()) {
    const auto stateOf = [&](Address base) {
      return states.find(
          image.pointer(target.arch->tls.isAbove ? base + distance : base - distance));
    };
    for (const Address base : threadPointers) {
      if (const auto state = stateOf(base); state != states.end()) zones.insert(state->second);
    }
    const auto hasArena = [&](const Thread& thread) {
      return stateOf(thread.threadPointer()) != states.end();
    };
    if (!zones.empty() || std::ranges::any_of(target.threads, hasArena)) break;
  }
  return zones;
}

}  // namespace memwalk::glibc
