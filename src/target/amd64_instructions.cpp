#include "target/amd64_instructions.hpp"

#include <array>

namespace memwalk::x86 {
namespace {

enum Opcode : unsigned {
  Xor = 0x31,
  Compare = 0x39,
  CompareLoaded = 0x3b,
  SignExtend = 0x63,
  Arithmetic = 0x83,
  Test = 0x85,
  MoveOut = 0x89,
  MoveIn = 0x8b,
  LoadAddress = 0x8d,
  MoveConstant = 0xb8,  // and the register's number
  StoreConstant = 0xc7,
  LongJump = 0xe9,
  ShortJump = 0xeb,
  Return = 0xc3,
};

int64_t signedField(Bytes code, uint64_t offset, unsigned width) {
  const unsigned unused = 64 - 8 * width;
  return width == 0 ? 0 : static_cast<int64_t>(field(code, offset, width) << unused) >> unused;
}

bool isLongBranch(Bytes code) { return (field(code, 0, 2) & 0xf0ff) == 0x800f; }

// Reads the ModRM byte at `at` and what follows it, and returns where that ends.
uint64_t readOperand(Bytes code, uint64_t at, unsigned prefix, Instruction& instruction) {
  const auto byte = static_cast<unsigned>(field(code, at++, 1));
  const unsigned mode = byte >> 6;
  unsigned base = byte & 7;
  instruction.target = (byte >> 3 & 7) | (prefix & 4) << 1;
  if (mode != 3 && base == 4) {
    const auto scaled = static_cast<unsigned>(field(code, at++, 1));
    const unsigned index = (scaled >> 3 & 7) | (prefix & 2) << 2;
    if (index != 4) instruction.index = index;
    instruction.scale = scaled >> 6;
    base = scaled & 7;
    if (mode == 0 && base == 5) return UINT32_MAX;  // an absolute address
  }
  const bool isRelative = mode == 0 && base == 5;
  if (!isRelative) instruction.base = base | (prefix & 1) << 3;
  const unsigned width = mode == 2 || isRelative ? 4 : mode == 1 ? 1 : 0;
  instruction.displacement = signedField(code, at, width);
  return at + width;
}

bool isComparison(unsigned opcode, const Instruction& found) {
  return opcode == Test || opcode == Compare || opcode == CompareLoaded ||
         (opcode == Arithmetic && found.target == 7U);
}

// `found` has its operands. `constant` is the byte that follows them.
std::optional<Instruction> classify(Instruction found, unsigned opcode, bool isWide, bool hasMemory,
                                    int64_t constant) {
  using Kind = Instruction::Kind;
  if (isComparison(opcode, found)) return Instruction{Kind::Other, found.bytes};
  if (hasMemory && isWide && (opcode == MoveOut || opcode == StoreConstant)) {
    if (opcode == StoreConstant) found.target.reset();
    found.kind = Kind::Store;
  } else if (opcode == MoveIn || (opcode == LoadAddress && hasMemory) ||
             (opcode == SignExtend && isWide)) {
    if (isWide && opcode != SignExtend)
      found.kind = opcode == MoveIn && hasMemory ? Kind::Load : Kind::Compute;
  } else if (!hasMemory && (opcode == MoveOut || opcode == Xor)) {
    std::swap(found.target, found.base);
    if (isWide && opcode == MoveOut) found.kind = Kind::Compute;
  } else if (!hasMemory && opcode == Arithmetic) {
    if (isWide && found.target == 0U) found.kind = Kind::Compute;  // an addition
    found.target = found.base;
    found.displacement = constant;
  } else {
    return std::nullopt;
  }
  return found;
}

// Nothing unless it fills `code` exactly.
std::optional<Instruction> decode(Bytes code, Address start) {
  Instruction found{Instruction::Kind::Other, Range::sized(start, code.size())};
  const auto first = static_cast<unsigned>(field(code, 0, 1));
  if (code.size() == 6 ? isLongBranch(code) : code.size() == 2 && first >> 4 == 7) return found;
  const unsigned prefix = first >> 4 == 4 ? first : 0;
  const uint64_t at = prefix != 0 ? 1 : 0;
  const auto opcode = static_cast<unsigned>(field(code, at, 1));
  const bool isWide = (prefix & 8) != 0;
  if ((opcode & ~7U) == MoveConstant && !isWide && code.size() == at + 5) {
    found.target = (opcode & 7) | (prefix & 1) << 3;
    return found;
  }
  const bool hasMemory = field(code, at + 1, 1) >> 6 != 3;
  const uint64_t end = readOperand(code, at + 1, prefix, found);
  if (end + (opcode == Arithmetic ? 1 : opcode == StoreConstant ? 4 : 0) != code.size())
    return std::nullopt;
  return classify(found, opcode, isWide, hasMemory, signedField(code, end, 1));
}

}  // namespace

std::vector<Instruction> instructionsBefore(Address address, const Memory& memory) {
  constexpr uint64_t kReach = 4 * kKiB;
  constexpr uint64_t kLongest = 12;
  std::array<std::byte, 2 * kReach> around{};
  const Address start = address - kReach;
  memory.read(start, around);
  const Bytes code(around);

  std::vector<Instruction> found;
  for (uint64_t end = 6; end < code.size(); ++end) {
    if (end + signedField(code, end - 4, 4) != kReach || end == kReach) continue;
    const uint64_t length = field(code, end - 5, 1) == LongJump   ? 5
                            : isLongBranch(code.subspan(end - 6)) ? 6
                                                                  : 0;
    if (length != 0)
      found.push_back({Instruction::Kind::Other, {start + end - length, start + end}});
  }
  if (!found.empty() &&
      (field(code, kReach - 5, 1) == LongJump || field(code, kReach - 2, 1) == ShortJump ||
       field(code, kReach - 1, 1) == Return))
    return found;
  // The longest reading is the least likely to fit by chance, and has any prefix.
  for (uint64_t length = kLongest; length >= 2; --length) {
    if (const auto last = decode(code.subspan(kReach - length, length), address - length)) {
      found.push_back(*last);
      return found;
    }
  }
  return {};
}

}  // namespace memwalk::x86
