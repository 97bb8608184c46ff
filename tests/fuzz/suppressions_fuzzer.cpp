// Suppression files, type hints and LSAN_OPTIONS. Their lines also serve as the names to match, as
// an option's value, and as Valgrind's flags.
#include "answers.hpp"
#include "base/frame_text.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"
#include "cli/valgrind_flags.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/dwarf/type_names.hpp"
#include "fuzzers.hpp"
#include "languages/dwarf/type_hints.hpp"
#include "questions/leaks/lsan_settings.hpp"

namespace memwalk::fuzz {
namespace {

std::vector<Frame> stackNamedAfter(std::string_view text) {
  constexpr size_t kMostFrames = 12;
  std::vector<Frame> stack;
  forEachLine(text, [&](uint64_t number, std::string_view line) {
    if (stack.size() == kMostFrames) return;
    const std::string name(line.substr(line.find(':') + 1));
    stack.push_back({.function = tidied(name),
                     .file = name,
                     .line = number,
                     .symbol = name,
                     .modulePath = name});
    describeCall(stack.back());
    parseDuration(name);
    demangled(name);
    shortName(name, number % 2 == 0 ? SourceLanguage::Cxx : SourceLanguage::Rust);
  });
  return stack;
}

void translateAsFlags(std::string_view text) {
  std::vector<std::string> words;
  forEachLine(text, [&](uint64_t /*number*/, std::string_view line) { words.emplace_back(line); });
  words.emplace_back("./program");
  MEMWALK_CHECK(cli::withoutValgrindFlags("valgrind", words).back() == words.back());
}

}  // namespace

void fuzzSuppressions(Bytes input) {
  const std::vector<Frame> stack = stackNamedAfter(asText(input));
  const Type text{.kind = Type::Kind::Text, .name = "text", .heldBy = "Node"};
  const Type node{Type::Kind::Class, "Node"};
  const std::array suspects = {
      Suspect{LeakKind::Definite, 72, 70, &text, &node, "", stack},
      Suspect{LeakKind::Possible, 4096, std::nullopt, &node, nullptr, "/lib/libnode.so"}};
  unlessRefused([&] { translateAsFlags(asText(input)); });
  unlessRefused([&] { LsanOptions::parse(asText(input), "options"); });
  unlessRefused([&] { parseTypeHints(asText(input), "hints"); });
  unlessRefused([&] {
    for (const Suppression& rule : parseSuppressions(asText(input), "rules")) {
      MEMWALK_CHECK(rule.line != 0 && rule.leastBytes <= rule.mostBytes);
      for (const Suspect& suspect : suspects)
        MEMWALK_CHECK(!rule.matches(suspect) || !rule.needsStack() || !suspect.stack.empty());
    }
  });
}

}  // namespace memwalk::fuzz
