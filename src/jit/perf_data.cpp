#include "jit/perf_data.hpp"

#include <linux/perf_event.h>

#include <array>
#include <bit>
#include <cerrno>
#include <ctime>
#include <filesystem>

#include "base/error.hpp"

namespace memwalk::jit {
namespace {

constexpr std::string_view kPerfMagic = "PERFILE2";

struct PerfSection {
  uint64_t offset;
  uint64_t bytes;
};

struct PerfHeader {
  uint64_t magic;
  uint64_t bytes;
  uint64_t eventBytes;  // a perf_event_attr, and then the section of its ids
  PerfSection events;
  PerfSection records;  // followed by a section for each feature
  PerfSection unused;
  std::array<uint64_t, 4> features;  // a bit for each
};

template <class Value>
void appendValue(std::string& to, const Value& value) {
  to += asText(std::as_bytes(std::span(&value, 1)));
}

uint64_t featureCount(const PerfHeader& header) {
  uint64_t count = 0;
  for (const uint64_t word : header.features) count += std::popcount(word);
  return count;
}

bool isWholeRecording(Bytes bytes) {
  if (bytes.size() < sizeof(PerfHeader)) return false;
  const auto header = load<PerfHeader>(bytes.data());
  const auto fits = [&](PerfSection part) {
    return slice(bytes, part.offset, part.bytes).size() == part.bytes;
  };
  return header.bytes == sizeof header && header.records.offset >= sizeof header &&
         header.records.bytes != 0 && fits(header.events) && fits(header.records) &&
         fits({header.records.offset + header.records.bytes,
               featureCount(header) * sizeof(PerfSection)});
}

}  // namespace

PerfData::PerfData(std::string path) : path_(std::move(path)) {
  std::error_code error;
  const bool isRegular = std::filesystem::is_regular_file(path_, error);
  if (error) throw Error("cannot read {}: {}.", path_, error.message());
  if (isRegular) {
    const File file = File::open(path_);
    if (!file) throw Error("cannot read {}: {}.", path_, errnoText(errno));
    if (file.size() != 0) contents_ = Mapping::readOnly(file, file.size());
  }
  if (!asText(contents_.bytes()).starts_with(kPerfMagic))
    throw Error("{} is not a file that perf record wrote. Give the log first, then that.", path_);
  if (!isWholeRecording(contents_.bytes())) {
    throw Error("{} is cut off, or was written to a pipe. Let perf record -o FILE run to its end.",
                path_);
  }
}

uint64_t PerfData::attribute(uint64_t offset, unsigned width) const {
  const auto header = load<PerfHeader>(contents_.bytes().data());
  return field(slice(contents_.bytes(), header.events.offset, header.eventBytes), offset, width);
}

bool PerfData::hasStackCopies() const {
  return (attribute(offsetof(perf_event_attr, sample_type), 8) & PERF_SAMPLE_STACK_USER) != 0;
}

void PerfData::requireMonotonicClock() const {
  // The field is 0 where perf used its own clock.
  if (attribute(offsetof(perf_event_attr, clockid), 4) == CLOCK_MONOTONIC) return;
  throw Error(
      "the times in {} are not CLOCK_MONOTONIC, so they cannot be matched with the log's. Record "
      "again with perf record -k mono, or with memwalk jit record --profile.",
      path_);
}

std::string PerfData::recordOf(const Mark& mark) const {
  const auto header = load<PerfHeader>(contents_.bytes().data());
  const uint64_t id =
      field(contents_.bytes(), attribute(header.eventBytes - sizeof(PerfSection), 8), 8);
  const uint64_t processAndThread = static_cast<uint64_t>(mark.pid) << 32 | mark.pid;

  std::string body;
  // No code can be at this address, which also serves as the size. The file offset is 0.
  constexpr uint64_t kUnusedAddress = 4 * kKiB;
  for (const uint64_t word : {processAndThread, kUnusedAddress, kUnusedAddress, uint64_t{0}})
    appendValue(body, word);
  body += mark.path;
  body.resize(roundUp(body.size() + 1, sizeof(uint64_t)));
  const std::initializer_list<std::pair<uint64_t, uint64_t>> trailer = {
      {PERF_SAMPLE_TID, processAndThread},
      {PERF_SAMPLE_TIME, mark.time},
      {PERF_SAMPLE_ID, id},
      {PERF_SAMPLE_STREAM_ID, id},
      {PERF_SAMPLE_CPU, 0},
      {PERF_SAMPLE_IDENTIFIER, id}};
  for (const auto& [flag, word] : trailer) {
    if ((attribute(offsetof(perf_event_attr, sample_type), 8) & flag) != 0) appendValue(body, word);
  }
  std::string record;
  appendValue(record,
              perf_event_header{PERF_RECORD_MMAP, PERF_RECORD_MISC_USER,
                                static_cast<uint16_t>(sizeof(perf_event_header) + body.size())});
  return record + body;
}

// The marks go first, since perf sorts by time. All that follows them moves.
void PerfData::copyWithMarks(std::span<const Mark> marks, const NewFile& into) const {
  const Bytes bytes = contents_.bytes();
  auto header = load<PerfHeader>(bytes.data());
  std::string added;
  for (const Mark& mark : marks) added += recordOf(mark);

  const uint64_t start = header.records.offset;
  const uint64_t end = start + header.records.bytes;
  std::string features;
  for (uint64_t i = 0; i < featureCount(header); ++i) {
    auto section = load<PerfSection>(&bytes[end + i * sizeof(PerfSection)]);
    section.offset += added.size();
    appendValue(features, section);
  }
  header.records.bytes += added.size();
  if (header.events.offset >= end)
    throw Error("{} has been rewritten by another tool. Give what perf record wrote.", path_);

  const auto put = [&](uint64_t offset, Bytes part) {
    if (!into.file().writeAt(offset, part)) into.fail(errno);
  };
  put(0, bytes.first(start));
  put(0, std::as_bytes(std::span(&header, 1)));
  put(start, asBytes(added));
  put(start + added.size(), bytes.subspan(start));
  put(end + added.size(), asBytes(features));
}

}  // namespace memwalk::jit
