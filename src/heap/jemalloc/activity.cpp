#include "heap/jemalloc/activity.hpp"

#include <elf.h>

#include "heap/jemalloc/bases.hpp"
#include "target/code_references.hpp"

namespace memwalk::jemalloc {
namespace {

bool pointsIntoBase(const Thread& thread, unsigned position, const Memory& memory) {
  return !baseBlockAround(memory, {thread.generalRegister(position)}).empty();
}

bool hasCallerIn(const Thread& thread, const Memory& memory, Range code) {
  constexpr uint64_t kWordsOfLibcFrames = 12;
  for (uint64_t slot = 0; slot < kWordsOfLibcFrames; ++slot) {
    if (code.contains(memory.pointer(thread.stackPointer() + slot * kWordBytes))) return true;
  }
  return false;
}

// An idle background thread sleeps on a futex in the base too, but with another operation. Some
// locks are variables, such as those of 5.2's extents, and so are a program's own.
bool awaitsLock(const Thread& thread, const Memory& memory, Range code, const RangeSet& variables) {
  constexpr uint64_t kWaitPrivate = 128;
  const auto& arguments = thread.arch().syscalls.arguments;
  if (thread.syscall() != thread.arch().syscalls.futex ||
      thread.generalRegister(arguments[1]) != kWaitPrivate)
    return false;
  const Range lock = Range::sized({thread.generalRegister(arguments[0])}, 1);
  return pointsIntoBase(thread, arguments[0], memory) ||
         (variables.overlaps(lock) && hasCallerIn(thread, memory, code));
}

// A piece at a time, as a program may be large.
std::vector<Address> referencesIn(const Target& target, const Memory& memory, Range code,
                                  Range data) {
  constexpr uint64_t kMostSearched = 256 * kMiB;
  std::vector<Address> found;
  code = code.clippedTo(Range::sized(code.start, kMostSearched));
  for (Address at = code.start; at < code.end; at += kMiB) {
    const std::vector<Address> more =
        findReferences(*target.arch, memory, code.clippedTo(Range::sized(at, kMiB)), data);
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

}  // namespace

bool isLibrary(const Module& module) { return module.name().starts_with("libjemalloc"); }

// The linker keeps an archive's code together, and from end to end that code names the tree. Only
// its cold parts lie apart, before the entry point.
Range findCode(const Target& target, const Memory& memory, const Module& module, Address root) {
  constexpr uint64_t kSlack = uint64_t{2} * kWordBytes;
  constexpr uint64_t kWidestGap = 256 * kKiB;
  const Range tree{root - RadixTree::kMostBytesBeforeRoot - kSlack, root + kSlack};
  Range widest;
  for (const ElfView::Segment& segment : module.segments) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    Range code = segment.range;
    if (isLibrary(module)) return code;
    if (code.contains(target.entryPoint)) code.start = target.entryPoint;
    Range stretch;
    for (const Address reference : referencesIn(target, memory, code, tree)) {
      if (!stretch.start || reference - stretch.end > kWidestGap) stretch.start = reference;
      stretch.end = reference;
      if (stretch.size() > widest.size()) widest = stretch;
    }
  }
  return widest;
}

// In a function that jemalloc has called, there is the return address, or what jemalloc keeps in
// the registers that calls preserve. Other registers may still have that after it has returned.
bool isInside(const Thread& thread, const Memory& memory, Range code, const RangeSet& variables) {
  if (thread.isExiting()) return false;
  if (awaitsLock(thread, memory, code, variables)) return true;
  if (thread.isBlocked()) return false;
  if (code.contains(thread.programCounter()) ||
      code.contains(memory.pointer(thread.stackPointer()))) {
    return true;
  }
  const std::span<const unsigned> preserved = thread.arch().registers.calleeSaved;
  return std::any_of(preserved.begin(), preserved.end(),
                     [&](unsigned position) { return pointsIntoBase(thread, position, memory); });
}

}  // namespace memwalk::jemalloc
