#include "debuginfo/jit_frame.hpp"

namespace memwalk {

std::optional<CallerFrame> callerByPrologue(Address methodStart, Address stackPointer,
                                            const Target& target, const Memory& memory) {
  const Arch::Code& code = target.arch->code;
  if (code.jitFrameBytes == nullptr) return std::nullopt;
  const std::optional<uint64_t> frameBytes = code.jitFrameBytes(methodStart, memory);
  if (!frameBytes) return std::nullopt;
  const Address slot = stackPointer + *frameBytes;
  const Address returnAddress = memory.pointer(slot);
  const Region* region = target.regionAt(returnAddress);
  if (region == nullptr || !region->executable || !code.followsCall(returnAddress, memory))
    return std::nullopt;
  return CallerFrame{returnAddress, slot + memory.wordBytes()};
}

}  // namespace memwalk
