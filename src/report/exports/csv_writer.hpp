#pragma once

#include <functional>
#include <iosfwd>

#include "report/json_codec.hpp"

namespace memwalk {

// `encodeRows` makes a JSON list of objects. Their names are the columns. No rows write nothing.
void writeCsvTable(const std::function<void(json::Sink)>& encodeRows, std::ostream& out);

template <class Row>
void writeCsv(const std::vector<Row>& rows, size_t top, std::ostream& out) {
  writeCsvTable([&](json::Sink sink) { json::encode(rows, sink, top); }, out);
}

void writeCsv(const BlockStream& blocks, size_t top, std::ostream& out);

}  // namespace memwalk
