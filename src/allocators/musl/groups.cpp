#include "allocators/musl/groups.hpp"

#include <set>

namespace memwalk::musl {
namespace {

// `record` has the bytes at `meta`. Gives nothing unless its fields agree with each other.
std::optional<Group> parseGroup(Bytes record, Address meta) {
  if (record.size() < Meta::kBytes) return std::nullopt;
  const auto shape = load<uint64_t>(&record[Meta::kShape]);
  const uint64_t sizeClass = shape >> Meta::kClassShift & Meta::kClassMask;
  const uint64_t mappedBytes = (shape >> Meta::kPagesShift) * kMapUnitBytes;
  const Address start{load<uint64_t>(&record[Meta::kGroup])};
  Group group{.meta = meta,
              .available = load<uint32_t>(&record[Meta::kAvailableMask]),
              .freed = load<uint32_t>(&record[Meta::kFreedMask]),
              .slots = static_cast<uint8_t>((shape & Meta::kLastSlotMask) + 1)};
  const bool isLarge = sizeClass == kLargeClass && group.slots == 1 && mappedBytes != 0;
  if (!isLarge && sizeClass >= kClassUnits.size()) return std::nullopt;
  if ((group.available & group.freed) != 0 || (group.available | group.freed) > group.allSlots())
    return std::nullopt;

  group.slotBytes = isLarge ? 0 : kClassUnits[sizeClass] * kUnitBytes;
  const uint64_t neededBytes = GroupHeader::kBytes + group.slots * group.slotBytes;
  if (mappedBytes == 0) {
    group.range = Range::sized(start, neededBytes);
    group.home = (shape & Meta::kFreeable) != 0 ? Group::Home::Slot : Group::Home::Donation;
    const bool isSound = group.home == Group::Home::Slot || group.slots == 1;
    return isSound && start.isAligned(kUnitBytes) ? std::optional(group) : std::nullopt;
  }
  group.range = Range::sized(start, mappedBytes);
  group.home = isLarge ? Group::Home::LargeMapping : Group::Home::Mapping;
  // A lone slot has all of its mapping, which may be less than its class asks for.
  if (group.slots == 1) group.slotBytes = mappedBytes - GroupHeader::kBytes;
  const uint64_t usualBytes = roundUp(neededBytes, kMapUnitBytes);
  const bool isSound =
      isLarge || mappedBytes == usualBytes || (group.slots == 1 && mappedBytes < usualBytes);
  return isSound && start.isAligned(kMapUnitBytes) ? std::optional(group) : std::nullopt;
}

void findAreas(const Image& image, const State& state, Records& records) {
  const Address last = image.pointer(state.context.start + Context::kLastArea);
  std::set<Address> seen;
  Address previous = state.context.start;
  Address area = image.pointer(state.context.start + Context::kFirstArea);
  for (;
       area.isAligned(kMapUnitBytes) && state.isInMetaArea(area, image) && seen.insert(area).second;
       area = image.pointer(area + MetaArea::kNext)) {
    records.areas.push_back(Range::sized(area, kMapUnitBytes));
    previous = area;
  }
  if (area || previous != last) records.lastAreaBeforeBreak = previous;
}

void readArea(const Image& image, Range area, Records& records) {
  const Bytes bytes = image.view(area);
  for (uint64_t at = MetaArea::kRecords; at + Meta::kBytes <= bytes.size(); at += Meta::kBytes) {
    if (load<uint64_t>(&bytes[at + Meta::kGroup]) == 0) continue;
    const std::optional<Group> group = parseGroup(bytes.subspan(at), area.start + at);
    if (!group) {
      records.bad.push_back(area.start + at);
    } else if (group->home != Group::Home::Slot) {
      records.groups.push_back(*group);
    }
  }
}

// The program may have protected part of a large block, or kept it out of the core.
bool isInImage(const Group& group, const Image& image) {
  const bool isLarge = group.home == Group::Home::LargeMapping;
  return image.knows(isLarge ? Range{group.range.end - kMapUnitBytes, group.range.end}
                             : group.range);
}

// A group points back at its record. If two groups that both do so overlap, the first has the wrong
// size.
void dropUnsoundGroups(const Image& image, Records& records) {
  constexpr size_t kLookAhead = 16;
  std::vector<Group>& groups = records.groups;
  size_t kept = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i + kLookAhead < groups.size()) image.prefetch(groups[i + kLookAhead].range.start);
    const Group& group = groups[i];
    if (image.pointer(group.range.start + GroupHeader::kMeta) != group.meta ||
        !isInImage(group, image)) {
      records.bad.push_back(group.meta);
      continue;
    }
    if (kept != 0 && groups[kept - 1].range.overlaps(group.range))
      records.bad.push_back(groups[--kept].meta);
    groups[kept++] = group;
  }
  groups.resize(kept);
}

}  // namespace

Records readRecords(const Image& image, const State& state) {
  Records records;
  findAreas(image, state, records);
  for (const Range area : records.areas) readArea(image, area, records);
  sortByAddress(records.groups);
  dropUnsoundGroups(image, records);
  return records;
}

std::optional<Group> readNestedGroup(const Image& image, Range room) {
  const Address meta = image.pointer(room.start + GroupHeader::kMeta);
  const std::optional<Group> group = parseGroup(image.view(Range::sized(meta, Meta::kBytes)), meta);
  const bool fits = group && group->home == Group::Home::Slot && group->range.start == room.start &&
                    group->range.end <= room.end;
  return fits ? group : std::nullopt;
}

}  // namespace memwalk::musl
