#include "graph/live_frames.hpp"

#include <linux/futex.h>

namespace memwalk {
namespace {

// libc's functions that only wait have frames well within this. Those that keep a buffer of their
// own while they wait, such as scanf and getaddrinfo, have larger ones.
constexpr uint64_t kLargestWaitingFrames = 768;

void appendWord(std::vector<std::byte>& words, uint64_t value, unsigned wordBytes) {
  words.resize(words.size() + wordBytes);
  setField(words, words.size() - wordBytes, wordBytes, value);
}

std::vector<std::byte> registerWords(const Thread& thread, std::span<const unsigned> positions) {
  std::vector<std::byte> words;
  for (const unsigned position : positions)
    appendWord(words, thread.generalRegister(position), thread.arch().wordBytes);
  return words;
}

void appendVectorRegisters(const Thread& thread, std::vector<std::byte>& words) {
  const Bytes vector = thread.registers().vector;
  std::ranges::copy(vector.first(roundDown(vector.size(), thread.arch().wordBytes)),
                    std::back_inserter(words));
}

// malloc and stdio may wait for one of libc's own locks with a block in hand.
bool awaitsInternalLock(const Thread& thread) {
  constexpr uint32_t kContended = 2;
  const std::array<uint64_t, 6> arguments = thread.syscallArguments();
  return static_cast<uint32_t>(arguments[1]) == FUTEX_WAIT_PRIVATE &&
         static_cast<uint32_t>(arguments[2]) == kContended;
}

}  // namespace

bool LiveFrames::hasHeapPointer(Range range) const {
  bool found = false;
  forEachWord(target_.image->view(range), target_.arch->wordBytes,
              [&](size_t /*offset*/, uint64_t word) { found = found || index_.find({word}); });
  return found;
}

// musl's has no call-frame information, and libdw would guess at its frames.
bool LiveFrames::isInGlibc(Address code) const {
  const Region* region = target_.regionAt(code);
  const std::string_view file = region != nullptr ? baseName(region->name) : "";
  return file.starts_with("libc.so.6") || file.starts_with("libc-2.") ||
         file.starts_with("libpthread");
}

// exit's frames lie where main's were, and their unused slots still hold main's pointers. All that
// is the program's in them is the registers that were saved first, just below the return to exit.
std::optional<Address> LiveFrames::aboveExitFrames(const Thread& thread) const {
  constexpr uint64_t kMostWords = 48;
  constexpr uint64_t kHandlerLoopBytes = 2 * kKiB;  // that function comes just before exit
  const Image& image = *target_.image;
  for (const Module& module : program_.modules) {
    const std::optional<Range> exit = module.exported("exit");
    if (!exit) continue;
    bool calledByExit = false;  // and not by a handler, whose frame would be live
    for (uint64_t slot = 0; slot < kMostWords; ++slot) {
      const Address at = thread.stackPointer() + slot * image.wordBytes();
      const Address code = image.pointer(at) - 1;
      calledByExit = calledByExit || exit->start - code < kHandlerLoopBytes;
      if (calledByExit && exit->contains(code)) {
        return at - thread.arch().registers.calleeSaved.size() * image.wordBytes();
      }
    }
  }
  return std::nullopt;
}

// The frames in which a thread waits lie where those of its last task were. All that is the
// program's in them is the registers that they saved, and the arguments of the system call.
void LiveFrames::skipWaitingFrames(const Thread& thread, Range stack, Words& words) {
  const Range innermost = Range::sized(words.lowest, kLargestWaitingFrames).clippedTo(stack);
  if (awaitsInternalLock(thread) || !hasHeapPointer(innermost)) return;
  const std::vector<FrameState> frames = unwinder_.frames(thread, [&](const FrameState& frame) {
    return isInGlibc(frame.code) && innermost.contains(frame.stackPointer);
  });
  if (frames.size() < 2) return;
  const FrameState& caller = frames.back();
  const Region* callersCode = target_.regionAt(caller.code);
  if (callersCode == nullptr || isInGlibc(caller.code) || !innermost.contains(caller.stackPointer))
    return;
  words.lowest = caller.stackPointer;
  for (const FrameState& frame : frames) {
    for (const uint64_t value : frame.preserved)
      appendWord(words.registers, value, thread.arch().wordBytes);
  }
}

std::vector<PlainArray> LiveFrames::findPlainArrays(const Thread& thread) {
  std::vector<PlainArray> arrays;
  const std::vector<FrameState> frames =
      unwinder_.frames(thread, [](const FrameState& /*frame*/) { return true; });
  for (size_t i = 0; i + 1 < frames.size(); ++i) {
    const Range frame{frames[i].stackPointer, frames[i + 1].stackPointer};
    if (frame.empty() || isInGlibc(frames[i].code) || !hasHeapPointer(frame)) continue;
    for (const Range range : unwinder_.localArrays(frames[i])) {
      if (frame.contains(range)) arrays.push_back({range, frames[i + 1].code});
    }
  }
  return arrays;
}

LiveFrames::Words LiveFrames::of(const Thread& thread, Range stack) {
  const Arch& arch = thread.arch();
  const Address top = thread.stackPointer().alignedDown(arch.wordBytes);
  const bool isOnStack = stack.contains(top);
  // Across the call to exit, only the registers that calls preserve mean anything.
  Words words{top,
              {},
              registerWords(thread, thread.isExiting() ? arch.registers.calleeSaved
                                                       : arch.registers.general)};
  const Region* code = target_.regionAt(thread.programCounter());
  if (thread.isExiting()) {
    words.lowest = aboveExitFrames(thread).value_or(top);
  } else if (thread.isBlocked() && code != nullptr && code->isOfLibc()) {
    // libc's wrappers keep nothing of the program's below the stack pointer, nor in a register that
    // calls do not preserve.
    if (arch.registers.callsPreserveVectors) appendVectorRegisters(thread, words.registers);
    if (isOnStack) skipWaitingFrames(thread, stack, words);
  } else {
    // A function that calls no other may keep data below the stack pointer.
    words.lowest = top - arch.redZoneBytes;
    appendVectorRegisters(thread, words.registers);
  }
  // Reading debug information would slow down a look at a running process.
  if (isOnStack && target_.source == Target::Source::Command &&
      hasHeapPointer({words.lowest, stack.end}))
    words.plainArrays = findPlainArrays(thread);
  return words;
}

}  // namespace memwalk
