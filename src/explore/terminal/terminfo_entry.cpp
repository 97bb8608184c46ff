#include "explore/terminal/terminfo_entry.hpp"

#include <fmt/core.h>

#include <map>
#include <string_view>

namespace memwalk::explore {
namespace {

void appendShort(size_t value, std::string& bytes) {
  bytes += {static_cast<char>(value & 0xff), static_cast<char>(value >> 8 & 0xff)};
}

// The shorts that are skipped are -1, which means absent.
void appendAt(size_t position, size_t value, std::string& shorts) {
  shorts.resize(2 * position, '\xff');
  appendShort(value, shorts);
}

// In the compiled format of term(5), where each capability has the number that <term.h> gives it.
std::string compileEntry() {
  constexpr size_t kMagic = 0432;
  constexpr size_t kWrapsLines = 1;
  constexpr size_t kWrapsLate = 4;
  constexpr size_t kMovesInStandout = 14;
  const std::map<size_t, size_t> sizes = {
      {0, 80},   // cols
      {2, 24},   // lines
      {13, 8},   // colors
      {14, 64},  // pairs
  };
  const std::map<size_t, std::string_view> sequences = {
      {2, "\r"},                    // cr
      {5, "\x1b[H\x1b[J"},          // clear
      {6, "\x1b[K"},                // el
      {7, "\x1b[J"},                // ed
      {10, "\x1b[%i%p1%d;%p2%dH"},  // cup
      {13, "\x1b[?25l"},            // civis
      {16, "\x1b[?25h"},            // cnorm
      {27, "\x1b[1m"},              // bold
      {28, "\x1b[?1049h"},          // smcup
      {30, "\x1b[2m"},              // dim
      {34, "\x1b[7m"},              // rev
      {39, "\x1b[m"},               // sgr0
      {40, "\x1b[?1049l"},          // rmcup
      {297, "\x1b[39;49m"},         // op
      {359, "\x1b[3%p1%dm"},        // setaf
      {360, "\x1b[4%p1%dm"},        // setab
  };

  const std::string name = std::string(kOwnTerminalName) + '\0';
  std::string flags(kMovesInStandout + 1, '\0');
  flags[kWrapsLines] = flags[kWrapsLate] = flags[kMovesInStandout] = 1;
  std::string numbers;
  for (const auto& [position, size] : sizes) appendAt(position, size, numbers);
  std::string offsets;
  std::string table;
  for (const auto& [position, sequence] : sequences) {
    appendAt(position, table.size(), offsets);
    table.append(sequence).push_back('\0');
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
