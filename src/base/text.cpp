#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace memwalk {
namespace {

struct Character {
  char32_t code;
  size_t length;
};

std::optional<Character> firstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return Character{lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return std::nullopt;
  char32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kLeast[length] || code > 0x10ffff || surrogate) return std::nullopt;
  return Character{code, length};
}

// Control codes, and the marks that reorder or break a line.
bool movesTheTerminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escaped(std::string_view text, bool (*needsEscape)(char32_t)) {
  const auto isPlain = [](char byte) { return byte >= ' ' && byte <= '~'; };
  std::string result(text.begin(), std::ranges::find_if_not(text, isPlain));
  text.remove_prefix(result.size());
  while (!text.empty()) {
    const std::optional<Character> character = firstCharacter(text);
    const std::string_view bytes = text.substr(0, character ? character->length : 1);
    if (character && !needsEscape(character->code)) {
      result += bytes;
    } else {
      for (const unsigned char byte : bytes) result += fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

}  // namespace

std::string validUtf8(std::string_view text) {
  return escaped(text, [](char32_t) { return false; });
}

std::string printable(std::string_view text) { return escaped(text, movesTheTerminal); }

size_t displayWidth(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string shortened(std::string_view text, size_t most) {
  if (text.size() <= most || displayWidth(text) <= most) return std::string(text);
  const size_t inTail = most / 4;
  size_t headEnd = 0;
  for (size_t kept = 0; kept + inTail + 1 < most;) kept += displayWidth(text.substr(++headEnd, 1));
  size_t tailStart = text.size();
  for (size_t kept = 0; kept < inTail;) kept += displayWidth(text.substr(--tailStart, 1));
  return fmt::format("{}…{}", text.substr(0, headEnd), text.substr(tailStart));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::string_view baseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string replacedAll(
    std::string_view text,
    std::initializer_list<std::pair<std::string_view, std::string_view>> replacements) {
  std::string result(text);
  for (const auto& [from, to] : replacements) {
    for (size_t at = 0; (at = result.find(from, at)) != std::string::npos; at += to.size())
      result.replace(at, from.size(), to);
  }
  return result;
}

std::string shellQuoted(std::string_view text) {
  const auto isPlain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), isPlain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string listed(const std::vector<std::string>& items, size_t most) {
  const size_t shown = std::min(items.size(), most);
  std::string result;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) result += i + 1 == items.size() ? " and " : ", ";
    result += items[i];
  }
  if (shown < items.size()) result += fmt::format(" and {} more", items.size() - shown);
  return result;
}

std::optional<uint64_t> parseNumber(std::string_view text, int base) {
  uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || rest != end) return std::nullopt;
  return value;
}

}  // namespace memwalk
