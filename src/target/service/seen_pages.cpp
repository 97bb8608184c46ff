#include "target/service/seen_pages.hpp"

#include "base/saturating.hpp"
#include "target/live/outline.hpp"
#include "target/live/page_scanner.hpp"

namespace memwalk {
namespace {

// Adds to `seen` the offsets in its file of `parts` of `region`. Those that it had already are
// appended to `repeated`, as addresses.
void addFileParts(const Region& region, std::vector<Range> parts, RangeSet& seen,
                  std::vector<Range>& repeated) {
  const uint64_t toOffset = region.fileOffset - region.range.start.value;  // may wrap around
  for (Range& part : parts) part = {part.start + toOffset, part.end + toOffset};
  const RangeSet offsets(std::move(parts));
  for (const Range part : offsets& seen)
    repeated.push_back({part.start - toOffset, part.end - toOffset});
  seen = seen | offsets;
}

}  // namespace

RepeatedPages SeenPages::add(const Target& target, std::span<const PageRun> runs) {
  std::vector<Range> copyOnWrite;
  std::map<const Region*, std::vector<Range>> ofFiles;
  for (const PageRun& run : runs) {
    if (run.state == PageState::CopyOnWrite) copyOnWrite.push_back(run.range);
    if (run.state != PageState::File) continue;
    for (const Region& region : overlapping(target.regions, run.range))
      ofFiles[&region].push_back(run.range.clippedTo(region.range));
  }

  std::vector<Range> filePages;
  std::vector<Range> objects;
  for (const Region& region : target.regions) {
    if (const auto parts = ofFiles.find(&region); parts != ofFiles.end()) {
      addFileParts(region, std::move(parts->second), residentOffsets_[{region.inode, region.name}],
                   filePages);
    }
    if (region.shared && region.isSharedMemory())
      addFileParts(region, {region.range}, mappedOffsets_[{region.inode, region.name}], objects);
  }

  const RangeSet addresses(std::move(copyOnWrite));
  RangeSet& seen = addressesByExec_[target.auxiliaryVector];
  const RangeSet inherited = addresses & seen;
  seen = seen | addresses;
  return {inherited, inherited | RangeSet(std::move(filePages)), RangeSet(std::move(objects))};
}

std::vector<PageRun> scanSharedMappings(const Target& target) {
  PageScanner scanner(requireLivingThread(target.pid));
  std::vector<PageRun> runs;
  for (const Region& region : target.regions) {
    if (!region.use || !region.use->sharing) continue;
    const RegionUse& use = *region.use;
    const uint64_t shared = minus(use.resident, use.sharing->privateBytes);
    if (shared == 0) continue;
    // Where all of it is in one state, the page map has nothing to add.
    if (shared == region.range.size() && !use.hugetlb &&
        (use.anonymous == 0 || use.anonymous == shared)) {
      runs.push_back({region.range, use.anonymous == 0 ? PageState::File : PageState::CopyOnWrite});
    } else {
      std::ranges::copy(scanner.scan(region.range), std::back_inserter(runs));
    }
  }
  return runs;
}

}  // namespace memwalk
