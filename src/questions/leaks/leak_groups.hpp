#pragma once

#include "questions/leaks/suppression_match.hpp"

namespace memwalk {

// Groups the unsuppressed leaks of the listed kinds by kind, stack, and type or size. The worst
// kind comes first, and then the largest group.
std::vector<LeakGroup> groupLeaks(const LeakList& list, std::span<const SuppressionMatch> matches,
                                  const LeaksQuestion& question);

}  // namespace memwalk
