#include "report/text/stack_text.hpp"

#include <fmt/core.h>

#include "base/frame_text.hpp"
#include "base/units.hpp"

namespace memwalk::text {

std::vector<std::string> describeStack(std::span<const Frame> stack, size_t usual, const Page& page,
                                       const std::string& prefix) {
  // Rust's library is also between every two frames of the program's: iterators, closures,
  // unwinding.
  std::vector<Frame> kept;
  const std::vector<Frame> own = withoutInterpreter(stack);
  for (const Frame& frame : fromFirstCaller(own)) {
    if (kept.empty() || frame.cut || !isOfRust(frame) || !isOfStandardLibrary(frame))
      kept.push_back(frame);
  }
  stack = kept;
  const size_t shown = std::min(stack.size(), std::max(usual, page.shown(stack.size(), usual)));
  std::vector<std::string> lines;
  for (const Frame& frame : stack.first(shown)) lines.push_back(prefix + describeCall(frame));
  if (shown < stack.size()) {
    lines.push_back(fmt::format("and {} more", stack.size() - shown));
  } else if (!stack.empty() && stack.back().cut) {
    lines.emplace_back("(cut: its callers are unknown)");
  }
  return lines;
}

std::string describeAge(uint64_t nanoseconds) {
  return formatDuration(std::chrono::nanoseconds(std::min<uint64_t>(nanoseconds, INT64_MAX)));
}

std::string describeWhen(uint64_t ageNanoseconds, const TargetInfo& target) {
  const bool isLive = target.source == TargetKind::Process || target.source == TargetKind::Command;
  if (isLive) return describeAge(ageNanoseconds) + " ago";
  return ageNanoseconds == 0 ? "at about its last allocation"
                             : describeAge(ageNanoseconds) + " before its last allocation";
}

}  // namespace memwalk::text
