#include "allocators/plugin/sink.hpp"

#include <cerrno>

#include "allocators/mapped_memory.hpp"
#include "allocators/plugin/damage.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk::plugin {
namespace {

constexpr size_t kMostZones = 65536;
constexpr size_t kMostLists = 256;
constexpr size_t kMostBookkeeping = 1 << 22;
constexpr size_t kMostProblemsKept = 4;
constexpr size_t kLongestText = 200;
// Blocks may lie in pages that were never touched. This many bytes of small ones may, and no more,
// or a damaged count in a vast reservation would have us build a vast index.
constexpr uint64_t kMostUntouchedBytes = 4 * kGiB;
constexpr uint64_t kLargeBlock = 256 * kKiB;  // it costs the index no more for being larger

std::string_view bounded(const char* text) {
  return text == nullptr ? "" : std::string_view(text, strnlen(text, kLongestText));
}

SpanTraits traitsOfRegion(uint32_t flags) {
  return {.pointerFree = (flags & MEMWALK_REGION_POINTER_FREE) != 0,
          .root = (flags & MEMWALK_REGION_ROOT) != 0,
          .collected = (flags & MEMWALK_REGION_COLLECTED) != 0,
          .interiorPointers = (flags & MEMWALK_REGION_INTERIOR) != 0};
}

}  // namespace

template <auto method, class... Arguments>
int Sink::enter(memwalk_sink* sink, Arguments... arguments) noexcept {
  Sink& self = *static_cast<Sink*>(sink);
  try {
    return !self.failure_ && (self.*method)(arguments...) ? 0 : EINVAL;
  } catch (const std::exception&) {
    self.failure_ = std::current_exception();
    return EINVAL;
  }
}

Sink::Sink(std::string_view allocator, bool mayNest, const Target& target, HeapFacts& facts)
    : memwalk_sink{.struct_size = sizeof(memwalk_sink),
                   .zone = enter<&Sink::addZone>,
                   .region = enter<&Sink::addRegion>,
                   .blocks = enter<&Sink::addBlocks>,
                   .free_block = enter<&Sink::addFree>,
                   .bookkeeping = enter<&Sink::addBookkeeping>,
                   .damage =
                       [](memwalk_sink* sink, uint64_t address, const char* problem) {
                         enter<&Sink::refuse>(sink, address, problem);
                       }},
      allocator_(allocator),
      mayNest_(mayNest),
      image_(*target.image),
      facts_(facts),
      firstZone_(facts.zones.size()),
      mapped_(mappedMemory(target)),
      bookkeepingLeft_(kMostBookkeeping),
      indexedBytesLeft_(2 * image_.written().bytes() + kMostUntouchedBytes) {
  for (const Zone& earlier : facts.zones) {
    if (earlier.allocator == allocator) zoneNames_.take(earlier.name);
  }
}

bool Sink::addZone(const char* name) {
  if (facts_.zones.size() - firstZone_ == kMostZones) return refuse(0, "there are too many zones");
  facts_.zones.push_back(
      {.allocator = std::string(allocator_),
       .name = zoneNames_.take(std::string(bounded(name).empty() ? "heap" : bounded(name))),
       .mayNest = mayNest_});
  return true;
}

bool Sink::addRegion(uint64_t address, uint64_t size, uint32_t flags) {
  if (!hasZone()) return refuse(address, "a region comes before any zone");
  if (!isMapped(address, size)) return refuse(address, "a region is empty or not mapped");
  const Range range = Range::sized({address}, size);
  const auto next = declared_.upper_bound(range.start);
  if (next != declared_.end() && next->second.range.overlaps(range))
    return refuse(address, "a region is listed twice, or overlaps another");
  const auto latest = static_cast<uint32_t>(facts_.zones.size() - 1);
  declared_.emplace_hint(next, range.end,
                         DeclaredRegion{range, latest, traitsOfRegion(flags), size});
  facts_.zones.back().anchors.push_back(range.start);
  return true;
}

