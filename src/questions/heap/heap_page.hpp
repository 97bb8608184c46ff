#pragma once

#include "report/html/parts.hpp"

namespace memwalk::html {

// The parts of the heap's page that the one screen has too. `used` is the whole heap.
Table groupTable(const std::vector<Group>& groups, const std::string& by, Tally used,
                 RowLimit& limit);
Part stackFlameSection(std::span<const Group> groups, uint64_t usedBytes);

}  // namespace memwalk::html
