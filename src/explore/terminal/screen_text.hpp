#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memwalk::explore {

// Whether the locale lets the terminal be sent UTF-8.
bool showsUnicode();

// Text that is safe to draw: each of its characters takes one or two columns, and none is acted on.
// Whatever else the bytes had, including all but ASCII if the terminal has no UTF-8, becomes \xNN.
class ScreenText {
 public:
  ScreenText() = default;
  explicit ScreenText(std::string_view bytes);

  const std::wstring& characters() const { return characters_; }
  size_t width() const;

  // At most `columns` wide. An ellipsis stands for the middle, or for the start.
  ScreenText cutInMiddle(size_t columns) const { return cut(columns, columns / 3); }
  ScreenText cutAtStart(size_t columns) const { return cut(columns, columns); }
  ScreenText cutAtEnd(size_t columns) const { return cut(columns, 0); }
  // Breaks at spaces where it can.
  std::vector<ScreenText> wrapped(size_t columns) const;

 private:
  static ScreenText of(std::wstring_view characters);
  ScreenText cut(size_t columns, size_t inTail) const;

  std::wstring characters_;
};

}  // namespace memwalk::explore
