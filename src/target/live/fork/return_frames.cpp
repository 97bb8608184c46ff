#include "target/live/fork/return_frames.hpp"

#include <cpuid.h>

#include <algorithm>

namespace memwalk {
namespace {

constexpr uint64_t kFxsaveBytes = 512;

// The end of the last component that is in use. A task that has not asked for AMX may give no more.
uint64_t xsaveBytesFor(uint64_t features) {
  uint64_t bytes = kFxsaveBytes + 64;
  for (unsigned feature = 2; feature < 64; ++feature) {
    if ((features >> feature & 1) == 0) continue;
    std::array<unsigned, 4> leaf{};  // size, offset
    __get_cpuid_count(0xd, feature, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
    bytes = std::max(bytes, uint64_t{leaf[1]} + leaf[0]);
  }
  return bytes;
}

// The vector state as ptrace gives it, plus the magic numbers without which sigreturn would load
// only the SSE part.
std::vector<std::byte> vectorStateForFrame(const Thread& thread) {
  constexpr uint64_t kSoftwareBytes = 464;  // struct _fpx_sw_bytes
  constexpr uint32_t kOpeningMagic = 0x46505853;
  constexpr uint32_t kClosingMagic = 0x46505845;
  constexpr uint64_t kX87AndSse = 3;

  std::vector<std::byte> state = thread.registers().vector;
  if (state.size() <= kFxsaveBytes) return state;
  const uint64_t features = field(state, kFxsaveBytes, 8) | kX87AndSse;
  const uint64_t bytes = xsaveBytesFor(features);
  state.resize(bytes + 4);
  setField(state, kSoftwareBytes, 4, kOpeningMagic);
  setField(state, kSoftwareBytes + 4, 4, thread.arch().injection.legacyFloatBytes + state.size());
  setField(state, kSoftwareBytes + 8, 8, features);
  setField(state, kSoftwareBytes + 16, 4, bytes);
  setField(state, bytes, 4, kClosingMagic);
  return state;
}

// sigreturn makes the kernel forget an interrupted call, so the frame has to make it again.
Thread withCallRepeated(Thread thread) {
  const Arch& arch = thread.arch();
  if (!thread.isBlocked() || thread.syscallResult() == -EINTR) return thread;
  thread.setGeneralRegister(arch.registers.syscallResult, *thread.syscall());
  thread.setGeneralRegister(arch.registers.programCounter,
                            thread.programCounter().value - arch.injection.callInstruction.size());
  return thread;
}

uint64_t bytesBeforeFrame(const Arch& arch) {
  return uint64_t{arch.injection.poppedWords + 1} * arch.wordBytes;
}

// The frame's alternate stack is left as zeros, which the kernel refuses, and so keeps the real
// one.
std::vector<std::byte> chainTo(const Thread& thread, uint64_t signalMask, Address vectorState,
                               const Gadgets& gadgets) {
  const Arch::Injection& layout = thread.arch().injection;
  const unsigned word = thread.arch().wordBytes;
  const uint64_t frame = bytesBeforeFrame(thread.arch());
  std::vector<std::byte> chain(frame + layout.maskOffset + sizeof signalMask);
  setField(chain, frame - word, word, gadgets.sigreturn.value);
  uint64_t offset = frame + layout.contextOffset;
  for (const unsigned position : layout.context) {
    if (position != Arch::kNoRegister)
      setField(chain, offset, word, thread.generalRegister(position));
    offset += word;
  }
  setField(chain, frame + layout.vectorPointerOffset, word, vectorState.value);
  setField(chain, frame + layout.maskOffset, sizeof signalMask, signalMask);
  return chain;
}

}  // namespace

ReturnFrames ReturnFrames::build(Address top, const Thread& thread, uint64_t signalMask,
                                 Bytes legacyFloats, const Gadgets& gadgets) {
  const Arch& arch = thread.arch();
  ReturnFrames frames{.start = top};
  const auto push = [&](Bytes bytes, uint64_t alignment) {
    const Address start = (frames.start - bytes.size()).alignedDown(alignment);
    frames.bytes.insert(frames.bytes.begin(), frames.start - start, std::byte{0});
    std::copy(bytes.begin(), bytes.end(), frames.bytes.begin());
    return frames.start = start;
  };
  push(vectorStateForFrame(thread), 64);
  std::vector<std::byte> legacy(legacyFloats.begin(), legacyFloats.end());
  legacy.resize(arch.injection.legacyFloatBytes);
  const Address vectorState = push(legacy, 1);

  const Thread exiting = preparedToCall(thread, gadgets, {}, InjectedCall::exit(arch));
  frames.exitStack = push(chainTo(exiting, ~uint64_t{0}, {}, gadgets), 16);
  frames.resumeStack =
      push(chainTo(withCallRepeated(thread), signalMask, vectorState, gadgets), 16);
  frames.resumeFrame = frames.resumeStack + bytesBeforeFrame(arch);
  return frames;
}

Thread preparedToCall(Thread thread, const Gadgets& gadgets, Address stack,
                      const InjectedCall& call) {
  const Arch& arch = thread.arch();
  thread.setGeneralRegister(arch.registers.programCounter, gadgets.call.value);
  thread.setGeneralRegister(arch.registers.stackPointer, stack.value);
  // Mark the thread as in no call, so nothing is restarted. The number goes where the result will
  // be.
  thread.setSyscall(-1, call.arguments, call.number);
  return thread;
}

}  // namespace memwalk
