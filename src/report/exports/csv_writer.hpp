#pragma once

#include <functional>
#include <iosfwd>

#include "report/json_codec.hpp"

namespace memwalk {

// `encodeRow` makes a JSON object. The names of its members are the columns. If there are no rows,
// nothing is written.
void writeCsvTable(size_t count, const std::function<void(size_t row, json::Sink)>& encodeRow,
                   std::ostream& out);

template <class Row>
void writeCsv(const std::vector<Row>& rows, size_t top, std::ostream& out) {
  writeCsvTable(
      std::min(rows.size(), top),
      [&](size_t row, json::Sink sink) { json::encode(rows[row], sink); }, out);
}

void writeCsv(const BlockStream& blocks, size_t top, std::ostream& out);

}  // namespace memwalk
