#pragma once

#include <optional>
#include <string_view>

#include "base/text.hpp"

// Helpers for text files, which may have a byte order mark and any kind of line ending.
namespace memwalk {

inline std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// Calls `visit` with the number and the trimmed text of each line that is not blank or a # comment.
template <class Visit>
void forEachLine(std::string_view text, Visit visit) {
  text = withoutByteOrderMark(text);
  const char separator = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (uint64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(takeUntil(text, separator));
    if (!line.empty() && line.front() != '#') visit(number, line);
  }
}

// Removes the first word of `text`, with the blanks after it, and returns it.
inline std::string_view takeWord(std::string_view& text) {
  const auto isBlank = [](char character) { return character == ' ' || character == '\t'; };
  size_t end = 0;
  while (end < text.size() && !isBlank(text[end])) ++end;
  const std::string_view word = text.substr(0, end);
  while (end < text.size() && isBlank(text[end])) ++end;
  text.remove_prefix(end);
  return word;
}

// With or without 0x.
inline std::optional<uint64_t> parseHex(std::string_view text) {
  return parseNumber(text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0), 16);
}

}  // namespace memwalk
