#include "target/live/page_scanner.hpp"

#include <sys/ioctl.h>

#include <array>
#include <cerrno>

#include "base/page_size.hpp"
#include "target/live/access.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

// The kernel's pm_scan_arg and page_region, which Debian 12's headers lack.
struct ScanRequest {
  uint64_t size, flags, start, end, walkEnd, results, capacity, mostPages;
  uint64_t inverted, allOf, anyOf, reported;
};
struct ScanResult {
  uint64_t start, end, categories;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);
constexpr uint64_t kIsPresent = 1 << 3;
constexpr uint64_t kIsSwapped = 1 << 4;
constexpr uint64_t kIsZeroPage = 1 << 5;

std::optional<PageState> stateOf(uint64_t entry) {
  const auto bit = [entry](int position) { return (entry >> position & 1) != 0; };
  const bool present = bit(63);
  const bool swapped = bit(62) && !bit(58);  // a guard page looks swapped too
  if (!present && !swapped) return std::nullopt;
  if (bit(61)) return PageState::File;
  if (swapped) return PageState::Swapped;
  return bit(56) ? PageState::Private : PageState::CopyOnWrite;
}

}  // namespace

PageScanner::PageScanner(pid_t task, Method method)
    : task_(task),
      pagemap_(File::open(procPath(task, "pagemap"))),
      hasScanRequest_(method == Method::Best) {
  if (!pagemap_) failAccess(task, errno);
}

std::vector<PageRun> PageScanner::scan(Range range) {
  std::optional<std::vector<Range>> populated = askKernelWhatIsPopulated(range);
  if (!populated) populated = withoutEmptyMappings(range);
  std::vector<PageRun> runs;
  for (const Range part : *populated) readEntries(part, runs);
  return runs;
}

std::optional<std::vector<Range>> PageScanner::askKernelWhatIsPopulated(Range range) {
  if (!hasScanRequest_) return std::nullopt;
  std::vector<Range> populated;
  std::array<ScanResult, 512> results;
  while (!range.empty()) {
    ScanRequest request{.size = sizeof request,
                        .start = range.start.value,
                        .end = range.end.value,
                        .results = reinterpret_cast<uintptr_t>(results.data()),
                        .capacity = results.size(),
                        .inverted = kIsZeroPage,
                        .allOf = kIsZeroPage,
                        .anyOf = kIsPresent | kIsSwapped,
                        .reported = kIsPresent};
    const int count = ioctl(pagemap_.descriptor(), kPagemapScan, &request);
    if (count < 0) {
      hasScanRequest_ = errno != ENOTTY;
      return std::nullopt;
    }
    for (const ScanResult& result : std::span(results).first(count)) {
      populated.push_back({{result.start}, {result.end}});
    }
    if (static_cast<size_t>(count) < results.size()) break;
    range.start = populated.back().end;
  }
  return populated;
}

// pagemap has 2 GiB of entries for a 1 TiB reservation, so first ask smaps what is worth reading.
std::vector<Range> PageScanner::withoutEmptyMappings(Range range) {
  if (range.size() <= 64 * kMiB) return {range};
  if (!populatedMappings_) {
    const std::optional<std::string> smaps = readFile(procPath(task_, "smaps"));
    if (!smaps) failAccess(task_, errno);
    std::vector<Range> populated;
    for (const Region& region : parseMaps(*smaps)) {
      if (region.use && region.use->resident + region.use->swapped != 0)
        populated.push_back(region.range);
    }
    populatedMappings_ = RangeSet(std::move(populated));
  }
  const RangeSet wanted = RangeSet({range}) & *populatedMappings_;
  return {wanted.begin(), wanted.end()};
}

void PageScanner::readEntries(Range range, std::vector<PageRun>& runs) const {
  const uint64_t pageBytes = hostPageBytes();
  std::array<uint64_t, 4096> buffer;
  for (Address page = range.start; page < range.end;) {
    const auto entries =
        std::span(buffer).first(std::min(buffer.size(), (range.end - page) / pageBytes));
    const size_t count =
        pagemap_.readAt(page.value / pageBytes * 8, std::as_writable_bytes(entries)) / 8;
    if (count == 0) return;
    for (const uint64_t entry : entries.first(count)) {
      if (const std::optional<PageState> state = stateOf(entry)) {
        if (runs.empty() || runs.back().range.end != page || runs.back().state != *state) {
          runs.push_back({{page, page}, *state});
        }
        runs.back().range.end += pageBytes;
      }
      page += pageBytes;
    }
  }
}

}  // namespace memwalk
