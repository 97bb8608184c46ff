#include "base/error.hpp"
#include "base/zeros.hpp"
#include "jit/formats.hpp"
#include "jit/jitdump_layout.hpp"

namespace memwalk::jit {
namespace {

class JitdumpReader {
 public:
  // Returns false if the record is too short for its kind.
  bool read(const jitdump::RecordHeader& header, Bytes record) {
    Event event{.time = std::min(header.time, kNever - 1)};
    if (header.kind == jitdump::kLoad) {
      if (record.size() < sizeof(jitdump::Load)) return false;
      const auto load = memwalk::load<jitdump::Load>(record.data());
      event.kind = Event::Kind::Load;
      event.address = {load.address};
      event.extent = load.bytes;
      event.text = cString(record.subspan(sizeof load));
      markIfAlias(event, asText(slice(record, sizeof load + event.text.size() + 1, load.bytes)));
    } else if (header.kind == jitdump::kMove) {
      if (record.size() < sizeof(jitdump::Move)) return false;
      const auto move = load<jitdump::Move>(record.data());
      event.kind = Event::Kind::Move;
      event.address = {move.from};
      event.extent = move.to;
    } else {
      return true;
    }
    event.pid = static_cast<pid_t>(field(record, offsetof(jitdump::Load, pid), 4) & INT32_MAX);
    events.push_back(event);
    return true;
  }

  std::vector<Event> events;

 private:
  // The format has no unloads. The same bytes loaded at the same address at nearly the same time
  // are one body with two names. Later, they may be new code that happens to be identical.
  void markIfAlias(Event& event, std::string_view code) {
    constexpr Time kAtOnce = 100'000;
    event.mayBeAlias = !events.empty() && events.back().address == event.address &&
                       event.time - events.back().time < kAtOnce && code == lastCode_ &&
                       !isAllZero(asBytes(code));
    lastCode_ = code;
  }

  std::string_view lastCode_;
};

}  // namespace

bool isJitdump(Bytes bytes) {
  const uint64_t magic = field(bytes, 0, 4);
  return magic == jitdump::kMagic || magic == __builtin_bswap32(jitdump::kMagic);
}

std::vector<Event> parseJitdump(Bytes bytes, Caveats& caveats) {
  if (field(bytes, 0, 4) != jitdump::kMagic)
    throw Error("the jitdump is big-endian, which memwalk does not read.");
  if ((field(bytes, offsetof(jitdump::FileHeader, flags), 8) & jitdump::kTimesAreTicks) != 0)
    caveats.warn("The jitdump's times are the processor's ticks, and not nanoseconds.");

  JitdumpReader reader;
  uint64_t at = std::max<uint64_t>(field(bytes, offsetof(jitdump::FileHeader, bytes), 4),
                                   sizeof(jitdump::FileHeader));
  while (at + sizeof(jitdump::RecordHeader) <= bytes.size()) {
    const auto header = load<jitdump::RecordHeader>(&bytes[at]);
    if (header.bytes < sizeof header || header.bytes > bytes.size() - at ||
        !reader.read(header, bytes.subspan(at, header.bytes))) {
      break;
    }
    at += header.bytes;
  }
  // A writer that maps its file leaves zeros after the last record.
  if (at > bytes.size() || !isAllZero(slice(bytes, at))) {
    caveats.incomplete(
        fmt::format("The jitdump is cut off or damaged from byte {}. Its whole records were read.",
                    std::min<uint64_t>(at, bytes.size())));
  }
  return std::move(reader.events);
}

}  // namespace memwalk::jit
