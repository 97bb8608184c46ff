#include "languages/dwarf/type_hints.hpp"

#include <fstream>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/lines.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kLargestHintsFile = kMiB;

bool removeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text = trimmed(text.substr(0, text.size() - suffix.size()));
  return true;
}

// Empty if it is none.
std::string typeNameIn(std::string_view text) {
  text = trimmed(text);
  for (const std::string_view keyword : {"const", "struct", "class", "union"}) {
    if (std::string_view rest = text; lowercase(takeWord(rest)) == keyword) text = rest;
  }
  return text.find_first_of("*=|.[") < text.find('<') ? "" : std::string(text);
}

std::optional<TypeHints::Choice> parseChoice(std::string_view text) {
  TypeHints::Choice choice;
  text = trimmed(text);
  if (const size_t at = lowercase(text).find(" if "); at != std::string::npos) {
    const std::string_view condition = text.substr(at + 4);
    const size_t equals = condition.find("==");
    const std::string number = lowercase(trimmed(condition.substr(equals + 2)));
    const auto value = number.starts_with("0x") ? parseHex(number) : parseNumber(number);
    choice.tag = trimmed(condition.substr(0, equals));
    if (equals == std::string_view::npos || !value || choice.tag.empty()) return std::nullopt;
    choice.value = *value;
    text = trimmed(text.substr(0, at));
  }
  choice.isArray = removeSuffix(text, "[]");
  if (!choice.isArray) removeSuffix(text, "*");
  choice.type = typeNameIn(text);
  return choice.type.empty() ? std::nullopt : std::optional(choice);
}

std::optional<TypeHints::Hint> parseHint(uint64_t number, std::string_view line) {
  const std::string blanked = replacedAll(takeUntil(line, '#'), {{"\t", " "}});
  std::string_view choices = trimmed(blanked);
  removeSuffix(choices, ";");
  std::string_view pointer = trimmed(takeUntil(choices, '='));
  const bool isOfType = removeSuffix(pointer, "*");
  TypeHints::Hint hint{number, typeNameIn(takeUntil(pointer, '.'))};
  while (!pointer.empty()) hint.members.emplace_back(trimmed(takeUntil(pointer, '.')));
  if (hint.type.empty() || isOfType != hint.members.empty() || choices.empty()) return std::nullopt;
  while (!choices.empty()) {
    const std::optional<TypeHints::Choice> choice = parseChoice(takeUntil(choices, '|'));
    if (!choice) return std::nullopt;
    hint.choices.push_back(*choice);
  }
  return hint;
}

}  // namespace

TypeHints parseTypeHints(std::string_view text, const std::string& path) {
  TypeHints hints{path};
  if (text.find('\0') != std::string_view::npos)
    throw UsageError("{} is not plain text. Save it as UTF-8.", path);
  forEachLine(text, [&](uint64_t number, std::string_view line) {
    const std::optional<TypeHints::Hint> hint = parseHint(number, line);
    if (!hint) {
      throw UsageError("{}:{} is no type hint. Write one as in: request.context = session", path,
                       number);
    }
    hints.hints.push_back(*hint);
  });
  return hints;
}

TypeHints readTypeHints(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestHintsFile + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.fail() && !file.eof()) throw UsageError("cannot read {}: {}", path, errnoText(errno));
  text.resize(file.gcount());
  if (text.size() > kLargestHintsFile)
    throw UsageError("{} is over 1 MiB, which is too large for type hints.", path);
  return parseTypeHints(text, path);
}

}  // namespace memwalk
