#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/lines.hpp"
#include "report/json.hpp"
#include "report/json_codec.hpp"

namespace memwalk {
namespace {

using Json = nlohmann::json;

struct WrongField {
  std::string name;
};

// A command, or the name of a kind, that this release does not have.
struct UnknownName {};

void require(bool holds, const char* name) {
  if (!holds) throw WrongField{name};
}

Address decodeAddress(const Json& json, const char* name) {
  const std::string text = json.is_string() ? lowercase(json.get<std::string>()) : "";
  const auto number = text.starts_with("0x") ? parseNumber(text.substr(2), 16) : std::nullopt;
  require(number.has_value(), name);
  return {*number};
}

BlockStream decodeBlocks(Json list) {
  const auto rowOf = [](const Json& block) {
    require(block.is_object() && block.value("bytes", Json()).is_number_unsigned() &&
                block.value("zone", Json()).is_string(),
            "blocks");
    BlockRow row{decodeAddress(block.value("address", Json()), "address"),
                 block["bytes"].get<uint64_t>(), block["zone"].get_ref<const std::string&>()};
    if (block.value("list", Json()).is_string())
      row.list = block["list"].get_ref<const std::string&>();
    return row;
  };
  require(list.is_array(), "blocks");
  for (const Json& block : list) rowOf(block);
  return [rowOf, list = std::move(list)](const auto& visit) {
    for (const Json& block : list) {
      if (!visit(rowOf(block))) return;
    }
  };
}

template <class Value>
Value valueIf(bool isOfThatKind, const Json& node, const char* name) {
  require(isOfThatKind, name);
  return node.get<Value>();
}

}  // namespace

namespace json {

bool Source::isNull() const { return node_->is_null(); }
void Source::get(bool& value) const { value = valueIf<bool>(node_->is_boolean(), *node_, name_); }
void Source::get(uint64_t& value) const {
  value = valueIf<uint64_t>(node_->is_number_unsigned(), *node_, name_);
}
void Source::get(int64_t& value) const {
  value = valueIf<int64_t>(node_->is_number_integer(), *node_, name_);
}
void Source::get(double& value) const {
  value = valueIf<double>(node_->is_number(), *node_, name_);
}
void Source::get(std::string& value) const {
  value = valueIf<std::string>(node_->is_string(), *node_, name_);
}
void Source::get(Address& value) const { value = decodeAddress(*node_, name_); }
void Source::get(Warning& value) const { get(value.text); }
void Source::get(BlockStream& value) const { value = decodeBlocks(std::move(*node_)); }

size_t Source::positionAmong(std::span<const std::string_view> names) const {
  const auto found =
      std::ranges::find(names, valueIf<std::string>(node_->is_string(), *node_, name_));
  if (found == names.end()) throw UnknownName();
  return found - names.begin();
}

void Source::requireObject() const { require(node_->is_object(), name_); }

std::optional<Source> Source::member(const char* name) const {
  const auto found = node_->find(name);
  if (found == node_->end()) return std::nullopt;
  return Source(*found, name);
}

size_t Source::listSize() const {
  require(node_->is_array(), name_);
  return node_->size();
}

Source Source::element(size_t position) const { return {(*node_)[position], name_}; }

}  // namespace json

bool looksLikeJson(std::string_view head) {
  return trimmed(withoutByteOrderMark(head)).starts_with('{');
}

Report readJson(std::string_view text, const std::string& path, ReportTypes types) {
  constexpr int kDeepest = 32;
  const auto refuseDeep = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > kDeepest) throw Error("{} is JSON, but not a memwalk report.", path);
    return true;
  };
  try {
    Json json = Json::parse(text, refuseDeep);
    if (!json.contains("command") || !json.value("schema", Json()).is_number_unsigned()) {
      throw Error("{} is JSON, but not a memwalk report.", path);
    }
    for (const ReportType* type : types) {
      if (json["schema"] <= kJsonSchema && json["command"] == type->command)
        return type->decode({json, "report"});
    }
    throw UnknownName();
  } catch (const Json::parse_error& error) {
    if (text.substr(0, text.find('\n')).find(R"("command":"watch")") != std::string_view::npos) {
      throw Error(
          "{} is the log of a watch, with a report on each line. Save one whole line, as tail -n 1 "
          "does, and open that.",
          path);
    }
    throw Error("{} is not valid JSON: it breaks at byte {}. Save the report again.", path,
                error.byte);
  } catch (const Json::exception&) {
    throw Error("{} is JSON, but not a memwalk report.", path);
  } catch (const UnknownName&) {
    throw Error("{} is a report from a newer memwalk. Upgrade to read it.", path);
  } catch (const WrongField& field) {
    throw Error("{} is damaged: \"{}\" has the wrong kind of value. Save the report again.", path,
                field.name);
  }
}

}  // namespace memwalk
