#pragma once

#include "target/target.hpp"

namespace memwalk {

// Two short instruction sequences in the target's own code: one makes a system call, and one calls
// sigreturn. With these, a call can be injected without changing any of the target's code.
struct Gadgets {
  Address call;
  Address sigreturn;

  // Looks in the modules' files, which faults nothing in. Throws Error if either is missing.
  static Gadgets find(pid_t task, const Target& target);
};

}  // namespace memwalk
