#include "recording/recording_source.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/page_size.hpp"
#include "base/units.hpp"
#include "target/module_files.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

// A recording by its offsets: from the target's memory where that is known, else from the file.
class RecordingBytes final : public Memory {
 public:
  struct Piece {
    Range range;  // of offsets
    Address address;
  };

  RecordingBytes(const Memory* target, std::vector<Piece> pieces, const File& file)
      : Memory(sizeof(uint64_t)), target_(target), pieces_(std::move(pieces)) {
    sortByAddress(pieces_);
    if (file && file.size() != 0) file_ = Mapping::readOnly(file, file.size());
  }

  bool read(Address from, std::span<std::byte> into) const override {
    bool isKnown = true;
    while (!into.empty()) {
      const auto part =
          into.first(std::min(into.size(), kSmallestPageBytes - from.value % kSmallestPageBytes));
      isKnown = readInPage(from, part) && isKnown;
      from += part.size();
      into = into.subspan(part.size());
    }
    return isKnown;
  }

 private:
  bool readInPage(Address from, std::span<std::byte> into) const {
    const Piece* piece = containing(pieces_, from);
    if (piece != nullptr && target_->read(piece->address + (from - piece->range.start), into))
      return true;
    const Bytes stored = slice(file_.bytes(), from.value, into.size());
    std::fill(std::ranges::copy(stored, into.begin()).out, into.end(), std::byte{0});
    return stored.size() == into.size();
  }

  const Memory* target_;
  std::vector<Piece> pieces_;
  Mapping file_;
};

// The file's offsets that are not in holes.
std::vector<Range> dataOf(const File& file) {
  std::vector<Range> data;
  for (off_t start = 0, end = 0; file && (start = lseek(file.descriptor(), end, SEEK_DATA)) >= 0 &&
                                 (end = lseek(file.descriptor(), start, SEEK_HOLE)) > start;) {
    data.push_back({{static_cast<uint64_t>(start)}, {static_cast<uint64_t>(end)}});
  }
  return data;
}

MemwalkRecording headerOf(const File& file) {
  MemwalkRecording header{};
  file.readAt(0, std::as_writable_bytes(std::span(&header, 1)));
  return header;
}

std::string describeFileError(uint32_t error, const std::string& detail) {
  const std::string cause = "the recording's file could not be written" + detail;
  switch (error) {
    case ENOSPC:
    case EDQUOT: return cause + ". Make room, or give -o a file on another disk, and run it again.";
    case EFBIG: return cause + ". Raise the limit (ulimit -f), and run it again.";
    default:
      return cause +
             ". The file must keep its name and stay writable by the program. Otherwise "
             "run it without -o.";
  }
}

// The cause and then the remedy, with a full stop.
std::string describeStop(uint32_t stop, uint32_t error) {
  const std::string detail =
      error != 0 ? fmt::format(" ({})", errnoText(static_cast<int>(error))) : "";
  switch (stop) {
    case MEMWALK_STOPPED_BY_MEMORY:
      return "the recorder was refused memory" + detail +
             ". Raise the program's limits (ulimit -v, ulimit -d), and run it again.";
    case MEMWALK_STOPPED_BY_FILE: return describeFileError(error, detail);
    case MEMWALK_STOPPED_BY_CAPACITY:
      return "the recorder's tables were full. Record a shorter run.";
    case MEMWALK_STOPPED_BY_OWN_MALLOC: return "the program has its own malloc built in.";
    case MEMWALK_STOPPED_BY_EXEC: return "it became a program that takes no preloaded library.";
    case MEMWALK_STOPPED_BY_LOCK: return "a thread was suspended inside the recorder.";
    case MEMWALK_STOPPED_BY_SECCOMP:
      return "the program's seccomp filter forbids a system call that the recorder needs. Run it "
             "without the filter, or without -o, which leaves little but mmap to allow.";
    case MEMWALK_STOPPED_BY_TRUNCATION:
      return "the recording's file was truncated or overwritten, or its disk failed. Keep it out "
             "of log rotation, and run the program again.";
    case MEMWALK_STOPPED_BY_SIGNAL:
      return "a SIGBUS was sent to a thread that blocks it. Run the program without -o.";
    default: return "the recorder gave up.";
  }
}

File openFileOf(const RecorderAnchor& anchor, const Target& target, const std::string& movedTo) {
  if (!movedTo.empty()) return openRegular(movedTo);
  for (const RecorderAnchor::Segment& segment : anchor.segments) {
    const Region* region = segment.offset ? target.regionAt(segment.range.start) : nullptr;
    if (File file = region != nullptr && target.openFile ? target.openFile(*region) : File())
      return file;
  }
  return openInRoot(target.root, anchor.path);
}

