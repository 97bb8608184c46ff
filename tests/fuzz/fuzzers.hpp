#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

// Each gives an input to some of our parsers, and uses what they make of it as a verb would.
// It returns if the input is answered, or refused with an Error. Anything else is a fault.
namespace memwalk::fuzz {

void fuzzCodeLog(Bytes input);
void fuzzCore(Bytes input);
void fuzzDwarf(Bytes input);
void fuzzHeap(Bytes input);
void fuzzPerf(Bytes input);
void fuzzProc(Bytes input);
void fuzzRecording(Bytes input);
void fuzzSavedReport(Bytes input);
void fuzzSuppressions(Bytes input);

// Reads the snapshots that fuzzHeap damages.
void loadHeaps(const std::string& directory);
// Reads the programs that fuzzDwarf damages. Each NAME there has a NAME.snapshot.
void loadDescribedPrograms(const std::string& directory);

struct Fuzzer {
  std::string_view name;
  void (*run)(Bytes input);
};

inline constexpr std::array kFuzzers = {
    Fuzzer{"code_log", fuzzCodeLog},
    Fuzzer{"core", fuzzCore},
    Fuzzer{"dwarf", fuzzDwarf},
    Fuzzer{"heap", fuzzHeap},
    Fuzzer{"perf", fuzzPerf},
    Fuzzer{"proc", fuzzProc},
    Fuzzer{"recording", fuzzRecording},
    Fuzzer{"saved_report", fuzzSavedReport},
    Fuzzer{"suppressions", fuzzSuppressions},
};

// Null if none has that name.
inline const Fuzzer* fuzzerNamed(std::string_view name) {
  for (const Fuzzer& fuzzer : kFuzzers) {
    if (fuzzer.name == name) return &fuzzer;
  }
  return nullptr;
}

}  // namespace memwalk::fuzz
