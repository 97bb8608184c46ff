#include "target/annotations.hpp"

#include <algorithm>

#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

std::optional<Address> findAnnotationsAnchor(const Target& target) {
  constexpr uint64_t kMostDataBytes = 256 * kKiB;
  for (const Region& region : target.regions) {
    if (!region.writable || !isOfPreloadedLibrary(region)) continue;
    for (uint64_t at = 0; at < std::min(region.range.size(), kMostDataBytes);
         at += MEMWALK_ANNOTATIONS_ALIGNMENT) {
      const Address address = region.range.start + at;
      if (target.image->integer(address, sizeof(uint64_t)) == MEMWALK_ANNOTATIONS_MAGIC)
        return address;
    }
  }
  return std::nullopt;
}

// The library has written all of it, so it takes room in the image, which bounds its size.
template <class Item>
std::vector<Item> readWritten(const Image& image, Address start, uint64_t count,
                              bool& anyIsMissing) {
  uint64_t present = 0;
  const Range range = Range::sized(start, std::min<uint64_t>(count, UINT32_MAX) * sizeof(Item));
  for (const Extent& extent : image.extentsIn(range)) present += extent.bytes(range).size();
  std::vector<Item> items(present / sizeof(Item));
  if (!items.empty()) image.read(start, std::as_writable_bytes(std::span(items)));
  anyIsMissing = anyIsMissing || items.size() != count;
  return items;
}

void addAnnotation(const MemwalkAnnotation& entry, Annotations& found) {
  const Range range = Range::sized({~entry.invertedStart}, entry.bytes);
  switch (entry.kind) {
    case MEMWALK_ANNOTATION_IGNORED: return found.ignored.push_back(range.start);
    case MEMWALK_ANNOTATION_ROOT_REGION: return found.rootRegions.push_back(range);
    case MEMWALK_ANNOTATION_BLOCK: return found.chunks.push_back({range, {}, entry.stack});
    case MEMWALK_ANNOTATION_CHUNK:
      return found.chunks.push_back({range, ~entry.invertedOwner, entry.stack});
    case MEMWALK_ANNOTATION_SERVED: return found.served.push_back(range.start);
    default: return;
  }
}

}  // namespace

Annotations readAnnotations(const Target& target) {
  const std::optional<Address> anchor = target.image ? findAnnotationsAnchor(target) : std::nullopt;
  if (!anchor) return {};
  const Image& image = *target.image;
  MemwalkAnnotations raw{};
  image.read(*anchor, std::as_writable_bytes(std::span(&raw, 1)));
  Annotations found{.hasFailedCheck = raw.hasFailedCheck != 0,
                    .anyIsMissing = raw.anyIsMissing != 0,
                    .liveStack = {raw.liveStack},
                    .answer = *anchor + offsetof(MemwalkAnnotations, answer)};
  if (raw.turnedOff <= MEMWALK_CHECKED_ALREADY)
    found.turnedOff = static_cast<MemwalkTurnedOff>(raw.turnedOff);
  if (raw.check <= MEMWALK_CHECK_QUICK) found.check = static_cast<MemwalkCheckKind>(raw.check);
  const auto textOf = [&](MemwalkAnnotationText text) {
    const auto letters = readWritten<char>(image, {text.address}, text.bytes, found.anyIsMissing);
    return std::string(letters.begin(), letters.end());
  };
  found.defaultOptions = textOf(raw.defaultOptions);
  found.defaultSuppressions = textOf(raw.defaultSuppressions);
  for (const auto& entry :
       readWritten<MemwalkAnnotation>(image, {raw.table}, raw.count, found.anyIsMissing))
    addAnnotation(entry, found);
  std::ranges::sort(found.chunks, {}, &Annotations::Chunk::range);
  return found;
}

}  // namespace memwalk
