#pragma once

#include "heap/block_index.hpp"
#include "heap/hotspot/class_archives.hpp"
#include "heap/hotspot/vm_structs.hpp"

namespace memwalk::hotspot {

inline constexpr uint64_t kWordBytes = 8;

// A JVM at one instant: its memory, its options, and how it lays out references and headers.
class Vm {
 public:
  // `target` must outlive it.
  Vm(const Target& target, VmStructs structs);

  const Target& target() const { return target_; }
  const VmStructs& structs() const { return structs_; }
  // The target's image, and the pages of its class data archive that it never wrote.
  const Image& image() const { return memory_.image; }
  const std::set<std::string>& missingArchives() const { return memory_.missingFiles; }

  // These give 0 for what cannot be read.
  uint32_t u32(Address at) const {
    const Bytes bytes = image().view(Range::sized(at, 4));
    return bytes.size() == 4 ? load<uint32_t>(bytes.data()) : 0;
  }
  uint16_t u16(Address at) const {
    return static_cast<uint16_t>(image().integer(at, 2).value_or(0));
  }
  // The value of a field that is a pointer.
  Address follow(VmStructs::Names names, Address object = {}) const {
    return image().pointer(structs_.place(names, object));
  }
  // The object in a field that newer releases have turned into an OopHandle.
  Address followHandle(std::string_view name, Address object) const;
  // The text of a Symbol, fit to be printed.
  std::string symbolAt(Address symbol) const;

  // Of a boolean option, such as UseG1GC.
  bool isOn(std::string_view option) const;

  Address heap() const { return follow({"Universe::_collectedHeap"}); }
  Range reserved() const { return reserved_; }
  uint64_t objectAlignment() const { return objectAlignment_; }

  const PointerEncoding& references() const { return references_; }
  Address referenceAt(Address slot) const {
    const uint64_t word = references_.wordBytes == 4 ? u32(slot) : image().word(slot);
    return word == 0 ? Address() : references_.decode(word);
  }

  // The Klass that a header names. Only its first headerBytes() are read.
  Address klassIn(const std::byte* header) const {
    constexpr unsigned kShiftInMarkWord = 42;
    return klasses_.decode(hasCompactHeaders_ ? load<uint64_t>(header) >> kShiftInMarkWord
                                              : loadWord(header + kWordBytes, klasses_.wordBytes));
  }
  Address klassOf(Address object) const {
    const Bytes header = image().view(Range::sized(object, headerBytes()));
    return header.size() == headerBytes() ? klassIn(header.data()) : klassOfSplit(object);
  }
  // An array's length comes next.
  uint64_t headerBytes() const {
    return kWordBytes + (hasCompactHeaders_ ? 0 : klasses_.wordBytes);
  }

 private:
  void readOptions();
  Address klassOfSplit(Address object) const;

  const Target& target_;
  VmStructs structs_;
  Range reserved_;
  ImageWithArchives memory_;
  std::map<std::string, Address, std::less<>> options_;  // where their values are
  PointerEncoding references_;
  PointerEncoding klasses_;
  bool hasCompactHeaders_ = false;
  uint64_t objectAlignment_ = kWordBytes;
};

// The addresses that the Java heap may grow to. Empty if they are not known.
Range findReservedHeap(const VmStructs& structs, const Memory& memory);

// Whether the JVM is in a pause for a collection, when objects move; nothing if it does not say.
// `memory` may be a running process's.
std::optional<bool> isCollecting(const VmStructs& structs, const Memory& memory);

}  // namespace memwalk::hotspot
