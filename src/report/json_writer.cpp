#include <fmt/compile.h>

#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <utility>

#include "base/text.hpp"
#include "report/json.hpp"
#include "report/json_codec.hpp"

namespace memwalk {
namespace {

using OrderedJson = nlohmann::ordered_json;

// All but ASCII is escaped, so that no name from the target acts on a terminal.
std::string dump(const OrderedJson& value) { return value.dump(2, ' ', true); }

// For a value that is `depth` levels inside the document.
void writeIndented(const OrderedJson& value, size_t depth, std::ostream& out) {
  const std::string text = dump(value);
  const std::string lineBreak = '\n' + std::string(2 * depth, ' ');
  std::string_view rest = text;
  for (out << takeUntil(rest, '\n'); !rest.empty();) out << lineBreak << takeUntil(rest, '\n');
}

void writeRows(const json::Sink::LongList& list, size_t top, std::ostream& out) {
  out << '[';
  for (size_t position = 0; position < list.rows && out; ++position) {
    OrderedJson row;
    json::Sink::Context context{top};
    list.encodeRow(position, {row, context});
    out << (position == 0 ? "\n    " : ",\n    ");
    writeIndented(row, 2, out);
  }
  out << (list.rows == 0 ? "]" : "\n  ]");
}

void writeBlocks(const BlockStream& blocks, size_t top, std::ostream& out) {
  std::map<std::string_view, std::string> names;
  const auto quoted = [&](std::string_view name) -> const std::string& {
    std::string& known = names[name];
    if (known.empty()) known = dump(validUtf8(name));
    return known;
  };
  const std::string none = "null";
  fmt::memory_buffer line;
  size_t count = 0;
  out << '[';
  blocks([&](const BlockRow& row) {
    if (count == top) return false;
    line.clear();
    fmt::format_to(
        fmt::appender(line),
        FMT_COMPILE("{}\n    {{\"address\": \"0x{:x}\", \"bytes\": {}, \"state\": \"{}\", "
                    "\"zone\": {}, \"list\": {}}}"),
        count++ == 0 ? "" : ",", row.address.value, row.bytes, row.list ? "free" : "used",
        quoted(row.zone), row.list ? quoted(*row.list) : none);
    return out.write(line.data(), static_cast<std::streamsize>(line.size())).good();
  });
  out << "\n  ]";
}

}  // namespace

namespace json {

void Sink::set(bool value) const { *node_ = value; }
void Sink::set(uint64_t value) const { *node_ = value; }
void Sink::set(int64_t value) const { *node_ = value; }
void Sink::set(double value) const { *node_ = value; }
void Sink::set(std::string_view value) const { *node_ = validUtf8(value); }
void Sink::set(Address value) const { *node_ = hex(value); }
void Sink::set(const Warning& value) const { set(value.text); }

void Sink::beginObject() const {
  if (!node_->is_object()) *node_ = OrderedJson::object();
}

Sink Sink::addMember(const char* name) const {
  // Growing would copy every member whole, as the keys are const and so cannot be moved.
  auto& members = node_->get_ref<OrderedJson::object_t&>();
  if (members.size() == members.capacity()) {
    OrderedJson::object_t larger;
    larger.reserve(2 * members.size() + 4);
    for (auto& [key, value] : members) larger.emplace_back(key, std::move(value));
    members.swap(larger);
  }
  return {members.emplace_back(name, nullptr).second, *context_};
}

void Sink::beginList() const { *node_ = OrderedJson::array(); }
Sink Sink::addElement() const { return {node_->emplace_back(), *context_}; }

std::string oneLine(const std::function<void(Sink)>& fill) {
  OrderedJson document;
  Sink::Context context;
  fill({document, context});
  return document.dump(-1, ' ', true);
}

}  // namespace json

void writeJson(const Report& report, const Presentation& presentation, std::ostream& out) {
  OrderedJson object = {{"schema", kJsonSchema}, {"command", report.type().command}};
  json::Sink::Context context{presentation.mostRows(), presentation.oneLine ? nullptr : &object};
  report.type().encode(report, {object, context});
  if (presentation.oneLine) {
    out << object.dump(-1, ' ', true) << '\n';
    return;
  }
  const char* separator = "{";
  for (const auto& [name, value] : object.get_ref<const OrderedJson::object_t&>()) {
    out << std::exchange(separator, ",") << "\n  \"" << name << "\": ";
    const auto list = std::ranges::find(context.longLists, name, &json::Sink::LongList::name);
    if (list == context.longLists.end()) {
      writeIndented(value, 1, out);
    } else if (list->blocks != nullptr) {
      writeBlocks(*list->blocks, context.top, out);
    } else {
      writeRows(*list, context.top, out);
    }
  }
  out << "\n}\n";
}

}  // namespace memwalk
