#include "heap/go/state.hpp"

namespace memwalk::go {
namespace {

// An integer in one of the runtime's records. One that this release lacks reads as 0.
struct Member {
  uint64_t offset = 0;
  uint64_t bytes = 0;

  uint64_t in(const Image& image, Address record) const {
    const uint64_t word = image.word(record + offset);
    return bytes >= kWord ? word : word & ((uint64_t{1} << 8 * bytes) - 1);
  }
};

Member memberOf(const Binary& binary, const GoType& type, std::string_view name,
                std::string_view inner = {}) {
  const std::optional<GoType::Field> found = type.field(name);
  const std::optional<GoType> own = found ? binary.typeAt(found->type) : std::nullopt;
  if (!own) return {};
  Member member = inner.empty() ? Member{0, own->size()} : memberOf(binary, *own, inner);
  member.offset += found->offset;
  return member;
}

// The longest slice in bss whose first entries mostly pass `isEntry`.
template <class IsEntry>
Range findTable(const Binary& binary, IsEntry isEntry) {
  constexpr uint64_t kSample = 32;
  constexpr uint64_t kLongest = uint64_t{1} << 28;
  const Image& image = *binary.image;
  Range best;
  binary.forEachVariable(Binary::Bss, [&](Address at, Address table) {
    const uint64_t length = image.word(at + kWord);
    const uint64_t capacity = image.word(at + 2 * kWord);
    if (length > capacity || capacity > kLongest || length * kWord <= best.size()) return;
    const Range entries = Range::sized(table, length * kWord);
    if (!table.isAligned(kWord) || !image.knows(entries)) return;
    const uint64_t sample = std::min(length, kSample);
    uint64_t passed = 0;
    for (uint64_t i = 0; i < sample; ++i) passed += isEntry(table + i * kWord);
    if (2 * passed > sample) best = entries;
  });
  return best;
}

class SpanReader {
 public:
  SpanReader(const Program& program, const Binary& binary, const GoType& type)
      : target_(program.target),
        image_(*binary.image),
        start_(memberOf(binary, type, "startAddr")),
        pages_(memberOf(binary, type, "npages")),
        state_(memberOf(binary, type, "state")),
        class_(memberOf(binary, type, "spanclass")),
        slotBytes_(memberOf(binary, type, "elemsize")),
        slots_(memberOf(binary, type, "nelems")),
        freeIndex_(memberOf(binary, type, "freeindex")),
        usedSlots_(memberOf(binary, type, "allocCount")),
        usedBits_(memberOf(binary, type, "allocBits")),
        markBits_(memberOf(binary, type, "gcmarkBits")),
        specials_(memberOf(binary, type, "specials")),
        largeType_(memberOf(binary, type, "largeType")) {}

  bool isUsable() const {
    return std::ranges::all_of(std::array{start_, pages_, state_, class_, slotBytes_, slots_,
                                          freeIndex_, usedSlots_, usedBits_},
                               &Member::bytes);
  }
  bool hasLargeType() const { return largeType_.bytes != 0; }

  // Records are made in batches, so some were never written.
  bool isDead(Address record) const {
    const Gap* gap = containing(image_.gaps(), record);
    const bool isKnown = image_.knows(Range::sized(record, kWord)) ||
                         (gap != nullptr && gap->reason == Gap::Reason::UntouchedOrNotDumped);
    return isKnown && state_.in(image_, record) == Dead &&
           start_.in(image_, record) % kPageBytes == 0;
  }

  // Nothing unless the record is sound, and in use.
  std::optional<PageSpan> read(Address record) const {
    constexpr uint64_t kMostPages = uint64_t{1} << 34;
    const auto get = [&](Member member) { return member.in(image_, record); };
    const uint64_t state = get(state_);
    if ((state != Objects && state != Manual) || get(pages_) - 1 >= kMostPages) return std::nullopt;
    const PageSpan span{.range = Range::sized({get(start_)}, get(pages_) * kPageBytes),
                        .record = record,
                        .isManual = state == Manual,
                        .pointerFree = (get(class_) & 1) != 0,
                        .isLarge = get(class_) >> 1 == 0,
                        .slotBytes = get(slotBytes_),
                        .slots = get(slots_),
                        .freeIndex = get(freeIndex_),
                        .usedSlots = get(usedSlots_),
                        .usedBits = {get(usedBits_)},
                        .markBits = {get(markBits_)},
                        .specials = {get(specials_)},
                        .largeType = {get(largeType_)}};
    if (!span.range.start.isAligned(kPageBytes) || target_.regionAt(span.range.start) == nullptr ||
        target_.regionAt(span.range.end - 1) == nullptr)
      return std::nullopt;
    const bool hasSlots = span.slotBytes != 0 && span.slotBytes % kWord == 0 &&
                          span.slots - 1 < span.range.size() / span.slotBytes &&
                          span.slots <= kPageBytes / kWord && span.freeIndex <= span.slots;
    return span.isManual || hasSlots ? std::optional(span) : std::nullopt;
  }

