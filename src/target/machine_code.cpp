#include "target/machine_code.hpp"

namespace memwalk {
namespace {

constexpr unsigned kSlotBytes = 8;

// Instructions of x86-64, as little-endian numbers.
constexpr uint64_t kPushRbpMovRbpRsp = 0xec8b4855;
constexpr uint64_t kSubRspByte = 0xec8348;
constexpr uint64_t kSubRspDword = 0xec8148;
constexpr uint64_t kDirectCall = 0xe8;
constexpr uint64_t kIndirectCall = 0x10ff;
constexpr uint64_t kIndirectCallMask = 0x38ff;
constexpr unsigned kDirectCallBytes = 5;
constexpr unsigned kLongestCallBytes = 7;

// i386 code that can load anywhere gets the address of its offset table by a call, which returns
// its own return address, and an add. It names data relative to that.
uint32_t findOffsetTable(Bytes code, Address start, Range data) {
  constexpr uint64_t kAddToRegister = 0xc081;  // and the register's number in the second byte
  for (size_t at = 5; at + 6 <= code.size(); ++at) {
    if (field(code, at - 5, 1) != kDirectCall || (field(code, at, 2) & 0xf8ff) != kAddToRegister)
      continue;
    const auto table = static_cast<uint32_t>(start.value + at + load<uint32_t>(&code[at + 2]));
    if (table <= data.start.value && data.start.value - table < 64 * kMiB) return table;
  }
  return 0;
}

std::vector<Address> findX86References(Bytes bytes, Address start, unsigned wordBytes, Range data) {
  const uint32_t table = wordBytes == 4 ? findOffsetTable(bytes, start, data) : 0;

  std::vector<Address> references;
  for (size_t at = 1; at + 4 <= bytes.size(); ++at) {
    const Address here = start + at;
    const auto operand = load<uint32_t>(&bytes[at]);
    const bool isRelative = wordBytes == 8 && (load<uint8_t>(&bytes[at - 1]) & 0xc7) == 0x05;
    if (isRelative ? data.contains(here + 4 + static_cast<int32_t>(operand))
                   : data.contains(Address{operand}) || data.contains(Address{table + operand})) {
      references.push_back(here);
    }
  }
  return references;
}

}  // namespace

std::vector<Address> findAmd64References(Bytes bytes, Address start, Range data) {
  return findX86References(bytes, start, 8, data);
}

std::vector<Address> findI386References(Bytes bytes, Address start, Range data) {
  return findX86References(bytes, start, 4, data);
}

// ADRP names a page, and an ADD soon after it the rest. GCC reaches all of a source file's
// variables from the first of them.
std::vector<Address> findArm64References(Bytes bytes, Address start, Range data) {
  constexpr uint64_t kStep = 4;
  constexpr uint64_t kFarthestAdd = 16 * kStep;
  constexpr uint64_t kEarlierVariables = 256;
  const Range named{data.start - kEarlierVariables, data.end};

  std::vector<Address> references;
  for (uint64_t at = start.alignedUp(kStep) - start; at < bytes.size(); at += kStep) {
    const uint64_t adrp = field(bytes, at, kStep);
    if ((adrp & 0x9f000000) != 0x90000000) continue;
    const uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    const Address page =
        (start + at).alignedDown(4 * kKiB) + (static_cast<int64_t>(pages << 43) >> 31);
    for (uint64_t next = at + kStep; next <= at + kFarthestAdd; next += kStep) {
      const uint64_t add = field(bytes, next, kStep);
      if ((add & 0xffc00000) != 0x91000000 || (add >> 5 & 31) != (adrp & 31)) continue;
      if (named.contains(page + (add >> 10 & 0xfff))) references.push_back(start + at);
      break;
    }
  }
  return references;
}

std::optional<uint64_t> amd64JitFrameBytes(Address start, const Memory& memory) {
  const bool pushes = memory.integer(start, 4) == kPushRbpMovRbpRsp;
  const Address subtraction = start + (pushes ? 4 : 0);
  const uint64_t opcode = memory.integer(subtraction, 4).value_or(0) & 0xffffff;
  if (opcode != kSubRspByte && opcode != kSubRspDword) return std::nullopt;
  const std::optional<uint64_t> bytes =
      memory.integer(subtraction + 3, opcode == kSubRspByte ? 1 : 4);
  return bytes ? std::optional(*bytes + (pushes ? kSlotBytes : 0)) : std::nullopt;
}

bool followsAmd64Call(Address address, const Memory& memory) {
  if (memory.integer(address - kDirectCallBytes, 1) == kDirectCall) return true;
  for (uint64_t length = 2; length <= kLongestCallBytes; ++length) {
    if ((memory.integer(address - length, 2).value_or(0) & kIndirectCallMask) == kIndirectCall)
      return true;
  }
  return false;
}

}  // namespace memwalk
