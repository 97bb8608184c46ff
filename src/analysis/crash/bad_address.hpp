#pragma once

#include "analysis/analysis.hpp"
#include "analysis/crash/memory_fault.hpp"
#include "debuginfo/jit_code.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// What a pointer that was passed to free or realloc points at.
AddressReport describePointer(const Analysis& analysis, Address pointer);

// Why the thread could not use that address.
AddressReport describeFault(const Analysis& analysis, const MemoryFault& fault,
                            const JitCode& code);

// The freed block that the thread seems to have read the bad address from: a register points at the
// block, and another has one of its first words, which leads to that address.
std::optional<SuspectReport> findFreedSource(const Analysis& analysis, const MemoryFault& fault);

}  // namespace memwalk
