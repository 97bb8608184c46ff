#include "languages/go/goroutines.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk::go {
namespace {

// Whether it is in one of the standard packages in which a goroutine waits for its caller.
bool isLibraryFunction(std::string_view function) {
  constexpr std::array kPrefixes = {"runtime.", "internal/", "sync.",          "time.",      "net.",
                                    "os.",      "io.",       "syscall.",       "bufio.",     "fmt.",
                                    "context.", "reflect.",  "net/textproto.", "crypto/tls."};
  return std::ranges::any_of(kPrefixes,
                             [&](const char* each) { return function.starts_with(each); });
}

// What the runtime and the compiler put below the function that a `go` statement names.
bool isEntryStub(std::string_view function) {
  return function == "runtime.goexit" || function.find(".gowrap") != std::string_view::npos;
}

// The runtime's own words for them are an array of strings, whose first is empty.
class WaitReasons {
 public:
  explicit WaitReasons(const Binary& binary) : image_(*binary.image) {
    binary.forEachVariable(Binary::Data, [&](Address at, Address /*value*/) {
      if (image_.word(at + 3 * kWord) == 7 && textAt(at + 2 * kWord) == "IO wait" &&
          textAt(at) == "GC assist marking")
        table_ = at - 2 * kWord;
    });
  }

  std::string_view nameOf(uint8_t reason) const {
    return table_ && reason < kMostReasons ? textAt(table_ + 2 * kWord * reason) : "";
  }

 private:
  static constexpr uint64_t kMostReasons = 64;

  std::string_view textAt(Address at) const {
    const uint64_t length = image_.word(at + kWord);
    return length < 64 ? asText(image_.view(Range::sized(image_.pointer(at), length))) : "";
  }

  const Image& image_;
  Address table_;
};

class Places {
 public:
  Places(const Image& image, const Functions& functions) : image_(image), functions_(functions) {}

  const std::vector<Call>& callsBefore(Address returnAddress) {
    const auto [known, isNew] = calls_.try_emplace(returnAddress.value);
    if (isNew) known->second = functions_.callsAt(returnAddress - 1);
    return known->second;
  }

  // Follows its frame pointers to the first call outside the library, or else to its outermost.
  Step of(const Goroutine& goroutine) {
    Call place;
    Address code = goroutine.programCounter;
    for (Address frame = goroutine.framePointer; goroutine.isParked;) {
      for (const Call& call : callsBefore(code)) {
        if (isEntryStub(call.function)) continue;
        place = call;
        if (!isLibraryFunction(call.function)) return stepOf(call);
      }
      if (!goroutine.frames.contains(frame)) break;
      code = image_.pointer(frame + kWord);
      const Address caller = image_.pointer(frame);
      frame = caller > frame ? caller : Address();
    }
    return place.function.empty() ? Step{Step::Kind::Other, "running goroutines"} : stepOf(place);
  }

 private:
  static Step stepOf(const Call& call) {
    // Only the import path is dropped. A generic function's brackets may have more slashes.
    const size_t path = call.function.rfind('/', call.function.find('['));
    return {.kind = Step::Kind::Local,
            .scope = std::string(call.function.substr(path + 1)),
            .file = std::string(call.file),
            .number = call.line};
  }

  const Image& image_;
  const Functions& functions_;
  std::unordered_map<uint64_t, std::vector<Call>> calls_;
};

struct Waiters {
  uint64_t count = 0;
  std::map<uint8_t, uint64_t> reasons;
  std::map<Address, uint64_t> creators;
};

template <class Key>
std::pair<Key, uint64_t> commonest(const std::map<Key, uint64_t>& counts) {
  return *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
}

std::string remedyFor(std::string_view reason) {
  if (reason.starts_with("chan send"))
    return "If their receivers have gone, give the channel a buffer, or send in a select with "
           "ctx.Done().";
  if (reason.starts_with("chan receive"))
    return "If nothing will be sent, close the channel, or receive in a select with ctx.Done() or "
           "a timeout.";
  if (reason.starts_with("select"))
    return "If they should have ended, cancel their context, or add a case that ends them.";
  if (reason == "IO wait")
    return "If their connections are idle, close them or give them a deadline.";
  return "Find what should wake them, or limit how many can be started.";
}

ModelFinding describe(const Step& place, const Waiters& waiters, const WaitReasons& reasons,
                      Places& places) {
  const std::string_view reason = reasons.nameOf(commonest(waiters.reasons).first);
  std::string text = fmt::format("{} wait in {}", counted(waiters.count, "goroutine"), place.scope);
  if (!reason.empty()) text += fmt::format(" ({})", reason);
  const auto [creator, started] = commonest(waiters.creators);
  if (const std::vector<Call>& calls = places.callsBefore(creator); !calls.empty()) {
    text += fmt::format(", {}started at {}:{},",
                        started == waiters.count ? "" : formatCount(started) + " of them ",
                        calls.front().file, calls.front().line);
  }
  return {.finding = "goroutines",
          .root = place,
          .describe =
              [text](uint64_t bytes) {
                return fmt::format("{} and hold {}.", text, formatBytes(bytes));
              },
          .remedies = {remedyFor(reason)}};
}

TypedPointers::Variable rootOf(const Goroutine& goroutine, const Image& image,
                               const BlockIndex& index) {
  TypedPointers::Variable root{.memory = goroutine.frames};
  const auto add = [&](Address place, Address value) {
    root.pointers.push_back({place, value, Label::value(), PointerRole::Plain});
  };
  add({}, goroutine.record);
  add({}, goroutine.stack.start);
  for (Address at = goroutine.frames.start; at < goroutine.frames.end; at += kWord) {
    const Address value = image.pointer(at);
    if (value && !goroutine.stack.contains(value) && index.find(value)) add(at, value);
  }
  return root;
}

}  // namespace

std::vector<ModelFinding> addGoroutines(const State& state, const BlockIndex& index,
                                        TypeTable& types, Walker& walker) {
  constexpr uint64_t kManyWaiters = 100;
  const Image& image = *state.binary.image;
  const TypeNumber stack =
      types.numberOf({.kind = Type::Kind::Builtin, .name = "goroutine stack", .isDeclared = true});
  Shape* const record = walker.shapes().at(state.goroutineType);
  // The runtime lists every goroutine. With a type and no named pointers, that list holds none.
  walker.setType(
      state.goroutineTable,
      types.numberOf({.kind = Type::Kind::ArrayData, .name = "[]*runtime.g", .isDeclared = true}));
  Places places(image, walker.functions());
  std::map<Step, Waiters> waiting;
  for (const Goroutine& goroutine : state.goroutines) {
    walker.followPointer(goroutine.record, record, false);
    walker.spread(false);
    if (goroutine.isDead) continue;
    walker.setType(goroutine.stack.start, stack);
    TypedPointers::Variable root = rootOf(goroutine, image, index);
    root.name = places.of(goroutine);
    if (goroutine.isWaiting && root.name.kind == Step::Kind::Local) {
      Waiters& waiters = waiting[root.name];
      ++waiters.count;
      ++waiters.reasons[goroutine.waitReason];
      ++waiters.creators[goroutine.creator];
    }
    walker.addUntyped(std::move(root));
  }
  const WaitReasons reasons(state.binary);
  std::vector<ModelFinding> findings;
  for (const auto& [place, waiters] : waiting) {
    if (waiters.count >= kManyWaiters)
      findings.push_back(describe(place, waiters, reasons, places));
  }
  return findings;
}

}  // namespace memwalk::go
