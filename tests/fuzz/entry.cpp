// What libFuzzer calls. It leaves options with two dashes to us:
//
//   fuzzer --NAME [--heaps=DIRECTORY | --programs=DIRECTORY] [libFuzzer's options] CORPUS... |
//   INPUT...
#include <cstdlib>
#include <iostream>

#include "fuzzers.hpp"

namespace {
const memwalk::fuzz::Fuzzer* chosenFuzzer = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view kHeaps = "--heaps=";
  constexpr std::string_view kPrograms = "--programs=";
  unsetenv("DEBUGINFOD_URLS");  // or each mutated build id would be a request
  for (const std::string_view word : std::span(*arguments, *count)) {
    if (word.starts_with(kHeaps)) {
      memwalk::fuzz::loadHeaps(std::string(word.substr(kHeaps.size())));
    } else if (word.starts_with(kPrograms)) {
      memwalk::fuzz::loadDescribedPrograms(std::string(word.substr(kPrograms.size())));
    } else if (word.starts_with("--")) {
      chosenFuzzer = memwalk::fuzz::fuzzerNamed(word.substr(2));
    }
  }
  if (chosenFuzzer != nullptr) return 0;
  std::cerr << "Choose one of";
  for (const auto& fuzzer : memwalk::fuzz::kFuzzers) std::cerr << " --" << fuzzer.name;
  std::cerr << "\n";
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosenFuzzer->run(std::as_bytes(std::span(data, size)));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
