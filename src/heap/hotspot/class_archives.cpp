#include "heap/hotspot/class_archives.hpp"

#include <array>
#include <cstring>
#include <map>

namespace memwalk::hotspot {
namespace {

bool isClassArchive(const Region& region) {
  constexpr uint64_t kLargestArchive = kGiB;
  return region.readable && region.isFileBacked() && !region.isOffLimits() &&
         region.path().ends_with(".jsa") && region.range.size() <= kLargestArchive;
}

// An archive begins with a magic number, a checksum and a version, and the JVM keeps a copy of that
// header in a malloc block.
bool wasReadByJvm(const File& file, const Image& image, Range javaHeap) {
  constexpr uint32_t kMagic = 0xf00baba0;  // the last digit tells a base from a dynamic archive
  std::array<std::byte, 12> header{};
  if (file.readAt(0, header) != header.size() || (load<uint32_t>(header.data()) & ~0xfU) != kMagic)
    return false;
  for (const Range range : image.written() - RangeSet({javaHeap})) {
    for (const Extent& extent : image.extentsIn(range)) {
      const Bytes bytes = extent.bytes(range);
      if (memmem(bytes.data(), bytes.size(), header.data(), header.size()) != nullptr) return true;
    }
  }
  return false;
}

// A process gives the very file that it mapped. A core or a snapshot has only its path.
File openArchive(const Target& target, const Region& region, Range javaHeap) {
  File file = target.openFile ? target.openFile(region) : File();
  const bool isLive =
      target.source == Target::Source::Process || target.source == Target::Source::Command;
  const bool isSame = file && (isLive || wasReadByJvm(file, *target.image, javaHeap));
  return isSame ? std::move(file) : File();
}

}  // namespace

ImageWithArchives addClassArchives(const Target& target, Range javaHeap) {
  constexpr uint64_t kMostBytes = 2 * kGiB;
  const Image& image = *target.image;
  std::vector<std::pair<const Region*, Range>> absent;
  uint64_t bytes = 0;
  for (const Region& region : target.regions) {
    if (!isClassArchive(region) || bytes > kMostBytes) continue;
    std::vector<Range> present;
    for (const Extent& extent : image.extentsIn(region.range)) present.push_back(extent.range);
    for (const Range range : RangeSet({region.range}) - RangeSet(std::move(present))) {
      absent.emplace_back(&region, range);
      bytes += range.size();
    }
  }
  if (absent.empty()) return {image};

  Mapping storage = Mapping::zeroed(bytes);
  std::span<std::byte> room = storage.bytes();
  std::vector<Extent> extents;
  std::map<std::string_view, File> files;
  std::set<std::string> missing;
  for (const auto& [region, range] : absent) {
    const auto [known, isNew] = files.try_emplace(region->name);
    File& file = known->second;
    if (isNew) file = openArchive(target, *region, javaHeap);
    if (!file) {
      missing.emplace(region->path());
      continue;
    }
    const size_t read = file.readAt(region->fileOffset + (range.start - region->range.start),
                                    room.first(range.size()));
    if (read != 0) extents.push_back({Range::sized(range.start, read), room.data(), true});
    room = room.subspan(range.size());
  }
  return {image.withExtents(std::move(extents), std::move(storage)), std::move(missing)};
}

}  // namespace memwalk::hotspot
