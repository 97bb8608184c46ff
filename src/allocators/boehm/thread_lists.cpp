#include "allocators/boehm/thread_lists.hpp"

#include <map>
#include <set>

namespace memwalk::boehm {
namespace {

// The table of records is among the collector's variables. The first record is there too, and the
// rest are objects in its heap.
std::set<Address> findRecords(const Image& image, const State& state) {
  const auto isRecord = [&](Address at) {
    const Range start = Range::sized(at, kWordBytes);
    return (state.data.contains(start) || state.table.memory.contains(start)) &&
           image.word(at + state.layout->thread.marker()) == UINT64_MAX;
  };
  std::set<Address> records;
  forEachPointer(image, state.data - RangeSet({state.arrays}), [&](Address /*at*/, Address record) {
    while (isRecord(record) && records.insert(record).second) record = image.pointer(record);
  });
  return records;
}

std::vector<Address> readHeads(const Image& image, const State& state, Address record) {
  const ThreadLayout& layout = state.layout->thread;
  std::vector<Address> heads;
  for (uint64_t i = 0; i < layout.kinds * layout.listsPerKind; ++i) {
    const Address head = image.pointer(record + layout.firstList + i * kWordBytes);
    // Until a size has been asked for often enough, its list is a counter.
    const bool isCounter = head.value <= kBlockBytes;
    const bool isPlaceholder =
        i % layout.listsPerKind == 0 && !state.table.memory.contains({head, head + 1});
    if (!isCounter && !isPlaceholder && head.value != UINT64_MAX) heads.push_back(head);
  }
  return heads;
}

}  // namespace

std::vector<ThreadLists> findThreadLists(const Target& target, const State& state) {
  const Image& image = *target.image;
  std::map<Address, pid_t> owners;
  for (const Thread& thread : target.threads) {
    if (thread.threadPointer()) owners[thread.threadPointer()] = thread.id();
  }
  std::vector<ThreadLists> lists;
  for (const Address record : findRecords(image, state)) {
    const auto owner = owners.find(image.pointer(record + ThreadLayout::kId));
    if (owner != owners.end()) lists.push_back({owner->second, readHeads(image, state, record)});
  }
  return lists;
}

}  // namespace memwalk::boehm
