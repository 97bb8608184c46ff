#pragma once

#include "heap/hotspot/vm.hpp"

namespace memwalk::hotspot {

struct JavaThread {
  Address mallocBlock;  // that its record is in
  Address object;       // its java.lang.Thread
  pid_t id;             // 0 if the target has no thread on its stack
  Range frames;         // the part of its stack that Java frames are in
  Range unused;         // the rest of its allocation buffer, which has no objects yet
};

std::vector<JavaThread> findJavaThreads(const Vm& vm);

// The addresses in the heap that words of its frames may stand for, whether full or compressed.
// Which words are references is known only at a safepoint.
std::vector<Address> findAddressesInFrames(const Vm& vm, const JavaThread& thread);

}  // namespace memwalk::hotspot
