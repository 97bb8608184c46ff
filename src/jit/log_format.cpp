#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "base/zeros.hpp"
#include "jit/formats.hpp"
#include "layout/jit_log.h"

namespace memwalk::jit {
namespace {

constexpr uint32_t kMagic = MEMWALK_JIT_MAGIC;
const std::string_view kMagicText = asText(std::as_bytes(std::span(&kMagic, 1)));

struct Record {
  MemwalkJitRecord header;
  std::string_view text;
  std::string_view domain;

  size_t size() const { return sizeof header + text.size() + domain.size(); }
};

// Checking a false record takes time in proportion to the size that it claims. `budget` bounds the
// total.
std::optional<Record> recordAt(std::string_view rest, uint64_t& budget) {
  if (rest.size() < sizeof(MemwalkJitRecord)) return std::nullopt;
  const auto header = load<MemwalkJitRecord>(asBytes(rest).data());
  rest.remove_prefix(sizeof header);
  const uint64_t bytes = uint64_t{header.text_bytes} + header.domain_bytes;
  if (header.magic != kMagic || bytes > std::min<uint64_t>(rest.size(), budget))
    return std::nullopt;
  budget -= bytes;
  const Record record{header, rest.substr(0, header.text_bytes),
                      rest.substr(header.text_bytes, header.domain_bytes)};
  if (memwalkJitChecksum(&header, record.text.data(), record.domain.data()) != header.checksum)
    return std::nullopt;
  return record;
}

Event eventOf(const Record& record) {
  const MemwalkJitRecord& header = record.header;
  return {.kind = static_cast<Event::Kind>(header.kind),
          .mayBeAlias = (header.flags & MEMWALK_JIT_MAY_BE_ALIAS) != 0,
          .late = (header.flags & MEMWALK_JIT_LATE) != 0,
          .pid = static_cast<pid_t>(header.pid & INT32_MAX),
          .time = std::min(header.time, kNever - 1),
          .address = {header.address},
          .extent = header.extent,
          .text = record.text,
          .domain = record.domain};
}

}  // namespace

bool isLog(Bytes bytes) {
  // Even the first record may be damaged or cut short. No text has the magic, and a 0 after it.
  const std::string_view head = asText(slice(bytes, 0, 64 * kKiB));
  // A writer that could not write its first record leaves only zeros.
  if (!head.empty() && isAllZero(asBytes(head)) && head.size() < sizeof(MemwalkJitRecord))
    return true;
  return (!head.empty() && kMagicText.starts_with(head.substr(0, kMagicText.size()))) ||
         head.find('\0', head.find(kMagicText)) != std::string_view::npos;
}

std::vector<Event> parseLog(Bytes bytes, Caveats& caveats) {
  const std::string_view text = asText(bytes);
  std::vector<Event> events;
  uint64_t budget = 8 * text.size();
  uint64_t skipped = 0;
  std::optional<size_t> firstDamage;
  for (size_t at = 0; at < text.size();) {
    const std::optional<Record> record = recordAt(text.substr(at), budget);
    if (!record) {
      const size_t next = std::min(text.size(), text.find(kMagicText, at + 1));
      firstDamage = firstDamage.value_or(at);
      skipped += next - std::exchange(at, next);
      continue;
    }
    if (record->header.version > MEMWALK_JIT_LOG_VERSION)
      throw Error("the log was written by a newer memwalk. Upgrade to read it.");
    if (record->header.kind >= MEMWALK_JIT_START && record->header.kind <= MEMWALK_JIT_UNLOAD)
      events.push_back(eventOf(*record));
    at += record->size();
  }
  if (firstDamage && *firstDamage + skipped == text.size()) {
    caveats.incomplete(fmt::format(
        "The log is cut off or damaged from byte {}. Its whole records were read. A writer "
        "stops when the disk is full, or at half of ulimit -f.",
        *firstDamage));
  } else if (firstDamage) {
    caveats.incomplete(
        fmt::format("The log is damaged at byte {}, and {} of it was skipped. Code whose records "
                    "were there may have another's name.",
                    *firstDamage, formatBytes(skipped)));
  }
  return events;
}

void appendRecord(const Event& event, std::string& log) {
  MemwalkJitRecord header{
      .magic = kMagic,
      .version = MEMWALK_JIT_LOG_VERSION,
      .kind = static_cast<uint8_t>(event.kind),
      .flags = static_cast<uint16_t>((event.mayBeAlias ? MEMWALK_JIT_MAY_BE_ALIAS : 0) |
                                     (event.late ? MEMWALK_JIT_LATE : 0)),
      .pid = static_cast<uint32_t>(event.pid),
      .text_bytes = static_cast<uint32_t>(event.text.size()),
      .domain_bytes = static_cast<uint32_t>(event.domain.size()),
      .time = event.time,
      .address = event.address.value,
      .extent = event.extent};
  header.checksum = memwalkJitChecksum(&header, event.text.data(), event.domain.data());
  log.append(asText(std::as_bytes(std::span(&header, 1)))).append(event.text).append(event.domain);
}

}  // namespace memwalk::jit
