#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace memwalk::cli {

// Exit statuses, besides 0 for an answer.
inline constexpr int kNoAnswer = 1;
inline constexpr int kUsageError = 2;
inline constexpr int kUnchecked = 125;

struct Option {
  std::string name;       // "--output"
  std::string valueName;  // empty for a flag
  std::string help;
  std::vector<std::string> choices;
  std::string shortName;
  bool repeats = false;             // each use adds a value, in place of replacing the last
  std::vector<std::string> suited;  // the choices that work with this verb, if not all do

  const std::vector<std::string>& suggestions() const { return suited.empty() ? choices : suited; }
};

struct Verb;

// A command line, checked against its verb's options.
struct Invocation {
  const Verb* verb = nullptr;
  ReportTypes reportTypes;  // of all verbs, to read and recognise saved reports by
  std::optional<std::string> target;
  std::vector<std::string> operands;                // that follow the target
  std::optional<std::vector<std::string>> command;  // what follows --
  std::map<std::string, std::string> options;
  std::multimap<std::string, std::string> repeated;

  bool has(const std::string& name) const { return options.contains(name); }
  std::string text(const std::string& name, const std::string& otherwise = "") const;
  std::vector<std::string> values(const std::string& name) const;
  // Throws UsageError.
  std::optional<uint64_t> number(const std::string& name, uint64_t least, uint64_t most) const;
  std::optional<std::chrono::nanoseconds> duration(const std::string& name) const;
};

// All that the parser and the help need to know about a verb.
struct Verb {
  std::string name;  // two words put it in a family, as in "jit list"
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  int (*run)(const Invocation&);           // returns the exit status
  std::string footer;                      // in place of the usual one
  std::string usage;                       // what follows the options, if not TARGET or a command
  int moreOperands = 0;                    // the most that may follow the first
  std::vector<const ReportType*> reports;  // that it may write; the usual one first
  bool showsAnySavedReport = false;        // and not only its own
  bool takesService = false;

  // Whether all its operands together name the target, as several pids do.
  bool takesManyWords() const { return takesService && moreOperands == 0; }
};

// Each report type that any of `verbs` writes, once.
std::vector<const ReportType*> reportTypesOf(std::span<const Verb> verbs);

}  // namespace memwalk::cli
