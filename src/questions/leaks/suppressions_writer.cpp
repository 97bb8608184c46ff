#include <fmt/core.h>

#include <ostream>
#include <set>

#include "base/frame_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/leaks/leak_formats.hpp"
#include "questions/leaks/valgrind_frames.hpp"
#include "report/recognition.hpp"

namespace memwalk {
namespace {

std::string valgrindEntry(const LeakGroup& group) {
  const std::vector<Frame> callers = group.stack.frames();
  const auto own = std::ranges::find_if_not(callers, isOfStandardLibrary);
  const Frame& culprit = own == callers.end() ? callers.front() : *own;
  std::string entry =
      fmt::format("{{\n   leak in {}\n   Memcheck:Leak\n   match-leak-kinds: {}\n",
                  printable(culprit.function ? briefName(culprit) : "an unnamed function"),
                  printable(group.kind));
  std::vector<Frame> frames = group.wholeStack();
  if (!group.callFrame && group.pool) frames.insert(frames.begin(), Frame());
  for (const std::string& line : valgrindLinesFor(frames)) entry += "   " + line + "\n";
  return entry + "}";
}

}  // namespace

std::string suppressionFor(const LeakGroup& group) {
  if (!group.stack.empty()) return valgrindEntry(group);
  if (canNameRule(group.type)) return "type:" + printable(withoutOffsets(*group.type));
  return fmt::format("size:{}", group.blockBytes);
}

// Each rule follows the comment that --gen-suppressions gives it. A file to which someone has added
// rules or comments is their work, and no longer a report.
bool isGeneratedSuppressions(std::string_view text) {
  while (!text.empty()) {
    if (!matchesAny(takeUntil(text, '\n'), {"# +([a-z]): [0-9]* in +([0-9,]) block?(s)"}))
      return false;
    std::string_view line = takeUntil(text, '\n');
    if (line == "{") {
      while (!text.empty() && line != "}") line = takeUntil(text, '\n');
    } else if (!line.starts_with("type:") && !line.starts_with("size:")) {
      return false;
    }
  }
  return true;
}

void writeSuppressions(const LeaksReport& leaks, const Presentation& /*presentation*/,
                       std::ostream& out) {
  std::set<std::string> written;
  for (const LeakGroup* error : leaks.errors()) {
    const LeakGroup& group = *error;
    if (const auto [rule, isNew] = written.insert(suppressionFor(group)); isNew) {
      out << fmt::format("# {}: {} in {}\n{}\n", printable(group.kind), formatBytes(group.bytes),
                         counted(group.blocks, "block"), *rule);
    }
  }
}

}  // namespace memwalk
