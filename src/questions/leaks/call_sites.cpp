#include "questions/leaks/call_sites.hpp"

#include <algorithm>

namespace memwalk {
namespace {

using SiteTest = bool (*)(const CallSite& site, const CallSite& known);

// A new comment changes only line numbers, and a change in another file may change only offsets.
bool isAtSamePlace(const CallSite& site, const CallSite& known) {
  return std::ranges::equal(site.stack, known.stack, [](const Frame& a, const Frame& b) {
    return a.offset == b.offset || (a.line && a.line == b.line);
  });
}

bool hasSameTally(const CallSite& site, const CallSite& known) { return site.tally == known.tally; }

bool hasLikeBlocks(const CallSite& site, const CallSite& known) {
  const auto overlap = [](const auto& a, const auto& b) {
    return std::ranges::any_of(a, [&](const auto& each) { return b.contains(each); });
  };
  return overlap(site.blockSizes, known.blockSizes) || overlap(site.types, known.types);
}

// A rebuild usually moves the callers too. If just one frame has moved, and far more blocks come
// from there, that is another call in the same build.
bool isMovedWithLikeBlocks(const CallSite& site, const CallSite& known) {
  constexpr uint64_t kFarMore = 10;
  size_t moved = 0;
  for (size_t i = 0; i < std::min(site.stack.size(), known.stack.size()); ++i) {
    const Frame& now = site.stack[i];
    const Frame& then = known.stack[i];
    moved += now.line != then.line || now.offset != then.offset ? 1 : 0;
  }
  return hasLikeBlocks(site, known) &&
         (moved > 1 || site.tally.blocks / kFarMore < known.tally.blocks);
}

bool isNotMuchLarger(const CallSite& site, const CallSite& known) {
  return site.tally.blocks / 2 <= known.tally.blocks && site.tally.bytes / 2 <= known.tally.bytes;
}

// The surest evidence comes first.
constexpr std::array<SiteTest, 6> kSiteTests = {
    [](const CallSite& a, const CallSite& b) { return hasSameTally(a, b) && isAtSamePlace(a, b); },
    hasSameTally,
    [](const CallSite& a, const CallSite& b) { return isAtSamePlace(a, b) && hasLikeBlocks(a, b); },
    isMovedWithLikeBlocks,
    isAtSamePlace,
    isNotMuchLarger,
};

}  // namespace

std::vector<uint64_t> positionsOf(const Stack& stack) {
  std::vector<uint64_t> positions;
  for (const Frame& frame : stack.frames())
    positions.push_back(frame.line.value_or(frame.offset.value_or(0)));
  return positions;
}

std::vector<bool> matchCallSites(const std::vector<CallSite>& sites,
                                 const std::vector<CallSite>& known) {
  std::vector<bool> isMatched(sites.size());
  std::vector<const CallSite*> unpaired;
  unpaired.reserve(known.size());
  for (const CallSite& site : known) unpaired.push_back(&site);
  const auto pair = [&](const CallSite& site, SiteTest test) {
    const auto found = std::ranges::find_if(unpaired, [&](const CallSite* other) {
      return other->severity >= site.severity && test(site, *other);
    });
    if (found == unpaired.end()) return false;
    unpaired.erase(found);
    return true;
  };
  // The most severe sites are matched first, so that a harmless site never takes the match of a
  // leak.
  for (size_t severity = kLeakKinds.size(); severity != 0; --severity) {
    for (const SiteTest test : kSiteTests) {
      for (size_t i = 0; i < sites.size(); ++i) {
        if (sites[i].severity == severity && !isMatched[i]) isMatched[i] = pair(sites[i], test);
      }
    }
  }
  return isMatched;
}

}  // namespace memwalk
