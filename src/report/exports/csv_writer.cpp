#include "report/exports/csv_writer.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "base/text.hpp"

namespace memwalk {
namespace {

using Document = nlohmann::ordered_json;

// A spreadsheet would run text that begins like a formula.
std::string csvText(std::string_view text) {
  std::string cell = printable(text);
  if (const std::string_view rest = trimmed(cell); !rest.empty() && rest.find_first_of("=+-@") == 0)
    cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return '"' + replacedAll(cell, {{"\"", "\"\""}}) + '"';
}

bool isFrame(const Document& value) { return value.contains("function") && value.contains("line"); }

std::string frameCell(const Document& frame) {
  const auto text = [&](const char* name) { return frame[name].get<std::string>(); };
  const auto number = [&](const char* name) {
    return frame[name].is_null() ? 0 : frame[name].get<uint64_t>();
  };
  std::string name = !frame["function"].is_null() ? text("function")
                     : !frame["module"].is_null()
                         ? fmt::format("{}+{}", text("module"), hex(number("offset")))
                         : text("address");
  if (frame["file"].is_null()) return name;
  return fmt::format("{} ({}:{})", name, baseName(text("file")), number("line"));
}

// An object in a list is a frame, or has a name of some kind.
std::string briefly(const Document& value) {
  if (value.is_string()) return value.get<std::string>();
  if (isFrame(value)) return frameCell(value);
  for (const char* name : {"key", "owner", "address"}) {
    if (value.contains(name) && value[name].is_string()) return value[name].get<std::string>();
  }
  return value.dump();
}

std::string csvCell(const Document& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return csvText(value.get_ref<const std::string&>());
  if (isFrame(value)) return csvText(frameCell(value));
  if (!value.is_array()) return value.dump();
  std::string joined;
  for (const Document& element : value) joined += (joined.empty() ? "" : "; ") + briefly(element);
  return csvText(joined);
}

void flattenInto(Document& cells, const std::string& prefix, const Document& object) {
  for (const auto& [name, value] : object.items()) {
    if (value.is_object() && !isFrame(value)) {
      flattenInto(cells, prefix + name + ".", value);
    } else {
      cells[prefix + name] = csvCell(value);
    }
  }
}

}  // namespace

void writeCsv(const BlockStream& blocks, size_t top, std::ostream& out) {
  out << "address,bytes,state,zone,list\n";
  blocks([&](const BlockRow& row) {
    if (top-- == 0) return false;
    out << hex(row.address) << ',' << row.bytes << (row.list ? ",free," : ",used,")
        << csvText(row.zone) << ',' << csvText(row.list.value_or("")) << '\n';
    return out.good();
  });
}

void writeCsvTable(size_t count, const std::function<void(size_t row, json::Sink)>& encodeRow,
                   std::ostream& out) {
  if (count == 0) return;
  Document columns = Document::object();
  std::vector<Document> rows;
  for (size_t position = 0; position < count; ++position) {
    Document element;
    json::Sink::Context context;
    encodeRow(position, {element, context});
    flattenInto(rows.emplace_back(Document::object()), "", element);
    for (const auto& cell : rows.back().items()) columns[cell.key()] = cell.key();
  }
  rows.insert(rows.begin(), columns);
  for (const Document& row : rows) {
    const char* separator = "";
    for (const auto& column : columns.items())
      out << std::exchange(separator, ",") << row.value(column.key(), "");
    out << '\n';
  }
}

}  // namespace memwalk
