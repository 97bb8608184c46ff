#include "explore/terminal/terminfo_entry.hpp"

#include <fmt/core.h>

#include <map>
#include <string_view>

// It has a macro for each capability, such as `lines`, so it comes last.
#include <term.h>

namespace memwalk::explore {
namespace {

void appendShort(size_t value, std::string& bytes) {
  bytes += {static_cast<char>(value & 0xff), static_cast<char>(value >> 8 & 0xff)};
}

// In the compiled format of term(5).
std::string compileEntry() {
  constexpr size_t kMagic = 0432;
  constexpr size_t kAbsent = 0xffff;
  const std::map<std::string_view, size_t> flagsAndNumbers = {
      {"am", 1},     {"xenl", 1},   {"msgr", 1},  {"cols", 80},
      {"lines", 24}, {"colors", 8}, {"pairs", 64}};
  const std::map<std::string_view, std::string_view> sequences = {
      {"cr", "\r"},
      {"cup", "\x1b[%i%p1%d;%p2%dH"},
      {"clear", "\x1b[H\x1b[J"},
      {"el", "\x1b[K"},
      {"ed", "\x1b[J"},
      {"smcup", "\x1b[?1049h"},
      {"rmcup", "\x1b[?1049l"},
      {"civis", "\x1b[?25l"},
      {"cnorm", "\x1b[?25h"},
      {"bold", "\x1b[1m"},
      {"dim", "\x1b[2m"},
      {"rev", "\x1b[7m"},
      {"sgr0", "\x1b[m"},
      {"setaf", "\x1b[3%p1%dm"},
      {"setab", "\x1b[4%p1%dm"},
      {"op", "\x1b[39;49m"},
  };

  const std::string name = std::string(kOwnTerminalName) + '\0';
  std::string flags;
  std::string numbers;
  std::string offsets;
  std::string table;
  for (size_t i = 0; boolnames[i] != nullptr; ++i)
    flags += static_cast<char>(flagsAndNumbers.contains(boolnames[i]));
  for (size_t i = 0; numnames[i] != nullptr; ++i) {
    const auto found = flagsAndNumbers.find(numnames[i]);
    appendShort(found != flagsAndNumbers.end() ? found->second : kAbsent, numbers);
  }
  for (size_t i = 0; strnames[i] != nullptr; ++i) {
    const auto found = sequences.find(strnames[i]);
    appendShort(found != sequences.end() ? table.size() : kAbsent, offsets);
    if (found != sequences.end()) table.append(found->second).push_back('\0');
  }

  std::string entry;
  for (const size_t field :
       {kMagic, name.size(), flags.size(), numbers.size() / 2, offsets.size() / 2, table.size()})
    appendShort(field, entry);
  entry += name + flags;
  entry.resize(entry.size() + entry.size() % 2);
  return entry + numbers + offsets + table;
}

}  // namespace

std::string ownTerminfoEntry() {
  std::string value = "hex:";
  for (const unsigned char byte : compileEntry()) value += fmt::format("{:02X}", byte);
  return value;
}

}  // namespace memwalk::explore
