#pragma once

#include "report/html/parts.hpp"

namespace memwalk::html {

// Two views of the tree of holders. `rows` are depth first, and `used` is the whole heap.
Part holderTreeSection(std::span<const RetainerRow> rows, Tally used, RowLimit& limit);
Part holderFlameSection(std::span<const RetainerRow> rows, uint64_t usedBytes, RowLimit& limit);

}  // namespace memwalk::html
