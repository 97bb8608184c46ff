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

bool parseSwitch(std::string_view name, std::string_view value, std::string_view source) {
  if (value == "1" || value == "true" || value == "yes") return true;
  if (value == "0" || value == "false" || value == "no") return false;
  throw Error("{} in {} takes 0 or 1, not '{}'.", name, source, value);
}

Suppression ruleForEverything(std::string reason, std::string source) {
  return {.name = std::move(reason),
          .file = std::move(source),
          .line = 1,
          .test = Suppression::Test::Size,
          .mostBytes = UINT64_MAX};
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
    if (name == "detect_leaks") options.detectsLeaks = parseSwitch(name, value, source);
    if (name == "leak_check_at_exit") options.checksAtExit = parseSwitch(name, value, source);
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
  const LsanOptions given = LsanOptions::ofEnvironment();
  const LsanOptions defaults = LsanOptions::ofProgram(annotations);
  if (!defaults.suppressions.empty() && given.suppressions.empty())
    std::ranges::move(readSuppressions(defaults.suppressions), std::back_inserter(rules));

  const auto obey = [&](std::optional<bool> LsanOptions::*option, std::string_view name) {
    if ((given.*option).value_or((defaults.*option).value_or(true))) return;
    rules.push_back(ruleForEverything(fmt::format("{}=0 turned the check off", name),
                                      given.*option ? "LSAN_OPTIONS" : "__lsan_default_options"));
  };
  obey(&LsanOptions::detectsLeaks, "detect_leaks");
  if (annotations.check == MEMWALK_NO_CHECK && !annotations.hasFailedCheck)
    obey(&LsanOptions::checksAtExit, "leak_check_at_exit");
  if (annotations.turnedOff == MEMWALK_CHECKED_ALREADY) {
    rules.push_back(
        ruleForEverything("the program's own check had passed by then", "__lsan_do_leak_check"));
  } else if (annotations.turnedOff != MEMWALK_TURNED_ON) {
    rules.push_back(ruleForEverything("the program turned the check off", "__lsan_is_turned_off"));
  }
  return rules;
}

}  // namespace memwalk