bool Sink::addBlocks(uint64_t address, uint64_t size, uint64_t count) {
  if (count == 0) return true;
  DeclaredRegion* const declared = declaredAt({address});
  if (declared == nullptr || size == 0 || count > (declared->range.end.value - address) / size)
    return refuse(address, "blocks are empty, or do not fit in a region");
  if (size * count > declared->bytesLeft) return refuse(address, "blocks are listed twice");
  const uint64_t indexed = std::min(size, kLargeBlock) * count;
  if (indexed > indexedBytesLeft_) return refuse(address, "there are more blocks than can be");
  indexedBytesLeft_ -= indexed;
  declared->bytesLeft -= size * count;
  declared->usedBlocks += count;
  const uint64_t slots = size < kLargeBlock ? count : 1;
  for (uint64_t first = 0; first < count; first += slots)
    slabs_.push_back({{address + first * size}, size, slots, declared->zone, declared->traits});
  return true;
}

bool Sink::addFree(uint64_t address, const char* list) {
  DeclaredRegion* const declared = declaredAt({address});
  if (declared == nullptr) return refuse(address, "a free list leads out of the heap");
  if (declared->usedBlocks == 0) return refuse(address, "a free list is longer than can be");
  std::vector<FreeList>& lists = facts_.zones[declared->zone].freeLists;
  const std::string_view name = bounded(list).empty() ? "free" : bounded(list);
  const auto position =
      static_cast<uint32_t>(std::ranges::find(lists, name, &FreeList::name) - lists.begin());
  if (position == kMostLists) return refuse(address, "a zone has too many free lists");
  if (position == lists.size()) lists.push_back({std::string(name)});
  --declared->usedBlocks;
  freed_.push_back({{address}, position});
  return true;
}

bool Sink::addBookkeeping(uint64_t address, uint64_t size) {
  if (!hasZone()) return refuse(address, "bookkeeping comes before any zone");
  if (!isMapped(address, size)) return refuse(address, "bookkeeping is empty or not mapped");
  if (bookkeepingLeft_ == 0) return refuse(address, "there is too much bookkeeping");
  --bookkeepingLeft_;
  facts_.zones.back().bookkeeping.push_back(Range::sized({address}, size));
  facts_.zones.back().anchors.push_back({address});
  return true;
}

bool Sink::refuse(uint64_t address, const char* problem) {
  if (problems_.size() < kMostProblemsKept) {
    problems_.push_back(reportedProblem({address}, bounded(problem)));
  } else {
    ++untoldProblems_;
  }
  return false;
}

bool Sink::isMapped(uint64_t address, uint64_t size) const {
  const Range range = Range::sized({address}, size);
  return size != 0 && range.size() == size && mapped_.contains(range);
}

Sink::DeclaredRegion* Sink::declaredAt(Address address) {
  if (recent_ != nullptr && recent_->range.contains(address)) return recent_;
  const auto next = declared_.upper_bound(address);
  if (next == declared_.end() || !next->second.range.contains(address)) return nullptr;
  return recent_ = &next->second;
}

void Sink::settleZoneMemory() {
  std::map<uint32_t, std::vector<Range>> byZone;
  for (const auto& [end, declared] : declared_) byZone[declared.zone].push_back(declared.range);
  for (auto& [number, ranges] : byZone) facts_.zones[number].memory = RangeSet(std::move(ranges));
}

void Sink::finish(const WalkOptions& options, std::vector<Span>& spans) && {
  if (failure_) std::rethrow_exception(failure_);
  settleZoneMemory();
  SlabHeap heap(allocator_, image_, options, facts_, std::move(slabs_));
  for (const auto& [block, list] : freed_) {
    if (!heap.release(block, {list}))
      refuse(block.value, "a free list repeats itself, or leads to what is no block");
  }
  for (Damage& problem : problems_) heap.reportDamage(std::move(problem));
  if (untoldProblems_ != 0) {
    heap.reportDamage(furtherProblems(untoldProblems_));
  }
  std::move(heap).finish(spans);
}

}  // namespace memwalk::plugin
