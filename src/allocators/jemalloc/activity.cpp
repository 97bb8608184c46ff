#include "allocators/jemalloc/activity.hpp"

#include <elf.h>

#include "allocators/jemalloc/bases.hpp"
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

bool isInHelperFor(const Thread& thread, const Memory& memory, const Signs& signs) {
  constexpr uint64_t kWordsOfHelperFrames = 48;
  const auto isIn = [](const RangeSet& set, Address at) {
    return set.contains(Range::sized(at, 1));
  };
  const bool wakesWaiter = thread.syscall() == thread.arch().syscalls.futex;
  if (!wakesWaiter && !isIn(signs.helpers, thread.programCounter())) return false;
  for (uint64_t slot = 0; slot < kWordsOfHelperFrames; ++slot) {
    const Address word = memory.pointer(thread.stackPointer() + slot * kWordBytes);
    if (isIn(signs.callers, word)) return signs.code.contains(word);
  }
  return false;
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
  constexpr uint64_t kWidestGap = 640 * kKiB;  // twice mallctl's code, which hardly names the tree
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

Signs::Signs(const Program& program, const Module& module, Range ownCode)
    : code(ownCode), variables(module.data()) {
  std::vector<Range> ofHelpers;
  std::vector<Range> ofCallers;
  if (program.vdso) ofHelpers.push_back(program.vdso->range());
  for (const Module& each : program.modules) {
    const bool isLibc = each.regions.front()->isOfLibc();
    for (const char* name :
         {"clock_gettime", "pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_unlock"}) {
      if (const std::optional<Range> function = isLibc ? each.exported(name) : std::nullopt)
        ofHelpers.push_back(*function);
    }
    for (const Region* region : each.regions) {
      if (region->executable && !isLibc) ofCallers.push_back(region->range);
    }
  }
  helpers = RangeSet(std::move(ofHelpers));
  callers = RangeSet(std::move(ofCallers));
}

// A thread in a function that jemalloc has called shows jemalloc's return address, or a pointer
// into a base in a callee-saved register. Other registers prove nothing: they may be stale.
bool isInside(const Thread& thread, const Memory& memory, const Signs& signs) {
  const Range code = signs.code;
  if (thread.isExiting()) return false;
  if (awaitsLock(thread, memory, code, signs.variables)) return true;
  if (thread.isBlocked()) return false;
  if (code.contains(thread.programCounter()) ||
      code.contains(memory.pointer(thread.stackPointer())) ||
      isInHelperFor(thread, memory, signs)) {
    return true;
  }
  const std::span<const unsigned> preserved = thread.arch().registers.calleeSaved;
  return std::any_of(preserved.begin(), preserved.end(),
                     [&](unsigned position) { return pointsIntoBase(thread, position, memory); });
}

}  // namespace memwalk::jemalloc
