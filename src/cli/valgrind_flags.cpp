#include "cli/valgrind_flags.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace memwalk::cli {
namespace {

bool isTranslatedFlag(std::string_view name) {
  static const std::set<std::string_view> kNames = {"-q",
                                                    "--quiet",
                                                    "--tool",
                                                    "--leak-check",
                                                    "--show-leak-kinds",
                                                    "--show-reachable",
                                                    "--show-possibly-lost",
                                                    "--errors-for-leak-kinds",
                                                    "--error-exitcode",
                                                    "--suppressions",
                                                    "--gen-suppressions",
                                                    "--log-file",
                                                    "--xml",
                                                    "--xml-file",
                                                    "--trace-children"};
  return kNames.contains(name);
}

// These tune Valgrind itself, or its checks of other things than leaks.
bool isIgnoredFlag(std::string_view name) {
  static const std::set<std::string_view> kNames = {"-v",
                                                    "--verbose",
                                                    "-s",
                                                    "--show-error-list",
                                                    "--num-callers",
                                                    "--leak-resolution",
                                                    "--leak-check-heuristics",
                                                    "--track-origins",
                                                    "--undef-value-errors",
                                                    "--track-fds",
                                                    "--error-limit",
                                                    "--demangle",
                                                    "--child-silent-after-fork",
                                                    "--run-libc-freeres",
                                                    "--run-cxx-freeres",
                                                    "--read-var-info",
                                                    "--read-inline-info",
                                                    "--keep-debuginfo",
                                                    "--keep-stacktraces",
                                                    "--fair-sched",
                                                    "--max-stackframe",
                                                    "--main-stacksize",
                                                    "--max-threads",
                                                    "--malloc-fill",
                                                    "--free-fill",
                                                    "--freelist-vol",
                                                    "--partial-loads-ok",
                                                    "--smc-check",
                                                    "--expensive-definedness-checks",
                                                    "--show-mismatched-frees",
                                                    "--vgdb",
                                                    "--time-stamp",
                                                    "--fullpath-after",
                                                    "--default-suppressions",
                                                    "--exit-on-first-error"};
  return kNames.contains(name);
}

std::string_view nameOfFlag(std::string_view flag) { return takeUntil(flag, '='); }

// Someone might give these to memwalk itself, before the name of a running process.
bool isCommonFlag(std::string_view flag) {
  static const std::set<std::string_view> kNames = {"-q",
                                                    "--quiet",
                                                    "-v",
                                                    "--verbose",
                                                    "-s",
                                                    "--error-exitcode",
                                                    "--suppressions",
                                                    "--gen-suppressions"};
  return kNames.contains(nameOfFlag(flag));
}

class ValgrindFlags {
 public:
  void add(std::string_view flag) {
    const std::string name(takeUntil(flag, '='));
    if (!isTranslatedFlag(name) && !isIgnoredFlag(name)) {
      throw UsageError(
          "memwalk has nothing like Valgrind's {}. Leave it out, or see memwalk leaks "
          "--help.",
          name);
    }
    if (name == "--tool" && flag != "memcheck")
      throw UsageError("memwalk stands in for Memcheck's leak check, not for --tool={}.", flag);
    if (name == "--suppressions") suppressions_.emplace_back(flag);
    if (name == "--show-leak-kinds") showOnly(flag);
    if (name == "--show-reachable") show({"reachable", "indirect"}, flag == "yes");
    if (name == "--show-possibly-lost") show({"possible"}, flag == "yes");
    values_[name] = flag;
  }

  std::vector<std::string> leaksArguments() const {
    const bool isOff = valueOf("--leak-check") == "no";
    const std::string status = valueOf("--error-exitcode", "0");
    const bool isGate = status != "0" && !isOff;
    std::string shown;
    for (const std::string& kind : shown_) shown += (shown.empty() ? "" : ",") + kind;
    // With --fail-on none, only a check that was incomplete fails.
    std::vector<std::string> words = {
        "leaks", "--show", shown.empty() || isOff ? "none" : shown, "--fail-on",
        isGate ? valueOf("--errors-for-leak-kinds", "definite,possible") : "none"};
    const auto append = [&](std::initializer_list<std::string> more) {
      words.insert(words.end(), more);
    };
    if (isGate) append({"--error-exitcode", status});
    if (isGate && (values_.contains("-q") || values_.contains("--quiet"))) append({"--quiet"});
    for (const std::string& file : suppressions_) append({"--suppressions", file});
    append({"--children", valueOf("--trace-children") == "yes" ? "fail" : "ignore"});
    const bool isXml = valueOf("--xml") == "yes";
    const std::string file = valueOf(isXml ? "--xml-file" : "--log-file");
    if (!file.empty()) append({"--output", file, "--force"});
    if (!isXml && file.empty() && valueOf("--gen-suppressions", "no") != "no") {
      append({"--gen-suppressions"});
    } else {
      append({"--format", isXml ? "valgrind-xml" : "valgrind"});
    }
    return words;
  }

 private:
  std::string valueOf(const std::string& name, const std::string& otherwise = "") const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : otherwise;
  }

  void show(std::initializer_list<std::string> kinds, bool isShown) {
    for (const std::string& kind : kinds)
      isShown ? void(shown_.insert(kind)) : void(shown_.erase(kind));
  }

  void showOnly(std::string_view kinds) {
    shown_.clear();
    if (kinds == "all") return show({"definite", "indirect", "possible", "reachable"}, true);
    while (!kinds.empty() && kinds != "none") shown_.emplace(takeUntil(kinds, ','));
  }

  std::map<std::string, std::string> values_;
  std::vector<std::string> suppressions_;
  std::set<std::string> shown_ = {"definite", "possible"};
};

}  // namespace

std::vector<std::string> withoutValgrindFlags(std::string_view program,
                                              std::vector<std::string> arguments) {
  const std::string_view first = arguments.empty() ? "--help" : nameOfFlag(arguments.front());
  if (first == "--help" || first == "--version" ||
      !(baseName(program) == "valgrind" || isTranslatedFlag(first) || isIgnoredFlag(first)))
    return arguments;
  ValgrindFlags flags;
  auto word = arguments.begin();
  for (; word != arguments.end() && word->starts_with('-') && *word != "--"; ++word)
    flags.add(*word);
  // `memwalk -v nginx` must not start another nginx.
  if (baseName(program) != "valgrind" && word != arguments.end() && *word != "--" &&
      word->find('/') == std::string::npos && std::all_of(arguments.begin(), word, isCommonFlag))
    return arguments;
  if (word != arguments.end() && *word == "--") ++word;
  if (word == arguments.end())
    throw UsageError("{} is a flag of Valgrind's, and a program must follow. See memwalk --help.",
                     first);
  std::vector<std::string> words = flags.leaksArguments();
  words.emplace_back("--");
  words.insert(words.end(), word, arguments.end());
  return words;
}

}  // namespace memwalk::cli