// Throws Error.
Recording assemble(const RecorderAnchor& anchor, const Target& target, const Memory& memory,
                   const std::string& movedTo, Caveats& caveats) {
  std::vector<RecordingBytes::Piece> pieces;
  std::vector<Range> written;
  for (const auto& [range, offset] : anchor.segments) {
    if (!offset) continue;
    pieces.push_back({Range::sized({*offset}, range.size()), range.start});
    if (!target.image) continue;
    for (const Extent& extent : target.image->extentsIn(range)) {
      const Range part = extent.range.clippedTo(range);
      written.push_back(Range::sized({*offset + (part.start - range.start)}, part.size()));
    }
  }
  const std::string path = movedTo.empty() ? anchor.path : movedTo;
  File file = anchor.path.empty() ? File() : openFileOf(anchor, target, movedTo);
  // The recorder itself finds this out only at the program's next allocation.
  if (file && movedTo.empty() && headerOf(file).magic != MEMWALK_RECORDING_MAGIC)
    throw Error("{}", describeStop(MEMWALK_STOPPED_BY_TRUNCATION, 0));
  const bool isOfAnotherRun = file && headerOf(file).run != anchor.run;
  if (isOfAnotherRun) file = {};
  if (!anchor.path.empty() && !RecordingBytes(&memory, pieces, {}).integer({}, 1)) {
    if (!file) {
      throw Error("{} {}. Name the right file with --recording.", path,
                  isOfAnotherRun ? "is the recording of another run" : "cannot be read");
    }
    if (target.source == Target::Source::Core &&
        (target.fatalSignal == 0 || target.fatalSignal == SIGSTOP)) {
      caveats.warn(
          fmt::format("The stacks are those in {} now. If the process ran on after this "
                      "core was taken, some belong to later blocks.",
                      path));
    }
  }
  std::ranges::copy(dataOf(file), std::back_inserter(written));
  return {std::make_unique<RecordingBytes>(&memory, std::move(pieces), file), std::move(written),
          "the recording"};
}

}  // namespace

bool isRecordingFile(const std::string& path) {
  return headerOf(openRegular(path)).magic == MEMWALK_RECORDING_MAGIC;
}

Recording openRecording(const std::string& path) {
  const File file = openRegular(path);
  return {std::make_unique<RecordingBytes>(nullptr, std::vector<RecordingBytes::Piece>(), file),
          dataOf(file), path};
}

std::optional<Recording> findRecording(const Target& target, const Memory& memory,
                                       const std::string& movedTo, Caveats& caveats) {
  const std::optional<RecorderAnchor> anchor = findRecorderAnchor(target, memory);
  if (!anchor) return std::nullopt;
  try {
    if (anchor->version > MEMWALK_RECORDING_VERSION)
      throw Error("they were recorded by a newer memwalk. Upgrade to read them.");
    // The blocks that it knew may have been freed since, and their addresses used again.
    if (anchor->stop != MEMWALK_STILL_RECORDING &&
        (target.image || anchor->stop == MEMWALK_STOPPED_BY_TRUNCATION || anchor->segments.empty()))
      throw Error("{}", describeStop(anchor->stop, anchor->stopError));
    if (anchor->segments.empty()) return std::nullopt;
    Recording recording = assemble(*anchor, target, memory, movedTo, caveats);
    caveats.merge(describeFlaws(recording));
    return recording;
  } catch (const Error& error) {
    warnOfNoStacks(error.what(), caveats);
    return std::nullopt;
  }
}

void warnOfNoStacks(std::string_view why, Caveats& caveats) {
  caveats.warn(fmt::format("There are no allocation stacks: {}", why), Warning::Kind::NoStacks);
}

void warnIfRecordingStopped(const Target& target, const Memory& memory, Caveats& caveats) {
  const std::optional<RecorderAnchor> anchor = findRecorderAnchor(target, memory);
  if (anchor && anchor->stop != MEMWALK_STILL_RECORDING)
    warnOfNoStacks(describeStop(anchor->stop, anchor->stopError), caveats);
}

Caveats describeFlaws(const Recording& recording) {
  const MemwalkRecording& header = recording.header();
  Caveats caveats;
  if (recording.isDamaged())
    caveats.incomplete(
        "The recording is cut short or damaged, and some of its stacks are missing.");
  if (header.stop != MEMWALK_STILL_RECORDING) {
    caveats.incomplete(fmt::format(
        "Recording stopped {} into the run: {}",
        formatDuration(std::chrono::milliseconds(memwalkMillisecondsOf(header.latestTime))),
        describeStop(header.stop, header.stopError)));
  }
  if ((header.flags & MEMWALK_RECORDING_FORKED) != 0) {
    caveats.warn(
        "The blocks that it inherited at its fork have no stacks. A parent that is run without -o "
        "hands them down.");
  }
  if (recording.sampleBytes() != 0) {
    caveats.warn(fmt::format(
        "Stacks were sampled, about one for each {} allocated, so figures by stack are estimates.",
        formatBytes(recording.sampleBytes())));
  }
  if (header.skipped != 0)
    caveats.warn(fmt::format("The recorder missed {}.", counted(header.skipped, "allocation")));
  return caveats;
}

}  // namespace memwalk
