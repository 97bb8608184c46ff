#pragma once

#include "report/html/parts.hpp"

namespace memwalk::html {

// The parts of the heap's page that the one screen has too. `usedBytes` is the width of a flame
// graph.
Table groupTable(std::span<const Group> groups, const std::string& by);
Part retainersSection(std::span<const RetainerRow> rows, uint64_t usedBytes);
Part stacksSection(std::span<const Group> groups, uint64_t usedBytes);

}  // namespace memwalk::html
