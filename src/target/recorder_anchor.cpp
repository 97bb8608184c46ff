#include "target/recorder_anchor.hpp"

#include "layout/preload.h"
#include "layout/recording.h"

namespace memwalk {
namespace {

RecorderAnchor readAnchor(Address address, const Memory& memory) {
  MemwalkRecorderAnchor raw{};
  memory.read(address, std::as_writable_bytes(std::span(&raw, 1)));
  RecorderAnchor anchor{.version = raw.version};
  if (raw.version > MEMWALK_RECORDING_VERSION) return anchor;
  anchor.run = raw.run;
  anchor.path = cString(std::as_bytes(std::span(raw.path)));
  anchor.stop = raw.stop;
  anchor.stopError = raw.stopError;
  const size_t count = std::min<uint64_t>(raw.segmentCount, MEMWALK_RECORDER_SEGMENTS);
  for (const MemwalkRecorderSegment& segment : std::span(raw.segments).first(count)) {
    anchor.segments.push_back({Range::sized({segment.address}, segment.bytes)});
    if (segment.offset != MEMWALK_SCRATCH) anchor.segments.back().offset = segment.offset;
  }
  return anchor;
}

}  // namespace

bool isOfPreloadedLibrary(const Region& region) {
  return region.path() == "/memfd:" MEMWALK_PRELOAD_NAME;
}

bool isInPreloadedLibrary(const Target& target, Address address) {
  const Region* region = target.regionAt(address);
  return region != nullptr && isOfPreloadedLibrary(*region);
}

std::optional<RecorderAnchor> findRecorderAnchor(const Target& target, const Memory& memory) {
  constexpr uint64_t kMostDataBytes = 256 * kKiB;
  constexpr unsigned kFieldBytes = sizeof(uint64_t);
  for (const Region& region : target.regions) {
    if (!region.writable || !isOfPreloadedLibrary(region)) continue;
    std::vector<std::byte> data(std::min(region.range.size(), kMostDataBytes));
    memory.read(region.range.start, data);
    for (size_t at = 0; at < data.size(); at += MEMWALK_RECORDER_ALIGNMENT) {
      const Address address = region.range.start + at;
      if (field(data, at, kFieldBytes) == MEMWALK_RECORDER_MAGIC &&
          field(data, at + offsetof(MemwalkRecorderAnchor, self), kFieldBytes) == address.value)
        return readAnchor(address, memory);
    }
  }
  return std::nullopt;
}

std::vector<Range> findRecorderMemory(const Target& target, const Memory& memory) {
  std::vector<Range> ranges;
  const RecorderAnchor anchor = findRecorderAnchor(target, memory).value_or(RecorderAnchor());
  ranges.reserve(anchor.segments.size());
  for (const RecorderAnchor::Segment& segment : anchor.segments) ranges.push_back(segment.range);
  return ranges;
}

}  // namespace memwalk
