#include "target/target.hpp"

#include <elf.h>

#include <csignal>

namespace memwalk {

bool Target::hasCrashed() const {
  constexpr std::array kCrashSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  if (threads.empty() || std::ranges::count(kCrashSignals, fatalSignal) == 0) return false;
  // abort sends its signal to its own thread, as does a handler that raises a fault again.
  return !signalOrigin || signalOrigin->isFromKernel() || signalOrigin->code == SI_TKILL ||
         signalOrigin->sender == pid;
}

size_t Target::countMappings() const {
  return regions.size() - (!regions.empty() && regions.back().isVsyscall() ? 1 : 0);
}

uint64_t Target::auxiliaryValue(uint64_t type) const {
  const unsigned word = arch->wordBytes;
  for (size_t offset = 0; offset < auxiliaryVector.size(); offset += size_t{2} * word) {
    const uint64_t found = field(auxiliaryVector, offset, word);
    if (found == AT_NULL) break;
    if (found == type) return field(auxiliaryVector, offset + word, word);
  }
  return 0;
}

void Target::readAuxiliaryVector(Bytes vector) {
  auxiliaryVector.assign(vector.begin(), vector.end());
  // An empty vector, as during an exec, leaves what was known before.
  const auto take = [&](uint64_t type, Address& into) {
    if (const uint64_t value = auxiliaryValue(type); value != 0) into = {value};
  };
  take(AT_ENTRY, entryPoint);
  take(AT_SYSINFO_EHDR, vdso);
  take(AT_BASE, loader);
  take(AT_RANDOM, initialStack);
}

}  // namespace memwalk
