#include "questions/leaks/lsan_settings.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kOptionSeparators = " ,:\t\r\n";

// A value may be in quotes.
std::string_view takeOptionValue(std::string_view& text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    const char quote = text.front();
    text.remove_prefix(1);
    return takeUntil(text, quote);
  }
  const std::string_view value = text.substr(0, text.find_first_of(kOptionSeparators));
  text.remove_prefix(value.size());
  return value;
}

}  // namespace

LsanOptions LsanOptions::parse(std::string_view text, std::string_view source) {
  constexpr uint64_t kLargestStatus = 255;
  LsanOptions options;
  while (!text.empty()) {
    std::string_view name = takeUntil(text, '=');
    name.remove_prefix(name.find_last_of(kOptionSeparators) + 1);
    const std::string_view value = takeOptionValue(text);
    if (name == "suppressions") options.suppressions = value;
    if (name != "exitcode") continue;
    options.exitStatus = parseNumber(value);
    if (options.exitStatus.value_or(UINT64_MAX) > kLargestStatus)
      throw Error("exitcode in {} takes a number from 0 to 255, not '{}'.", source, value);
  }
  return options;
}

LsanOptions LsanOptions::ofEnvironment() {
  const char* const text = std::getenv("LSAN_OPTIONS");
  return parse(text != nullptr ? text : "", "LSAN_OPTIONS");
}

LsanOptions LsanOptions::ofProgram(const Annotations& annotations) {
  return parse(annotations.defaultOptions, "__lsan_default_options");
}

std::vector<Suppression> rulesOfProgram(const Annotations& annotations) {
  std::vector<Suppression> rules =
      parseSuppressions(annotations.defaultSuppressions, "__lsan_default_suppressions");
  const std::string file = LsanOptions::ofProgram(annotations).suppressions;
  if (!file.empty() && LsanOptions::ofEnvironment().suppressions.empty())
    std::ranges::move(readSuppressions(file), std::back_inserter(rules));
  if (annotations.turnedOff != MEMWALK_TURNED_ON) {
    const bool wasChecked = annotations.turnedOff == MEMWALK_CHECKED_ALREADY;
    rules.push_back({.name = wasChecked ? "the program's own check had passed by then"
                                        : "the program turned the check off",
                     .file = wasChecked ? "__lsan_do_leak_check" : "__lsan_is_turned_off",
                     .line = 1,
                     .test = Suppression::Test::Size,
                     .mostBytes = UINT64_MAX});
  }
  return rules;
}

}  // namespace memwalk
