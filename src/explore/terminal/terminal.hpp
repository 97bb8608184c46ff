#pragma once

#include <functional>
#include <optional>

#include "explore/terminal/screen_text.hpp"
#include "report/text/page.hpp"

namespace memwalk::explore {

// A byte that was typed, or one of the keys below.
using Key = int;
namespace key {
constexpr Key control(char letter) { return letter & 0x1f; }
inline constexpr Key kEnter = '\r';
inline constexpr Key kEscape = 0x1b;
inline constexpr Key kBackspace = 0x7f;
enum : Key { kUp = 0x100, kDown, kLeft, kRight, kPageUp, kPageDown, kHome, kEnd, kBackTab };
}  // namespace key

struct Style {
  text::Tone tone = text::Tone::Plain;
  bool isReversed = false;
};

// The whole screen of the terminal on stdin and stdout, through ncurses. It is restored by the
// destructor, and on a fatal fault in any thread. There is one at a time.
class Terminal {
 public:
  // Throws Error unless there is a terminal to draw on. It changes nothing.
  static void require();

  // It sets the locale and may set the environment, so no other thread may be running.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  size_t width() const;
  size_t height() const;

  // Never waits.
  std::optional<Key> readKey();

  void beginFrame();
  // What does not fit on the line is cut.
  void put(size_t row, size_t column, const ScreenText& content, Style style = {});
  void fillRow(size_t row, Style style);
  // Leaves the cursor after what was put last, or else hides it.
  void endFrame(bool showsCursor);

  // Restores the terminal while `meanwhile` runs.
  void leaveDuring(const std::function<void()>& meanwhile);
  // Sets its modes and reads its size again. The next frame is drawn in full.
  void reset();

 private:
  void* screen_ = nullptr;  // ncurses' SCREEN
  bool hasColour_ = false;
};

}  // namespace memwalk::explore
