#include "target/core/core_file.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <set>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "target/core/core_notes.hpp"
#include "target/core/core_page_size.hpp"
#include "target/core/headerless_module.hpp"
#include "target/core/unpack.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"
#include "target/recorder_anchor.hpp"
#include "target/snapshot/snapshot_notes.hpp"
#include "target/sparse_file.hpp"

namespace memwalk {
namespace {

File openInput(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error("{} is {}. Name the core file itself.", path,
                S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  }
  File file = File::open(path);
  if (!file) throw Error("cannot open {}: {}.", path, errnoText(errno));
  return file;
}

std::string describeNonCore(Bytes bytes) {
  const std::string_view head = asText(bytes);
  if (head.empty())
    return "is empty. If a crash left it, raise `ulimit -c`. If it was a recording, it has been "
           "truncated";
  if (head.starts_with("MDMP")) return "is a minidump. memwalk reads Linux ELF core files";
  if (head.starts_with("\xcf\xfa\xed\xfe") || head.starts_with("\xce\xfa\xed\xfe")) {
    return "is a Mach-O file. memwalk reads Linux ELF core files; macOS has heap, leaks and vmmap";
  }
  if (head.starts_with("ProblemType:")) {
    return "is an apport report. Take the core out of it with apport-unpack";
  }
  if (!ElfView::hasMagic(bytes)) return "is not a core file. `gcore PID` makes one";
  if (field(bytes, EI_DATA, 1) == ELFDATA2MSB) {
    return "is big-endian. memwalk reads " + knownArchNames();
  }
  return "is an ELF file whose headers are cut short or damaged. Copy it again";
}

ElfView parseCore(const std::string& path, Bytes bytes) {
  std::optional<ElfView> elf = ElfView::parse(bytes);
  if (!elf || elf->segments.empty()) throw Error("{} {}.", path, describeNonCore(bytes));
  if (elf->type != ET_CORE) {
    throw Error(
        "{} is a program or library, not a core file. To run it, put -- before it; to "
        "inspect it running, give its pid or name:{}.",
        path, baseName(path));
  }
  return std::move(*elf);
}

// The sorted, disjoint memory segments.
std::vector<ElfView::Segment> loadSegments(const ElfView& elf, Caveats& caveats) {
  const Address top{elf.wordBytes == 4 ? 4 * kGiB : kAllAddresses.end.value};
  std::vector<ElfView::Segment> all = elf.segments;
  std::erase_if(all, [](const auto& segment) { return segment.type != PT_LOAD; });
  sortByAddress(all);
  std::vector<ElfView::Segment> sound;
  for (const ElfView::Segment& segment : all) {
    const Range range = segment.range;
    if (range.start.isAligned(kSmallestPageBytes) && range.end.isAligned(kSmallestPageBytes) &&
        !range.empty() && range.end <= top && segment.fileBytes <= range.size() &&
        (sound.empty() || sound.back().range.end <= range.start)) {
      sound.push_back(segment);
    }
  }
  if (sound.size() < all.size()) {
    caveats.incomplete(fmt::format("The core's header is damaged: {} made no sense.",
                                   counted(all.size() - sound.size(), "segment")));
  }
  return sound;
}

// gcore gives unmodified file mappings no segment, so they are known from the notes alone.
std::vector<Region> buildRegions(const std::vector<ElfView::Segment>& segments,
                                 const std::vector<Region>& files) {
  std::vector<Region> regions;
  for (const ElfView::Segment& segment : segments) {
    Region region{.range = segment.range,
                  .readable = (segment.flags & PF_R) != 0,
                  .writable = (segment.flags & PF_W) != 0,
                  .executable = (segment.flags & PF_X) != 0};
    if (const Region* file = containing(files, segment.range.start)) {
      region.name = file->name;
      region.fileOffset = file->fileOffset + (segment.range.start - file->range.start);
      region.shared = region.isSharedMemory() && region.writable;
    }
    regions.push_back(std::move(region));
  }
  for (Region file : files) {
    file.readable = true;
    if (overlapping(segments, file.range).empty()) regions.push_back(std::move(file));
  }
  sortByAddress(regions);
  return regions;
}

// Why a writable segment has less in the file than in memory; nothing if that hides no write.
std::optional<Gap::Reason> whyUndumped(const Target& target, const Region& region, bool isModule) {
  if (region.shared) return Gap::Reason::NotDumped;
  // The kernel dumps a private mapping once any page of it is written.
  const Region* before = target.regionAt(region.range.start - 1);
  const bool isBss = region.isAnonymous() && before != nullptr && before->isFileBacked() &&
                     before->writable && !before->shared;
  if (isModule || isBss || region.isOffLimits()) return std::nullopt;
  return Gap::Reason::UntouchedOrNotDumped;
}

void addUndumped(const std::vector<ElfView::Segment>& segments, Bytes bytes, const Target& target,
                 Image::Parts& image) {
  std::set<std::string_view> modules;
  for (const ElfView::Segment& segment : segments) {
    const Region& region = *target.regionAt(segment.range.start);
    if (region.isFileBacked() &&
        ElfView::hasMagic(slice(bytes, segment.fileOffset, segment.fileBytes)))
      modules.insert(region.name);
    const Range undumped{segment.range.start + segment.fileBytes, segment.range.end};
    if (undumped.empty() || !region.writable) continue;
    if (const auto reason = whyUndumped(target, region, modules.contains(region.name))) {
      image.gaps.push_back({undumped, *reason});
    } else if (region.isAnonymous()) {
      image.zeros.push_back(undumped);
    }
  }
}

void addSnapshotFacts(ImageFacts facts, const Target& target, Image::Parts& image) {
  const RangeSet fromFiles(std::move(facts.fromFiles));
  for (Extent& extent : image.extents) extent.fromFile = fromFiles.overlaps(extent.range);
  image.gaps.insert(image.gaps.end(), facts.gaps.begin(), facts.gaps.end());
  image.addUntouched(target.regions);
}

void addSegments(const std::vector<ElfView::Segment>& segments, const File& file, Bytes bytes,
                 Target& target, Image::Parts& image) {
  const RangeSet data = dataRanges(file);
  uint64_t expectedBytes = 0;
  for (const ElfView::Segment& segment : segments) {
    const Address start = segment.range.start;
    const Bytes present = slice(bytes, segment.fileOffset, segment.fileBytes);
    const Range offsets = Range::sized({segment.fileOffset}, present.size());
    for (Range part : data.near(offsets)) {
      part = part.clippedTo(offsets);
      // gcore does not align its segments, so a hole can end in the middle of a word.
      const Range words{{roundDown(part.start - offsets.start, 16)},
                        {std::min(roundUp(part.end - offsets.start, 16), present.size())}};
      image.extents.push_back(
          {Range::sized(start + words.start.value, words.size()), &present[words.start.value]});
    }
    image.zeros.push_back(Range::sized(start, present.size()));

    if (present.size() < segment.fileBytes) {
      image.gaps.push_back(
          {{start + present.size(), start + segment.fileBytes}, Gap::Reason::Truncated});
      expectedBytes = std::max(expectedBytes, segment.fileOffset + segment.fileBytes);
    }
  }
  if (expectedBytes != 0) {
    target.caveats.incomplete(
        fmt::format("The core is truncated: it has {} of {}. Check `ulimit -c`, the disk, and "
                    "ProcessSizeMax in coredump.conf.",
                    formatBytes(bytes.size()), formatBytes(expectedBytes)));
  }
}

// Gives each module whose first page the core lacks its code and constants, if its file is there.
void addHeaderlessModules(const std::vector<ElfView::Segment>& segments, Bytes bytes,
                          const std::string& sysroot, Target& target, Image::Parts& image) {
  const auto dumped = [&](Range range) {
    const ElfView::Segment* segment = containing(segments, range.start);
    if (segment == nullptr) return Bytes();
    return slice(slice(bytes, segment->fileOffset, segment->fileBytes),
                 range.start - segment->range.start, range.size());
  };
  std::vector<Region> restored;
  for (const FileRegions& regions : groupByFile(target.regions)) {
    const Region& first = *regions.front();
    if ((first.fileOffset == 0 && !dumped(first.range).empty()) || isOfPreloadedLibrary(first) ||
        std::ranges::none_of(regions, &Region::writable))
      continue;
    const File file = openInRoot(sysroot, first.path());
    if (!file) continue;
    const std::vector<Region> located =
        locateReadOnlySegments(file, regions, target.pageBytes, dumped);
    FileRegions fitting;
    for (const Region& region : located) {
      const std::span<const Region> there = overlapping(target.regions, region.range);
      if (there.empty()) restored.push_back(region);
      if (there.empty() || there.front().name == region.name) fitting.push_back(&region);
    }
    if (!fitting.empty()) addFilePages(file, fitting, image);
  }
  sortByAddress(restored);
  for (Address end; Region & region : restored) {
    // Only a damaged core has two modules in one place.
    if (region.range.start < end) continue;
    end = region.range.end;
    target.regions.push_back(std::move(region));
  }
  sortByAddress(target.regions);
}

void addModuleFiles(const std::vector<ElfView::Segment>& segments, Bytes bytes,
                    const std::string& sysroot, Target& target, Image::Parts& image) {
  std::vector<std::string> missing;
  for (const FileRegions& regions : groupByFile(target.regions)) {
    const Region& first = *regions.front();
    const ElfView::Segment* segment = containing(segments, first.range.start);
    if (segment == nullptr) continue;
    const Bytes header =
        slice(bytes, segment->fileOffset, std::min(segment->fileBytes, kElfHeadBytes));
    if (!ElfView::hasMagic(header) || isOfPreloadedLibrary(first)) continue;

    const File file = openInRoot(sysroot, first.path());
    if (file && isSameBuild(header, file)) {
      addFilePages(file, regions, image);
    } else {
      missing.push_back(std::string(first.path()) + (file ? " (another build)" : ""));
    }
  }
  if (!missing.empty()) {
    target.caveats.warn(fmt::format(
        "Missing {}: {}. The heap does not depend on them; --sysroot DIR supplies them.",
        missing.size() == 1 ? "module" : "modules", listed(missing)));
  }
}

}  // namespace

Target openCore(const std::string& path, const CoreOptions& options) {
  Target target{.source = Target::Source::Core};
  File file = openInput(path);
  if (auto unpacked = unpackIfCompressed(file, options.scratchDirectory, target.caveats)) {
    file = std::move(*unpacked);
    if (file.size() == 0 && !target.caveats.complete) {
      throw Error("{} is compressed, and cut short or damaged at its start. Copy it again.", path);
    }
  }
  Progress::begin("reading the core");
  Image::Parts image;
  const Bytes bytes = image.storage.emplace_back(Mapping::readOnly(file, file.size())).bytes();
  const ElfView elf = parseCore(path, bytes);
  target.arch = archOfMachine(elf.machine, elf.wordBytes);
  if (target.arch == nullptr) {
    throw Error("{} is a core of another architecture (ELF machine {}). memwalk reads {}.", path,
                elf.machine, knownArchNames());
  }

  const MappedFiles files = readCoreNotes(elf.notes, target);
  for (const ElfView::Segment& segment : elf.segments) {
    if (segment.type == PT_NOTE &&
        slice(bytes, segment.fileOffset, segment.fileBytes).size() < segment.fileBytes) {
      target.caveats.incomplete("The core is truncated: its list of threads and files is cut off.");
      break;
    }
  }
  if (target.threads.empty()) target.missingThreads = "The core has no thread's registers";

  const std::vector<ElfView::Segment> segments = loadSegments(elf, target.caveats);
  addSegments(segments, file, bytes, target, image);
  std::optional<ImageFacts> snapshot = readSnapshotNote(elf.notes, target);
  if (!snapshot) target.regions = buildRegions(segments, files.regions);
  target.pageBytes = findPageBytes(target, files.offsetUnit);
  if (snapshot) {
    addSnapshotFacts(std::move(*snapshot), target, image);
  } else {
    addUndumped(segments, bytes, target, image);
    addModuleFiles(segments, bytes, options.sysroot, target, image);
    addHeaderlessModules(segments, bytes, options.sysroot, target, image);
  }
  target.root = options.sysroot;
  target.openFile = [root = options.sysroot](const Region& region) {
    return openInRoot(root, region.path());
  };
  const Image& memory = target.image.emplace(elf.wordBytes, std::move(image));
  for (Thread& thread : target.threads) thread.findRewoundCall(memory);
  return target;
}

}  // namespace memwalk
