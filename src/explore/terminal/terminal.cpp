#include "explore/terminal/terminal.hpp"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <exception>

#include "base/error.hpp"
#include "explore/terminal/terminfo_entry.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace memwalk::explore {
namespace {

constexpr std::array kFaults = {SIGBUS, SIGSEGV, SIGABRT, SIGILL, SIGFPE};

// What a signal handler needs to restore the terminal, as it cannot call ncurses.
struct {
  termios modes;
  std::string leavingSequence;
  std::array<struct sigaction, NSIG> actions;
  std::terminate_handler onTerminate;
} original;

void restore() {
  [[maybe_unused]] const ssize_t ignored =
      write(STDOUT_FILENO, original.leavingSequence.data(), original.leavingSequence.size());
  tcsetattr(STDIN_FILENO, TCSANOW, &original.modes);
}

void restoreAndPassOn(int signal) {
  restore();
  sigaction(signal, &original.actions[signal], nullptr);
  std::raise(signal);
}

std::string capability(const char* name) {
  const char* const sequence = tigetstr(name);
  const std::string_view whole = sequence != nullptr ? sequence : "";
  return std::string(whole.substr(0, whole.find("$<")));  // less a delay
}

void restoreOnFaults() {
  original.leavingSequence =
      capability("sgr0") + capability("cnorm") + capability("rmkx") + capability("rmcup");
  struct sigaction action {};
  action.sa_handler = restoreAndPassOn;
  for (const int signal : kFaults) sigaction(signal, &action, &original.actions[signal]);
  original.onTerminate = std::set_terminate([] {
    restore();
    original.onTerminate();
  });
}

// TERM is often wrong over ssh, so each usual spelling of a key is taken whatever it says.
void defineUsualKeys() {
  for (const char* introducer : {"\x1b[", "\x1bO"}) {
    for (const auto& [ending, code] :
         {std::pair("A", KEY_UP), std::pair("B", KEY_DOWN), std::pair("C", KEY_RIGHT),
          std::pair("D", KEY_LEFT), std::pair("H", KEY_HOME), std::pair("F", KEY_END),
          std::pair("1~", KEY_HOME), std::pair("4~", KEY_END), std::pair("5~", KEY_PPAGE),
          std::pair("6~", KEY_NPAGE), std::pair("Z", KEY_BTAB)})
      define_key((std::string(introducer) + ending).c_str(), code);
  }
}

// Called after an escape byte. The rest of an unknown key's sequence must not be taken for keys.
bool skipRestOfSequence() {
  int next = wgetch(stdscr);
  if (next != '[' && next != 'O') {
    if (next != ERR) ungetch(next);
    return false;
  }
  do {
    next = wgetch(stdscr);
  } while (next >= ' ' && next < '@');
  return true;
}

// Each colour pair has the number of its colour.
constexpr std::array<short, 3> kColours = {COLOR_RED, COLOR_GREEN, COLOR_YELLOW};

attr_t attributesOf(Style style, bool hasColour) {
  const auto coloured = [&](short colour) -> attr_t {
    return hasColour ? COLOR_PAIR(colour) : A_BOLD;
  };
  if (style.isReversed) return A_REVERSE;
  switch (style.tone) {
    case text::Tone::Plain: break;
    case text::Tone::Strong: return A_BOLD;
    case text::Tone::Quiet: return A_DIM;
    case text::Tone::Good: return coloured(COLOR_GREEN);
    case text::Tone::Bad: return coloured(COLOR_RED);
    case text::Tone::Warning: return coloured(COLOR_YELLOW);
  }
  return A_NORMAL;
}

[[noreturn]] void refuseDumbTerminal() {
  throw Error(
      "explore needs a terminal that can move its cursor, and TERM={} cannot. Set TERM, or run: "
      "memwalk heap TARGET --by retainer",
      std::getenv("TERM"));
}

}  // namespace

