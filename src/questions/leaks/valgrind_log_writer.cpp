#include <fmt/core.h>

#include <map>
#include <ostream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/leaks/leak_formats.hpp"
#include "report/recognition.hpp"

namespace memwalk {
namespace {

std::string_view valgrindsWordsFor(std::string_view kind) {
  static const std::map<std::string_view, std::string_view> kWords = {
      {kDefinite.name, "definitely lost"},
      {kIndirect.name, "indirectly lost"},
      {kPossible.name, "possibly lost"},
      {kReachable.name, "still reachable"},
      {kSuppressed.name, "suppressed"}};
  return kWords.at(kind);
}

std::string describeAsValgrind(const Frame& frame) {
  const std::string place = frame.file && frame.line
                                ? fmt::format(" ({}:{})", baseName(*frame.file), *frame.line)
                            : frame.modulePath ? fmt::format(" (in {})", *frame.modulePath)
                                               : "";
  return fmt::format("0x{:X}: {}{}", frame.address.value, frame.function.value_or("???"), place);
}

}  // namespace

std::string describeLossRecord(const LeakGroup& group, size_t position, size_t count) {
  const uint64_t direct = group.requested.value_or(group.bytes);
  const uint64_t indirect = group.heldBytesAsRequested();
  const std::string parts = indirect == 0 ? ""
                                          : fmt::format(" ({} direct, {} indirect)",
                                                        formatCount(direct), formatCount(indirect));
  return fmt::format("{}{} bytes in {} blocks are {} in loss record {} of {}",
                     formatCount(direct + indirect), parts, formatCount(group.blocks),
                     valgrindsWordsFor(group.kind), position + 1, count);
}

bool isOurValgrindLog(std::string_view text) {
  return matchesAny(takeUntil(text, '\n'), {"==+([0-9])== memwalk leaks: *"});
}

void writeValgrindLog(const LeaksReport& leaks, const Presentation& presentation,
                      std::ostream& out) {
  const auto writeLine = [&](std::string_view text) {
    out << fmt::format("=={}== {}\n", leaks.target.pid.value_or(0), printable(text));
  };
  writeLine("memwalk leaks: " + leaks.target.program);
  if (leaks.death) writeLine("Process terminating with " + leaks.death->signal);
  std::vector<const LeakGroup*> errors = leaks.errors();
  errors.resize(std::min(errors.size(), presentation.mostRows()));
  for (size_t position = 0; position < errors.size(); ++position) {
    writeLine(describeLossRecord(*errors[position], position, errors.size()));
    std::string_view word = "at";
    for (const Frame& frame : errors[position]->wholeStack())
      writeLine(fmt::format("   {} {}", std::exchange(word, "by"), describeAsValgrind(frame)));
    writeLine("");
  }
  writeLine("LEAK SUMMARY:");
  for (const LeakKindInfo& kind : {kDefinite, kIndirect, kPossible, kReachable, kSuppressed}) {
    if (kind.name == kReachable.name && !leaks.lists(kind)) continue;
    const Tally tally = leaks.requestedOf(kind);
    writeLine(fmt::format("{:>18}: {} bytes in {} blocks", valgrindsWordsFor(kind.name),
                          formatCount(tally.bytes), formatCount(tally.blocks)));
  }
}

}  // namespace memwalk
