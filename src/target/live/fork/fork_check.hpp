#pragma once

#include <optional>
#include <string>

#include "target/live/read_kernel_pointers.hpp"
#include "target/target.hpp"

namespace memwalk {

// What decides whether a process can be cloned without harm.
struct ForkFacts {
  bool shadowStack = false;
  bool userFaults = false;
  bool startsPidNamespace = false;  // its next child would be the first process of one
  bool oldKernel = false;
  bool pinsMemory = false;
  uint64_t privateBytes = 0;  // resident, page tables included
  uint64_t headroom = UINT64_MAX;
  uint64_t committed = 0;
  uint64_t commitHeadroom = UINT64_MAX;  // less only under strict overcommit

  // `target` has its regions' use.
  static ForkFacts gather(pid_t task, const Target& target, const EventDescriptors& descriptors);
  // Only what can differ from one thread to the next.
  static ForkFacts ofThread(pid_t thread);
};

// Why the process must not be cloned, as a clause for a message. Nothing if it may be.
std::optional<std::string> whyNotFork(const ForkFacts& facts);

// Throws Error if whyNotFork has a reason. `target` has its regions' use.
void requireHarmlessFork(const Target& target, const EventDescriptors& descriptors);

[[noreturn]] void refuseFork(pid_t pid, const std::string& reason);

}  // namespace memwalk