 private:
  enum SpanState : uint8_t { Dead, Objects, Manual };

  const Target& target_;
  const Image& image_;
  Member start_, pages_, state_, class_, slotBytes_, slots_, freeIndex_, usedSlots_, usedBits_,
      markBits_, specials_, largeType_;
};

void readSpans(const SpanReader& reader, State& state) {
  const Image& image = *state.binary.image;
  // The records are cut from the same chunks one after another, and stay listed once they are dead.
  state.spanTable = findTable(state.binary, [&](Address entry) {
    const Address record = image.pointer(entry);
    return image.pointer(entry + kWord) - record == state.spanRecordBytes &&
           (reader.read(record) || reader.isDead(record));
  });
  for (Address at = state.spanTable.start; at < state.spanTable.end; at += kWord) {
    const Address record = image.pointer(at);
    if (const std::optional<PageSpan> span = reader.read(record)) {
      state.spans.push_back(*span);
    } else if (!reader.isDead(record)) {
      state.badSpans.push_back(record);
    }
  }
  sortByAddress(state.spans);
}

// The registers of a running goroutine are its thread's, unless that is on the system stack.
Address stackPointerOf(const Target& target, Range stack, Address saved) {
  for (const Thread& thread : target.threads) {
    if (stack.contains(thread.stackPointer())) return thread.stackPointer();
  }
  return saved;
}

void readGoroutines(const Target& target, const GoType& type, State& state) {
  enum Status : uint8_t { Running = 2, Waiting = 4, Dead = 6, Leaked = 10, DeadExtra = 11 };
  constexpr uint64_t kScanBit = 0x1000;
  const Binary& binary = state.binary;
  const Image& image = *binary.image;
  const auto member = [&](std::string_view name, std::string_view inner = {}) {
    return memberOf(binary, type, name, inner);
  };
  const Member self = member("sched", "g");
  const auto isGoroutine = [&](Address record) {
    return record && self.in(image, record) == record.value;
  };
  const Range table =
      findTable(binary, [&](Address entry) { return isGoroutine(image.pointer(entry)); });
  state.goroutineTable = table.start;

  const std::array members = {member("atomicstatus"), member("stack", "lo"), member("stack", "hi"),
                              member("syscallsp"),    member("sched", "sp"), member("sched", "pc"),
                              member("sched", "bp"),  member("gopc"),        member("waitreason")};
  const auto& [status, low, high, inCall, sp, pc, bp, creator, reason] = members;
  for (Address at = table.start; at < table.end; at += kWord) {
    const Address record = image.pointer(at);
    if (!isGoroutine(record)) continue;
    const uint64_t now = status.in(image, record) & ~kScanBit;
    const Range stack{{low.in(image, record)}, {high.in(image, record)}};
    Address top{(inCall.in(image, record) != 0 ? inCall : sp).in(image, record)};
    if (now == Running) top = stackPointerOf(target, stack, top);
    const PageSpan* span = containing(state.spans, stack.start);
    const bool hasStack = span != nullptr && span->isManual && !stack.empty() &&
                          stack.start.isAligned(kKiB) && stack.end.isAligned(kKiB) &&
                          span->range.contains(stack);
    const Range frames{stack.contains(top) ? top.alignedDown(kWord) : stack.start, stack.end};
    state.goroutines.push_back({.record = record,
                                .isDead = now == Dead || now == DeadExtra,
                                .isWaiting = now == Waiting || now == Leaked,
                                .isParked = now != Running,
                                .waitReason = static_cast<uint8_t>(reason.in(image, record)),
                                .stack = hasStack ? stack : Range(),
                                .frames = hasStack ? frames : Range(),
                                .programCounter = {pc.in(image, record)},
                                .framePointer = {bp.in(image, record)},
                                .creator = {creator.in(image, record)}});
  }
}

}  // namespace

std::optional<State> State::find(const Program& program) {
  const std::optional<Binary> binary = Binary::find(program);
  if (!binary) return std::nullopt;
  const std::optional<GoType> span = binary->findStruct("runtime.mspan");
  const std::optional<GoType> goroutine = binary->findStruct("runtime.g");
  if (!span || !goroutine) return std::nullopt;
  const SpanReader reader(program, *binary, *span);
  if (!reader.isUsable()) return std::nullopt;

  State state{*binary, goroutine->address(), span->size(), reader.hasLargeType()};
  readSpans(reader, state);
  if (state.spans.size() <= state.badSpans.size()) return std::nullopt;
  readGoroutines(program.target, *goroutine, state);
  if (state.goroutines.empty()) return std::nullopt;
  return state;
}

}  // namespace memwalk::go
