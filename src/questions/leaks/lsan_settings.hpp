#pragma once

#include "questions/leaks/suppressions.hpp"
#include "target/annotations.hpp"

namespace memwalk {

// What memwalk takes from LSAN_OPTIONS, or from a program's __lsan_default_options.
struct LsanOptions {
  std::string suppressions;  // a file's name, or empty
  std::optional<uint64_t> exitStatus;
  std::optional<bool> detectsLeaks;
  std::optional<bool> checksAtExit;

  // Throws Error, which names `source`, if a value is bad. Other options are skipped.
  static LsanOptions parse(std::string_view text, std::string_view source);
  static LsanOptions ofEnvironment();
  static LsanOptions ofProgram(const Annotations& annotations);
};

// The suppressions that a program gives LeakSanitizer. If it or LSAN_OPTIONS has turned the check
// off, one of them matches everything.
std::vector<Suppression> rulesOfProgram(const Annotations& annotations);

}  // namespace memwalk
