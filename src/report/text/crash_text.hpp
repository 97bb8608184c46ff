#pragma once

#include <span>

#include "report/crash_rows.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {

// One paragraph about a crash, for the terminal and for the HTML page.
struct CrashPassage {
  std::string text;
  Tone tone = Tone::Plain;
  bool isDetail = false;  // it is indented under the passage before
  std::span<const Frame> stack;
};

// The death, and then each piece of damage. The passages point into the arguments.
std::vector<CrashPassage> describeCrash(const std::optional<DeathReport>& death,
                                        std::span<const DamageReport> damage);
// Which tool would catch the bug in the act. Empty if there is no sign of a bug with memory.
std::string adviseOnCrash(const std::optional<DeathReport>& death,
                          std::span<const DamageReport> damage);

// All of that, with the stack of the thread that died.
void writeCrash(const std::optional<DeathReport>& death, std::span<const DamageReport> damage,
                Page& page);

}  // namespace memwalk::text
