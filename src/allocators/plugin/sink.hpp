#pragma once

#include <memwalk/allocator.h>

#include <exception>
#include <map>

#include "allocators/zone_names.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::plugin {

// Receives a plug-in's description of a heap, and refuses whatever cannot be true.
class Sink : public memwalk_sink {
 public:
  Sink(std::string_view allocator, bool mayNest, const Target& target, HeapFacts& facts);

  void finish(const WalkOptions& options, std::vector<Span>& spans) &&;

 private:
  // A region, and how much more may be declared in it. Running out ends a plug-in's walk of a
  // cyclic list.
  struct DeclaredRegion {
    Range range;
    uint32_t zone;
    SpanTraits traits;
    uint64_t bytesLeft;
    uint64_t usedBlocks = 0;
  };
  struct Freed {
    Address block;
    uint32_t list;
  };

  // What the plug-in calls in place of `method`. An exception waits for finish().
  template <auto method, class... Arguments>
  static int enter(memwalk_sink* sink, Arguments... arguments) noexcept;

  bool addZone(const char* name);
  bool addRegion(uint64_t address, uint64_t size, uint32_t flags);
  bool addBlocks(uint64_t address, uint64_t size, uint64_t count);
  bool addFree(uint64_t address, const char* list);
  bool addBookkeeping(uint64_t address, uint64_t size);
  bool refuse(uint64_t address, const char* problem);

  bool hasZone() const { return facts_.zones.size() > firstZone_; }
  bool isMapped(uint64_t address, uint64_t size) const;
  DeclaredRegion* declaredAt(Address address);
  void settleZoneMemory();

  std::string_view allocator_;
  bool mayNest_;
  const Image& image_;
  HeapFacts& facts_;
  size_t firstZone_;
  RangeSet mapped_;
  uint64_t bookkeepingLeft_;
  uint64_t indexedBytesLeft_;
  ZoneNames zoneNames_;
  std::map<Address, DeclaredRegion> declared_;  // by their ends
  DeclaredRegion* recent_ = nullptr;
  std::vector<Slab> slabs_;
  std::vector<Freed> freed_;
  std::vector<Damage> problems_;  // the first few
  uint64_t untoldProblems_ = 0;
  std::exception_ptr failure_;
};

}  // namespace memwalk::plugin
