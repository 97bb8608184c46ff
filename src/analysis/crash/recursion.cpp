#include "analysis/crash/recursion.hpp"

#include <map>

#include "base/frame_text.hpp"
#include "debuginfo/symbolizer.hpp"
#include "debuginfo/unwinder.hpp"

namespace memwalk {

RecursionReport findRecursion(const Analysis& analysis, Address top) {
  constexpr size_t kLeastRepeats = 4;
  const Target& target = analysis.target();
  const Thread& thread = target.threads.front();
  RecursionReport report;
  const auto above = overlapping(target.regions, {top, kAllAddresses.end});
  const auto stack = std::ranges::find_if(above, &Region::writable);
  if (stack != above.end()) report.stackBytes = stack->range.size();

  std::vector<FrameState> frames =
      analysis.unwinder().frames(thread, [](const FrameState& /*frame*/) { return true; });
  // A handler's frames come first, on a stack of their own.
  frames.erase(frames.begin(), std::ranges::find(frames, top, &FrameState::stackPointer));
  std::map<Address, size_t> repeats;
  for (const FrameState& frame : frames) ++repeats[frame.code];
  for (const FrameState& frame : frames) {
    if (std::exchange(repeats[frame.code], 0) < kLeastRepeats) continue;
    const std::string name = briefName(analysis.symbolizer().framesAt(frame.code).back());
    if (std::ranges::count(report.functions, name) == 0) report.functions.push_back(name);
  }
  if (report.functions.empty()) return report;
  std::ranges::reverse(report.functions);
  const uint64_t bytesSeen = frames.back().stackPointer - frames.front().stackPointer;
  report.frames = report.stackBytes / std::max<uint64_t>(bytesSeen / (frames.size() - 1), 1);
  return report;
}

}  // namespace memwalk