void Terminal::require() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    throw Error(
        "explore needs a terminal, and its {} is not one. Use ssh -t or docker exec -it, or run: "
        "memwalk heap TARGET --by retainer",
        isatty(STDIN_FILENO) == 0 ? "input" : "output");
  }
  const char* const name = std::getenv("TERM");
  if (name != nullptr && std::string_view(name) == "dumb") refuseDumbTerminal();
}

Terminal::Terminal() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C");

  // In the background, this stops us until the shell has set the modes that are to be restored.
  tcdrain(STDOUT_FILENO);
  tcgetattr(STDIN_FILENO, &original.modes);
  use_env(false);
  use_tioctl(true);
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr) {
    setenv("TERMINFO", ownTerminfoEntry().c_str(), 1);
    screen_ = newterm(kOwnTerminalName, stdout, stdin);
  }
  if (screen_ == nullptr) throw Error("cannot set up the terminal. Try TERM=xterm.");
  if (capability("cup").empty()) {
    endwin();
    refuseDumbTerminal();
  }
  restoreOnFaults();

  constexpr int kEscapeMilliseconds = 25;
  cbreak();
  noecho();
  nonl();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeMilliseconds);
  defineUsualKeys();

  const char* const refusal = std::getenv("NO_COLOR");
  hasColour_ = (refusal == nullptr || *refusal == '\0') && has_colors() &&
               use_default_colors() == OK && start_color() == OK;
  for (const short colour : kColours) {
    if (hasColour_) init_pair(colour, colour, -1);
  }
}

Terminal::~Terminal() {
  endwin();
  delscreen(static_cast<SCREEN*>(screen_));
  std::set_terminate(original.onTerminate);
  for (const int signal : kFaults) sigaction(signal, &original.actions[signal], nullptr);
}

size_t Terminal::width() const { return getmaxx(stdscr); }
size_t Terminal::height() const { return getmaxy(stdscr); }

std::optional<Key> Terminal::readKey() {
  for (;;) {
    switch (const int code = wgetch(stdscr)) {
      case ERR: return std::nullopt;
      case KEY_UP: return key::kUp;
      case KEY_DOWN: return key::kDown;
      case KEY_LEFT: return key::kLeft;
      case KEY_RIGHT: return key::kRight;
      case KEY_PPAGE: return key::kPageUp;
      case KEY_NPAGE: return key::kPageDown;
      case KEY_HOME: return key::kHome;
      case KEY_END: return key::kEnd;
      case KEY_BTAB: return key::kBackTab;
      case '\n':
      case KEY_ENTER: return key::kEnter;
      case '\b':
      case KEY_BACKSPACE: return key::kBackspace;
      default:
        if (code <= UINT8_MAX && (code != key::kEscape || !skipRestOfSequence())) return code;
    }
  }
}

void Terminal::beginFrame() { werase(stdscr); }

void Terminal::put(size_t row, size_t column, const ScreenText& content, Style style) {
  if (row >= height() || column >= width()) return;
  wattrset(stdscr, static_cast<int>(attributesOf(style, hasColour_)));
  mvwaddwstr(stdscr, static_cast<int>(row), static_cast<int>(column),
             content.cutAtEnd(width() - column).characters().c_str());
}

void Terminal::fillRow(size_t row, Style style) {
  put(row, 0, ScreenText(std::string(width(), ' ')), style);
}

void Terminal::endFrame(bool showsCursor) {
  curs_set(showsCursor ? 1 : 0);
  wrefresh(stdscr);
}

void Terminal::leaveDuring(const std::function<void()>& meanwhile) {
  endwin();
  meanwhile();
  tcdrain(STDOUT_FILENO);  // after `bg`, this stops us again
  reset();
}

void Terminal::reset() {
  reset_prog_mode();
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row * size.ws_col > 0)
    resize_term(size.ws_row, size.ws_col);
  clearok(curscr, true);
}

}  // namespace memwalk::explore
