#include "explore/terminal/screen_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cwchar>

#include "base/text.hpp"

namespace memwalk::explore {
namespace {

size_t columnsOf(wchar_t character) { return character < 0x80 ? 1 : wcwidth(character); }

// How many characters from `first` on fit in `columns`.
size_t countFitting(auto first, auto end, size_t columns) {
  size_t count = 0;
  for (; first != end && columnsOf(*first) <= columns; ++first, ++count)
    columns -= columnsOf(*first);
  return count;
}

// `sequence` is one character of valid UTF-8, and not ASCII.
std::string inAscii(std::string_view sequence) {
  // memwalk's own reports have an ellipsis, and bars.
  if (sequence == "…") return "...";
  if (sequence == "█") return "#";
  if (sequence > "█" && sequence <= "▏") return "|";
  std::string escaped;
  for (const unsigned char byte : sequence) escaped += fmt::format("\\x{:02x}", byte);
  return escaped;
}

}  // namespace

bool showsUnicode() { return MB_CUR_MAX > 1; }

ScreenText::ScreenText(std::string_view bytes) {
  const std::string valid = printable(bytes);
  for (std::string_view rest = valid; !rest.empty();) {
    const size_t length = std::max(1, std::countl_one(static_cast<unsigned char>(rest.front())));
    std::mbstate_t state{};
    wchar_t character = static_cast<unsigned char>(rest.front());
    if (length == 1 ||
        (showsUnicode() && std::mbrtowc(&character, rest.data(), length, &state) == length &&
         wcwidth(character) > 0)) {
      characters_ += character;
    } else {
      const std::string plain = inAscii(rest.substr(0, length));
      characters_.append(plain.begin(), plain.end());
    }
    rest.remove_prefix(length);
  }
}

ScreenText ScreenText::of(std::wstring_view characters) {
  ScreenText text;
  text.characters_ = characters;
  return text;
}

size_t ScreenText::width() const {
  size_t sum = 0;
  for (const wchar_t character : characters_) sum += columnsOf(character);
  return sum;
}

ScreenText ScreenText::cut(size_t columns, size_t inTail) const {
  if (width() <= columns) return *this;
  const std::wstring ellipsis = std::wstring(showsUnicode() ? L"…" : L"...").substr(0, columns);
  const size_t room = columns - ellipsis.size();
  inTail = std::min(inTail, room);
  const size_t head = countFitting(characters_.begin(), characters_.end(), room - inTail);
  const size_t tail = countFitting(characters_.rbegin(), characters_.rend(), inTail);
  return of(characters_.substr(0, head) + ellipsis + characters_.substr(characters_.size() - tail));
}

std::vector<ScreenText> ScreenText::wrapped(size_t columns) const {
  std::vector<ScreenText> pieces;
  std::wstring_view rest = characters_;
  do {
    size_t length = std::max<size_t>(1, countFitting(rest.begin(), rest.end(), columns));
    if (const size_t space = rest.rfind(L' ', length);
        length < rest.size() && space < rest.size() && space > length / 2)
      length = space;
    pieces.push_back(of(rest.substr(0, length)));
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(L' ', length)));
  } while (!rest.empty());
  return pieces;
}

}  // namespace memwalk::explore
