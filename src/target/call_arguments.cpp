#include "target/call_arguments.hpp"

#include <array>

#include "target/amd64_instructions.hpp"

namespace memwalk {
namespace {

using KnownRegisters = std::span<const std::optional<uint64_t>>;

uint64_t bytesAt(Address at, unsigned count, const Memory& memory) {
  return memory.integer(at, count).value_or(0);
}

// Where the call before `returnAddress` starts, if it goes through the PLT or the GOT.
std::optional<Address> findCallToImport(Address returnAddress, const Memory& memory) {
  constexpr uint64_t kCall = 0xe8;
  constexpr uint64_t kCallThroughGot = 0x15ff;
  constexpr uint64_t kEndBranch = 0xfa1e0ff3;  // its last bit is set for i386
  constexpr uint64_t kBoundPrefix = 0xf2;
  constexpr uint64_t kJumpThroughGot = 0x25ff;
  constexpr uint64_t kJumpThroughEbx = 0xa3ff;
  if (bytesAt(returnAddress - 6, 2, memory) == kCallThroughGot) return returnAddress - 6;
  if (bytesAt(returnAddress - 5, 1, memory) != kCall) return std::nullopt;
  Address stub = returnAddress + static_cast<int32_t>(bytesAt(returnAddress - 4, 4, memory));
  if ((bytesAt(stub, 4, memory) & ~uint64_t{1 << 24}) == kEndBranch) stub += 4;
  if (bytesAt(stub, 1, memory) == kBoundPrefix) stub += 1;
  const uint64_t jump = bytesAt(stub, 2, memory);
  if (jump != kJumpThroughGot && jump != kJumpThroughEbx) return std::nullopt;
  return returnAddress - 5;
}

// Follows a register backwards through the instructions that lead to a call.
class Amd64Operands {
 public:
  Amd64Operands(KnownRegisters registers, const Memory& memory)
      : registers_(registers), memory_(memory) {}

  // What happens between some instruction and the call.
  struct Later {
    unsigned instructions = 0;
    uint32_t changedRegisters = 0;
    std::vector<Address> stores;
  };

  // NOLINTBEGIN(misc-no-recursion): Later::instructions bounds it
  std::optional<uint64_t> valueAt(Address here, unsigned wanted, const Later& later) const {
    constexpr unsigned kMostInstructions = 8;
    if (const auto kept =
            (later.changedRegisters >> wanted & 1) == 0 ? preserved(wanted) : std::nullopt)
      return kept;
    if (later.instructions == kMostInstructions) return std::nullopt;
    // Every way of getting here must give the same value.
    std::optional<uint64_t> agreed;
    for (const x86::Instruction& last : x86::instructionsBefore(here, memory_)) {
      const std::optional<uint64_t> value = valueAfter(last, wanted, later);
      if (!value || agreed.value_or(*value) != *value) return std::nullopt;
      agreed = value;
    }
    return agreed;
  }

 private:
  std::optional<uint64_t> valueAfter(const x86::Instruction& last, unsigned wanted,
                                     Later later) const {
    using Kind = x86::Instruction::Kind;
    ++later.instructions;
    if (last.kind == Kind::Store) {
      const std::optional<uint64_t> place = operandOf(last, later);
      if (!place) return std::nullopt;
      if (last.target == wanted) return loadFrom({*place}, later);
      later.stores.push_back({*place});
    } else if (last.target) {
      later.changedRegisters |= 1U << *last.target;
    }
    if (last.target != wanted) return valueAt(last.bytes.start, wanted, later);
    const std::optional<uint64_t> value =
        last.kind == Kind::Other ? std::nullopt : operandOf(last, later);
    return value && last.kind == Kind::Load ? loadFrom({*value}, later) : value;
  }

  std::optional<uint64_t> operandOf(const x86::Instruction& instruction, const Later& later) const {
    const Address start = instruction.bytes.start;
    const std::optional<uint64_t> base =
        instruction.base ? valueAt(start, *instruction.base, later) : instruction.bytes.end.value;
    const std::optional<uint64_t> index =
        instruction.index && base ? valueAt(start, *instruction.index, later) : uint64_t{0};
    if (!base || !index) return std::nullopt;
    return *base + (*index << instruction.scale) + instruction.displacement;
  }
  // NOLINTEND(misc-no-recursion)

  std::optional<uint64_t> loadFrom(Address place, const Later& later) const {
    return std::ranges::count(later.stores, place) == 0 ? memory_.integer(place, 8) : std::nullopt;
  }

  std::optional<uint64_t> preserved(unsigned number) const {
    constexpr std::array<unsigned, 8> kDwarfNumbers = {0, 2, 1, 3, 7, 6, 4, 5};
    const unsigned position = number < kDwarfNumbers.size() ? kDwarfNumbers.at(number) : number;
    return position < registers_.size() ? registers_[position] : std::nullopt;
  }

  KnownRegisters registers_;
  const Memory& memory_;
};

}  // namespace

std::optional<uint64_t> amd64FirstArgument(Address returnAddress, KnownRegisters registers,
                                           const Memory& memory) {
  constexpr unsigned kRdi = 7;
  const std::optional<Address> call = findCallToImport(returnAddress, memory);
  return call ? Amd64Operands(registers, memory).valueAt(*call, kRdi, {}) : std::nullopt;
}

std::optional<uint64_t> i386FirstArgument(Address returnAddress, KnownRegisters registers,
                                          const Memory& memory) {
  constexpr size_t kEsp = 4;
  const std::optional<uint64_t> stack = registers.size() > kEsp ? registers[kEsp] : std::nullopt;
  return stack && findCallToImport(returnAddress, memory) ? memory.integer({*stack}, 4)
                                                          : std::nullopt;
}

}  // namespace memwalk
