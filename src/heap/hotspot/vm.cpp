#include "heap/hotspot/vm.hpp"

#include <array>

namespace memwalk::hotspot {
namespace {

Address placeInHeap(VmStructs::Names field, const VmStructs& structs, const Memory& memory) {
  return structs.place(field, memory.pointer(structs.place({"Universe::_collectedHeap"})));
}

}  // namespace

Vm::Vm(const Target& target, VmStructs structs)
    : target_(target),
      structs_(std::move(structs)),
      reserved_(findReservedHeap(structs_, *target.image)),
      memory_(addClassArchives(target, reserved_)) {
  readOptions();
  const auto shiftIn = [&](VmStructs::Names names) { return u32(structs_.place(names)) % 32; };
  if (isOn("UseCompressedOops")) {
    references_ = {.base = follow({"CompressedOops::_base", "CompressedOops::_narrow_oop._base",
                                   "Universe::_narrow_oop._base"}),
                   .shift = shiftIn({"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
                                     "Universe::_narrow_oop._shift"}),
                   .wordBytes = 4};
  }
  // The option is on its way out, and class pointers are then always compressed.
  if (isOn("UseCompressedClassPointers") || !options_.contains("UseCompressedClassPointers")) {
    klasses_ = {.base = follow({"CompressedKlassPointers::_base",
                                "CompressedKlassPointers::_narrow_klass._base",
                                "Universe::_narrow_klass._base"}),
                .shift = shiftIn({"CompressedKlassPointers::_shift",
                                  "CompressedKlassPointers::_narrow_klass._shift",
                                  "Universe::_narrow_klass._shift"}),
                .wordBytes = 4};
  }
  hasCompactHeaders_ = isOn("UseCompactObjectHeaders");
  constexpr uint32_t kLargestAlignment = 256;
  if (const auto option = options_.find("ObjectAlignmentInBytes"); option != options_.end()) {
    objectAlignment_ =
        std::bit_floor(std::clamp<uint32_t>(u32(option->second), kWordBytes, kLargestAlignment));
  }
}

void Vm::readOptions() {
  constexpr uint64_t kMostOptions = 10'000;
  const uint64_t stride = std::max(structs_.sizeOf("JVMFlag"), structs_.sizeOf("Flag"));
  const uint64_t count = follow({"JVMFlag::numFlags", "Flag::numFlags"}).value;
  Address option = follow({"JVMFlag::flags", "Flag::flags"});
  for (uint64_t i = 0; i < std::min(count, kMostOptions); ++i, option += stride) {
    options_[textAt(image(), follow({"JVMFlag::_name", "Flag::_name"}, option))] =
        follow({"JVMFlag::_addr", "Flag::_addr"}, option);
  }
}

bool Vm::isOn(std::string_view option) const {
  const auto found = options_.find(option);
  return found != options_.end() && image().integer(found->second, 1).value_or(0) != 0;
}

Address Vm::klassOfSplit(Address object) const {
  std::array<std::byte, 2 * kWordBytes> header{};
  image().read(object, std::span(header).first(headerBytes()));
  return klassIn(header.data());
}

// A handle points at a slot outside the heap, which has the object's full address.
Address Vm::followHandle(std::string_view name, Address object) const {
  const Address value = follow({name}, object);
  return reserved().contains(value) ? value : image().pointer(value);
}

std::string Vm::symbolAt(Address symbol) const {
  constexpr size_t kLongestName = 1024;
  if (!symbol) return {};
  std::string text(std::min<size_t>(u16(structs_.place({"Symbol::_length"}, symbol)), kLongestName),
                   '\0');
  if (!image().read(structs_.place({"Symbol::_body", "Symbol::_body[0]"}, symbol),
                    std::as_writable_bytes(std::span(text))))
    return {};
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte == '\x7f'; }, '?');
  return text;
}

Range findReservedHeap(const VmStructs& structs, const Memory& memory) {
  const Address region = placeInHeap({"CollectedHeap::_reserved"}, structs, memory);
  const uint64_t word = memory.wordBytes();
  return region ? Range::sized(memory.pointer(region), memory.word(region + word) * word) : Range();
}

std::optional<bool> isCollecting(const VmStructs& structs, const Memory& memory) {
  const Address flag = placeInHeap(
      {"CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"}, structs, memory);
  return flag ? std::optional(memory.integer(flag, 1).value_or(0) != 0) : std::nullopt;
}

}  // namespace memwalk::hotspot
