#include "analysis/crash/abort_message.hpp"

#include "base/text.hpp"
#include "heap/variables.hpp"

namespace memwalk {
namespace {

// The first that a message contains gives its reason.
constexpr auto kPhrases = std::to_array<std::pair<std::string_view, AbortReason>>({
    {"old_top == initial_top", AbortReason::BrokenTop},
    {"Assertion", AbortReason::Assertion},
    {"assertion", AbortReason::Assertion},
    {"stack smashing", AbortReason::StackSmashed},
    {"buffer overflow detected", AbortReason::BufferOverflow},
    {"double free detected", AbortReason::DoubleFree},
    {"(fasttop)", AbortReason::DoubleFree},
    {"double free or corruption", AbortReason::DoubleFreeOrHeader},
    {"invalid pointer", AbortReason::InvalidPointer},
    {"free(): invalid size", AbortReason::InvalidPointer},
    {"invalid old size", AbortReason::InvalidPointer},
    {"top size", AbortReason::BrokenTop},
    {"unaligned", AbortReason::BrokenList},
    {"linked list", AbortReason::BrokenList},
    {"unsorted chunks", AbortReason::BrokenList},
    {"too many chunks", AbortReason::BrokenList},
    {"corruption (fast)", AbortReason::BrokenList},
    {"invalid fastbin entry", AbortReason::BrokenList},
    {"prev_size", AbortReason::BrokenHeader},
    {"prev_inuse", AbortReason::BrokenHeader},
    {"invalid next size", AbortReason::BrokenHeader},
    {"invalid size", AbortReason::BrokenHeader},
    {"invalid chunk size", AbortReason::BrokenHeader},
    {"memory corruption", AbortReason::BrokenHeader},
});

std::optional<AbortReason> reasonOf(std::string_view text) {
  for (const auto& [phrase, reason] : kPhrases) {
    if (text.find(phrase) != std::string_view::npos) return reason;
  }
  return std::nullopt;
}

std::optional<Address> pointerIn(std::string_view text) {
  constexpr std::string_view kBefore = ": 0x";
  const size_t at = text.rfind(kBefore);
  if (at == std::string_view::npos || !text.ends_with(" ***")) return std::nullopt;
  text.remove_prefix(at + kBefore.size());
  const std::optional<uint64_t> value = parseNumber(takeUntil(text, ' '), 16);
  return value ? std::optional(Address{*value}) : std::nullopt;
}

// The record is a mapping of its own: its length, and then the text.
std::optional<AbortMessage> readRecord(const Image& image, Address record) {
  constexpr uint64_t kLongest = 1024;
  const std::string_view text = trimmed(cString(image.view(Range::sized(record + 4, kLongest))));
  if (!record || text.empty()) return std::nullopt;
  return AbortMessage{std::string(text), reasonOf(text), pointerIn(text)};
}

// A static program exports nothing, so any of its variables may be the one.
std::optional<AbortMessage> searchForRecord(const Program& program, const Module& module) {
  const Target& target = program.target;
  std::optional<AbortMessage> found;
  forEachPointer(*target.image, searchedVariables(module), [&](Address /*place*/, Address record) {
    if (!record.isAligned(target.pageBytes) || target.image->integer(record, 4) != target.pageBytes)
      return;
    const std::optional<AbortMessage> message = readRecord(*target.image, record);
    if (message && message->reason) found = message;
  });
  return found;
}

}  // namespace

std::optional<AbortMessage> findAbortMessage(const Program& program) {
  const Image& image = *program.target.image;
  for (const Module& module : program.modules) {
    const std::optional<Range> variable = module.exported("__abort_msg");
    if (auto message = variable ? readRecord(image, image.pointer(variable->start)) : std::nullopt)
      return message;
  }
  const Module* const main = program.mainModule();
  if (program.target.loader || main == nullptr) return std::nullopt;
  return searchForRecord(program, *main);
}

}  // namespace memwalk
