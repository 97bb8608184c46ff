#pragma once

#include <map>

#include "heap/allocator.hpp"

namespace memwalk {

// What the readers of region allocators have in common. They read 64-bit targets, and only after
// the pause: a walk that meets an update in progress has the capture repeated.
class RegionAllocator : public Allocator {
 public:
  bool mayBeMalloc() const final { return false; }
  std::vector<pid_t> busyThreads(std::span<const Thread> /*threads*/,
                                 const Memory& /*memory*/) const override {
    return {};
  }
};

// The printable ASCII at `address`, or nothing if it is not a short string of that.
std::string identifierAt(const Image& image, Address address);

// Reads the names that are constants in a module. A name that was built at run time may contain the
// program's data, so it is not read.
class ConstantNames {
 public:
  explicit ConstantNames(const Target& target);
  // Empty if there is no such name at `address`.
  const std::string& at(Address address);

 private:
  const Image& image_;
  RangeSet constants_;
  std::map<Address, std::string> known_;
};

// Builds the owners and zones of one region allocator. Each owner has at most one zone.
class RegionHeap {
 public:
  using Owner = uint32_t;
  struct Terms {
    std::string_view allocator;
    std::string_view regions;  // what it calls them, such as "memory contexts"
    std::string_view recordType;
    std::vector<std::string> freeLists;
    std::string_view (*remedyFor)(std::string_view path);
  };

  RegionHeap(Terms terms, const Target& target, const WalkOptions& options,
             std::vector<Span>& spans, HeapFacts& facts);

  // Regions with one path of names share an owner. A region counts with its parent if it has the
  // same name, or if the tree is too deep or too varied to read.
  Owner ownerFor(std::optional<Owner> parent, const std::string& name);
  BlockOwner& operator[](Owner owner) { return facts_.owners[owner]; }

  // Adds `memory` to the owner's zone. It fails if the image lacks that or it has been claimed
  // before, so a walk that claims all that it visits comes to an end.
  bool claim(Owner owner, Range memory);
  bool isClaimed(Address address) const;

  // These take parts of what the owner has claimed. `blocks` are in order.
  void addUsed(Owner owner, std::span<const Range> blocks);
  // `bytes` is the size that the allocator's statistics give it.
  void addFree(Owner owner, uint32_t list, Range range, uint64_t bytes);
  void addUnread(Owner owner, Range range);
  // For a block that is filled from its start with no trace of single allocations. All from its
  // header to `free` counts as one block, and `free` goes on the first list.
  void addRegionBlock(Owner owner, Range header, Range free, bool hasRecord);

  // `subject` says what is wrong at `place`, as in "a chunk's header".
  void reportDamage(Owner owner, Address place, std::string subject,
                    Damage::Kind kind = Damage::Kind::BadRecord, Range suspect = {});

  void finish() &&;

 private:
  struct ZoneParts {
    uint32_t number;
    std::vector<Range> memory;
    std::map<std::pair<uint32_t, uint64_t>, FreeBin> bins;  // by list and size
  };
  ZoneParts& zoneOf(Owner owner);

  Terms terms_;
  const Target& target_;
  const WalkOptions& options_;
  std::vector<Span>& spans_;
  HeapFacts& facts_;
  std::map<std::pair<std::optional<Owner>, std::string>, Owner> owners_;
  std::map<Owner, ZoneParts> zones_;
  std::map<Address, Address> claimedStartsByEnd_;
};

}  // namespace memwalk
