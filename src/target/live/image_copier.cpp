#include "target/live/image_copier.hpp"

#include <mutex>

#include "base/parallel.hpp"
#include "base/units.hpp"
#include "target/live/access.hpp"
#include "target/live/mapped_files.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kMostSwappedUnasked = 64 * kMiB;
constexpr uint64_t kBatchBytes = 2 * kMiB;

// Work for one thread: runs that go end to end in the store, from `offset`.
struct Batch {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::vector<PageRun> runs;
};

void addToBatches(PageRun run, std::vector<Batch>& batches) {
  while (!run.range.empty()) {
    if (batches.empty() || batches.back().bytes == kBatchBytes) {
      batches.push_back({.offset = batches.size() * kBatchBytes});
    }
    Batch& batch = batches.back();
    const uint64_t bytes = std::min(run.range.size(), kBatchBytes - batch.bytes);
    batch.runs.push_back({Range::sized(run.range.start, bytes), run.state});
    batch.bytes += bytes;
    run.range.start += bytes;
  }
}

}  // namespace

uint64_t expectedCopyBytes(pid_t task, const CopyOptions& options) {
  const ProcFields status = ProcFields::statusOf(task);
  const uint64_t swapped = status.number("VmSwap").value_or(0);
  if (swapped > kMostSwappedUnasked && !options.readSwapped) {
    throw Error(
        "pid {} has {} swapped out. Reading that would bring it back into RAM while the "
        "process stands still; --read-swapped allows it.",
        task, formatBytes(swapped));
  }
  return swapped + status.number("RssAnon").value_or(status.number("VmRSS").value_or(0)) +
         (options.sharedMemory ? status.number("RssShmem").value_or(0) : 0);
}

ImageCopier::ImageCopier(uint64_t expectedBytes, const CopyOptions& options)
    : sharedMemory_(options.sharedMemory), store_(expectedBytes, options.scratchDirectory) {}

std::vector<PageRun> ImageCopier::findRunsToCopy(const std::vector<const Region*>& regions) {
  std::vector<PageRun> wanted;
  for (const Region* region : regions) {
    Address next = region->range.start;
    const auto skipTo = [&](Address end) {
      if (region->shared && next < end)
        gaps_.push_back({{next, end}, Gap::Reason::SharedNotResident});
    };
    for (const PageRun& run : overlapping(pages_, region->range)) {
      if (run.state == PageState::File && !region->shared) continue;
      const Range part = run.range.clippedTo(region->range);
      skipTo(part.start);
      wanted.push_back({part, run.state});
      next = part.end;
    }
    skipTo(region->range.end);
  }
  return wanted;
}

void ImageCopier::copy(pid_t task, const Target& target, const RegionFilter& chosen,
                       const std::stop_token& stop) {
  pages_.clear();
  copied_.clear();
  gaps_.clear();
  std::vector<const Region*> regions;
  std::vector<Range> ranges;
  for (const Region& region : target.regions) {
    if (region.isOffLimits() || (chosen && !chosen(region)) ||
        (region.shared && !(region.writable && sharedMemory_))) {
      continue;
    }
    regions.push_back(&region);
    ranges.push_back(region.range);
  }
  const ProcessMemory memory(task, target.arch->wordBytes);
  for (const Range range : RangeSet(std::move(ranges))) {
    if (stop.stop_requested()) return;
    const std::vector<PageRun> runs = memory.pages(range);
    pages_.insert(pages_.end(), runs.begin(), runs.end());
  }
  std::vector<Batch> batches;
  for (const PageRun& run : findRunsToCopy(regions)) {
    copied_.push_back(run.range);
    addToBatches(run, batches);
  }
  store_.resize(batches.empty() ? 0 : batches.back().offset + batches.back().bytes);

  std::mutex gapsLock;
  parallelFor(batches.size(), [&](size_t position) {
    if (stop.stop_requested()) return;
    const Batch& batch = batches[position];
    store_.write(batch.offset, batch.bytes, [&](std::byte* into) {
      for (const Range failed : memory.copy(batch.runs, into)) {
        if (isDead(taskState(task))) failExited(task);
        const std::scoped_lock lock(gapsLock);
        gaps_.push_back({failed, Gap::Reason::ReadFailed});
      }
    });
  });
}

void ImageCopier::handOver(Image::Parts& image) {
  std::vector<Range> failed;
  for (const Gap& gap : gaps_) {
    failed.push_back(gap.range);
    image.gaps.push_back(gap);
  }
  const RangeSet unread(std::move(failed));
  const std::byte* data = image.storage.emplace_back(std::move(store_).finish()).bytes().data();
  for (const Range range : copied_) {
    for (const Range part : RangeSet({range}) - unread) {
      image.extents.push_back({part, data + (part.start - range.start)});
    }
    data += range.size();
  }
}

void ImageCopier::assemble(pid_t task, std::span<ImageCopier> copiers, Target& target) {
  Image::Parts image;
  std::vector<PageRun>& pages = target.pages.emplace();
  for (ImageCopier& copier : copiers) {
    copier.handOver(image);
    pages.insert(pages.end(), copier.pages_.begin(), copier.pages_.end());
  }
  sortByAddress(pages);
  image.addUntouched(target.regions);
  addModuleFiles(task, target.regions, image);
  target.image.emplace(target.arch->wordBytes, std::move(image));
}

}  // namespace memwalk
