#include "allocators/region_heap.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "heap/loose_blocks.hpp"

namespace memwalk {

std::string identifierAt(const Image& image, Address address) {
  std::array<std::byte, 128> bytes{};
  image.read(address, bytes);
  const std::string_view text = cString(bytes);
  const bool isPlain =
      std::ranges::all_of(text, [](char each) { return each >= ' ' && each <= '~'; });
  return isPlain && text.size() < bytes.size() ? std::string(text) : "";
}

ConstantNames::ConstantNames(const Target& target) : image_(*target.image) {
  std::vector<Range> ranges;
  for (const FileRegions& file : groupByFile(target.regions)) {
    if (!ElfView::hasMagic(image_.view(file.front()->range))) continue;
    for (const Region* region : file) {
      if (!region->writable) ranges.push_back(region->range);
    }
  }
  constants_ = RangeSet(std::move(ranges));
}

const std::string& ConstantNames::at(Address address) {
  if (!constants_.overlaps(Range::sized(address, 1))) return known_[Address()];
  const auto [known, isNew] = known_.try_emplace(address);
  if (isNew) known->second = identifierAt(image_, address);
  return known->second;
}

RegionHeap::RegionHeap(Terms terms, const Target& target, const WalkOptions& options,
                       std::vector<Span>& spans, HeapFacts& facts)
    : terms_(std::move(terms)), target_(target), options_(options), spans_(spans), facts_(facts) {}

RegionHeap::Owner RegionHeap::ownerFor(std::optional<Owner> parent, const std::string& name) {
  constexpr size_t kDeepest = 12;
  constexpr size_t kMostOwners = 10'000;
  if (const auto known = owners_.find({parent, name}); known != owners_.end()) return known->second;
  size_t depth = 0;
  for (auto above = parent; above; above = facts_.owners[*above].parent) ++depth;
  const bool isFull = owners_.size() >= kMostOwners;
  if (parent && (isFull || depth >= kDeepest || facts_.owners[*parent].name == name))
    return *parent;
  if (isFull && name != terms_.regions) return ownerFor({}, std::string(terms_.regions));

  const std::string path = parent ? facts_.owners[*parent].path + " > " + name : name;
  facts_.owners.push_back(
      {name, path, parent, std::string(terms_.recordType), terms_.remedyFor(path)});
  return owners_[{parent, name}] = static_cast<Owner>(facts_.owners.size() - 1);
}

RegionHeap::ZoneParts& RegionHeap::zoneOf(Owner owner) {
  const auto [known, isNew] =
      zones_.try_emplace(owner, ZoneParts{static_cast<uint32_t>(facts_.zones.size())});
  if (isNew) {
    facts_.zones.push_back({.allocator = std::string(terms_.allocator),
                            .name = facts_.owners[owner].path,
                            .mayNest = true,
                            .owner = owner});
  }
  return known->second;
}

bool RegionHeap::claim(Owner owner, Range memory) {
  const auto next = claimedStartsByEnd_.upper_bound(memory.start);
  if (memory.empty() || !memory.start.isAligned(8) || !target_.image->knows(memory) ||
      (next != claimedStartsByEnd_.end() && next->second < memory.end))
    return false;
  claimedStartsByEnd_.emplace_hint(next, memory.end, memory.start);
  zoneOf(owner).memory.push_back(memory);
  return true;
}

bool RegionHeap::isClaimed(Address address) const {
  const auto next = claimedStartsByEnd_.upper_bound(address);
  return next != claimedStartsByEnd_.end() && next->second <= address;
}

void RegionHeap::addUsed(Owner owner, std::span<const Range> blocks) {
  for (BlockMap& map : mapLooseBlocks(blocks))
    spans_.push_back({zoneOf(owner).number, std::move(map)});
}

void RegionHeap::addFree(Owner owner, uint32_t list, Range range, uint64_t bytes) {
  if (bytes == 0) return;
  ZoneParts& zone = zoneOf(owner);
  zone.bins[{list, std::bit_floor(bytes)}].add(bytes);
  if (options_.listFreeBlocks && !range.empty())
    facts_.freeBlocks.push_back({range, zone.number, list});
}

void RegionHeap::addUnread(Owner owner, Range range) {
  facts_.zones[zoneOf(owner).number].unreadBytes += range.size();
  facts_.unread.push_back(range);
}

void RegionHeap::addRegionBlock(Owner owner, Range header, Range free, bool hasRecord) {
  const std::array blocks{hasRecord ? header : Range{header.start, free.start},
                          Range{header.end, free.start}};
  addUsed(owner, std::span(blocks).first(hasRecord && header.end < free.start ? 2 : 1));
  addFree(owner, 0, free, free.size());
  if (hasRecord) facts_.owners[owner].records.push_back(header.start);
}

void RegionHeap::reportDamage(Owner owner, Address place, std::string subject, Damage::Kind kind,
                              Range suspect) {
  const auto describe = [](const Damage& damage) {
    return fmt::format(
        "In {} {}, {} at {} makes no sense, so its figures may be wrong.{}", damage.allocator,
        damage.zone, damage.subject, hex(damage.address),
        damage.suspect ? fmt::format(" Suspect the chunk at {}.", hex(damage.suspect)) : "");
  };
  facts_.report({.kind = kind,
                 .address = place,
                 .suspect = suspect.start,
                 .suspectBytes = suspect.size(),
                 .allocator = std::string(terms_.allocator),
                 .zone = facts_.owners[owner].path,
                 .subject = std::move(subject),
                 .wording = describe});
  if (std::ranges::any_of(target_.threads, &Thread::isAwake))
    facts_.midUpdate = fmt::format("A thread may have been changing its {}", terms_.regions);
}

void RegionHeap::finish() && {
  for (auto& [owner, parts] : zones_) {
    Zone& zone = facts_.zones[parts.number];
    zone.memory = RangeSet(std::move(parts.memory));
    for (const std::string& name : terms_.freeLists) zone.freeLists.push_back({name});
    for (const auto& [key, bin] : parts.bins) zone.freeLists[key.first].bins.push_back(bin);
  }
}

}  // namespace memwalk
