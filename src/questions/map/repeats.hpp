#pragma once

#include "analysis/analysis.hpp"
#include "questions/map/map_report.hpp"
#include "target/service/seen_pages.hpp"

namespace memwalk {

// Takes out of one process's map the pages that were counted before. `analysis` is null if the map
// was made from outside.
void leaveOutRepeats(const RepeatedPages& repeated, const Target& target, const Analysis* analysis,
                     MapReport& map);

// Calls `visit` with each used block that lies on repeated pages, and the part of it that does. A
// block itself counts as repeated only if all of it is.
void forEachRepeatedBlock(const BlockIndex& index, const RepeatedPages& repeated,
                          const std::function<void(const Block&, Tally)>& visit);

// `whole` less `part`, or as much of that as it has.
inline Tally reducedBy(Tally whole, Tally part) {
  return whole - Tally{std::min(whole.blocks, part.blocks), std::min(whole.bytes, part.bytes)};
}

}  // namespace memwalk
