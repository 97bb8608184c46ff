#include "target/core/headerless_module.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "target/elf_view.hpp"

namespace memwalk {
namespace {

// The loader adds the bias to some of the values, and fills in DT_DEBUG.
bool isSameDynamicSection(Bytes stored, Bytes loaded, uint64_t bias, unsigned word) {
  if (stored.empty() || stored.size() != loaded.size()) return false;
  for (size_t at = 0; at < stored.size(); at += size_t{2} * word) {
    const uint64_t tag = field(stored, at, word);
    const uint64_t change = field(loaded, at + word, word) - field(stored, at + word, word);
    if (tag != field(loaded, at, word) || (change != 0 && change != bias && tag != DT_DEBUG))
      return false;
  }
  return true;
}

std::optional<uint64_t> findLoadBias(const File& file, const ElfView& elf,
                                     const FileRegions& regions, uint64_t pageBytes,
                                     const std::function<Bytes(Range)>& dumped) {
  constexpr uint64_t kMostCompared = 4 * kKiB;
  const auto dynamic =
      std::ranges::find(elf.segments, uint32_t{PT_DYNAMIC}, &ElfView::Segment::type);
  if (dynamic == elf.segments.end()) return std::nullopt;
  for (const Region* region : regions) {
    const uint64_t within = dynamic->fileOffset - region->fileOffset;
    if (within >= region->range.size()) continue;
    const Address start = region->range.start + within;
    const Bytes loaded = dumped(Range::sized(start, std::min(dynamic->fileBytes, kMostCompared)));
    std::vector<std::byte> stored(roundDown(loaded.size(), uint64_t{2} * elf.wordBytes));
    file.readAt(dynamic->fileOffset, stored);
    const uint64_t bias = start - dynamic->range.start;
    if (bias % pageBytes == 0 &&
        isSameDynamicSection(stored, slice(loaded, 0, stored.size()), bias, elf.wordBytes))
      return bias;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Region> locateReadOnlySegments(const File& file, const FileRegions& regions,
                                           uint64_t pageBytes,
                                           const std::function<Bytes(Range)>& dumped) {
  std::array<std::byte, kElfHeadBytes> header{};
  file.readAt(0, header);
  const std::optional<ElfView> elf = ElfView::parse(header);
  const std::optional<uint64_t> bias =
      elf ? findLoadBias(file, *elf, regions, pageBytes, dumped) : std::nullopt;
  if (!elf || !bias) return {};
  std::vector<Region> located;
  for (const ElfView::Segment& load : elf->segments) {
    if (load.type != PT_LOAD || (load.flags & PF_W) != 0 || load.fileBytes > file.size()) continue;
    const Address start = load.range.start + *bias;
    const Range range{start.alignedDown(pageBytes), (start + load.fileBytes).alignedUp(pageBytes)};
    if (range.empty() || (!located.empty() && range.start < located.back().range.end)) continue;
    located.push_back({.range = range,
                       .readable = true,
                       .executable = (load.flags & PF_X) != 0,
                       .name = regions.front()->name,
                       .fileOffset = roundDown(load.fileOffset, pageBytes)});
  }
  return located;
}

}  // namespace memwalk
