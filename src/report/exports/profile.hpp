#pragma once

#include <iosfwd>
#include <span>

#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk {

struct WeightedStack {
  Stack stack;
  Tally inUse;
  std::optional<Tally> allocated;
  std::string kind;  // of a leak
};

// A report as the tools that draw flame graphs want it.
struct Profile {
  ReportHeader header;
  std::vector<WeightedStack> stacks;
};

// Sorts the stacks by their bytes in use, and keeps at most `top`.
Profile heaviestFirst(Profile profile, size_t top);

// A frame that stands for something other than a call, such as a type.
Frame frameNamed(std::string name, bool guessed);
// Its function, or else where it is.
std::string nameOfFrame(const Frame& frame);

void writePprof(const Profile& profile, std::ostream& out);
// A line for each stack, as flame graph tools read it.
void writeFolded(const Profile& profile, std::ostream& out);
void writeFoldedLine(std::span<const std::string> innermostFirst, uint64_t weight,
                     std::ostream& out);

}  // namespace memwalk
