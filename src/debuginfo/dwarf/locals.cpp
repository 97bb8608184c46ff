#include "debuginfo/dwarf/locals.hpp"

#include <span>
#include <utility>

#include "target/memory.hpp"

namespace memwalk {
namespace {

using Operations = std::span<const Dwarf_Op>;

// Evaluates the few expressions by which compilers say where a variable is.
class LocalFinder {
 public:
  LocalFinder(const FrameState& frame, uint64_t code, const Arch& arch, const Memory& memory)
      : frame_(frame), code_(code), arch_(arch), memory_(memory) {}

  std::vector<Local> run(const Entry& function) && {
    if (const std::optional<Place> base = evaluate(expressionOf(function, DW_AT_frame_base)))
      frameBase_ = base->value;
    Entry owner = function;
    unsigned inlinedDepth = 0;
    for (Entry scope = function; scope;) {
      if (scope.tag() == DW_TAG_inlined_subroutine) {
        owner = scope;
        ++inlinedDepth;
      }
      std::exchange(scope, {}).forEachChild([&](const Entry& child) {
        const int tag = child.tag();
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
          add({child, owner, inlinedDepth});
        } else if (tag != DW_TAG_subprogram && dwarf_haspc(child.die(), code_) == 1) {
          scope = child;
        }
      });
    }
    return std::move(locals_);
  }

 private:
  struct Place {
    uint64_t value;
    bool isAddress;
  };

  Operations expressionOf(const Entry& entry, unsigned name) const {
    Dwarf_Attribute attribute;
    Dwarf_Op* first = nullptr;
    size_t count = 0;
    return dwarf_getlocation_addr(dwarf_attr(entry.die(), name, &attribute), code_, &first, &count,
                                  1) == 1
               ? Operations(first, count)
               : Operations();
  }

  std::optional<uint64_t> registerValue(uint64_t number) const {
    // Pushed arguments move the stack pointer, and clang does not say by how much.
    if (arch_.pushesArguments && !frameBase_ &&
        number == arch_.registers.dwarfNumberOf(arch_.registers.stackPointer))
      return std::nullopt;
    return number < frame_.registers.size() ? frame_.registers[number] : std::nullopt;
  }

  std::optional<Place> begin(const Dwarf_Op& first) const {
    const auto place = [](std::optional<uint64_t> base, uint64_t offset, bool isAddress) {
      return base ? std::optional(Place{*base + offset, isAddress}) : std::nullopt;
    };
    const unsigned code = first.atom;
    if (code >= DW_OP_reg0 && code <= DW_OP_reg31)
      return place(registerValue(code - DW_OP_reg0), 0, false);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
      return place(registerValue(code - DW_OP_breg0), first.number, true);
    if (code == DW_OP_fbreg) return place(frameBase_, first.number, true);
    if (code == DW_OP_call_frame_cfa && frame_.callersStackPointer)
      return Place{frame_.callersStackPointer.value, true};
    return std::nullopt;
  }

  std::optional<Place> evaluate(Operations operations) const {
    std::optional<Place> place = operations.empty() ? std::nullopt : begin(operations.front());
    for (size_t i = 1; place && i < operations.size(); ++i) {
      switch (operations[i].atom) {
        case DW_OP_deref: place->value = memory_.word({place->value}); break;
        case DW_OP_plus_uconst: place->value += operations[i].number; break;
        case DW_OP_stack_value: place->isAddress = false; break;
        default: return std::nullopt;
      }
    }
    return place;
  }

  void append(std::optional<Place> place, uint64_t bytes, std::vector<std::byte>& value) const {
    constexpr uint64_t kLargestInPieces = 4 * kKiB;
    const size_t start = value.size();
    value.resize(std::min(start + std::min(bytes, kLargestInPieces), kLargestInPieces));
    const std::span<std::byte> piece = std::span(value).subspan(start);
    if (!place || piece.empty()) return;
    if (place->isAddress) {
      memory_.read({place->value}, piece);
    } else {
      setField(piece, 0, std::min<unsigned>(arch_.wordBytes, static_cast<unsigned>(piece.size())),
               place->value);
    }
  }

  void add(Local local) {
    const Operations operations = expressionOf(local.entry, DW_AT_location);
    size_t first = 0;
    for (size_t i = 0; i < operations.size(); ++i) {
      if (operations[i].atom == DW_OP_bit_piece) return;
      if (operations[i].atom != DW_OP_piece) continue;
      append(evaluate(operations.subspan(first, i - first)), operations[i].number, local.value);
      first = i + 1;
    }
    if (first == 0) {
      const std::optional<Place> place = evaluate(operations);
      if (!place) return;
      if (place->isAddress) {
        local.address = {place->value};
      } else {
        append(place, arch_.wordBytes, local.value);
      }
    }
    locals_.push_back(std::move(local));
  }

  const FrameState& frame_;
  uint64_t code_;
  const Arch& arch_;
  const Memory& memory_;
  std::optional<uint64_t> frameBase_;
  std::vector<Local> locals_;
};

}  // namespace

std::vector<Local> findLocals(const Entry& function, const FrameState& frame, uint64_t bias,
                              const Arch& arch, const Memory& memory) {
  return LocalFinder(frame, frame.code.value - bias, arch, memory).run(function);
}

}  // namespace memwalk
