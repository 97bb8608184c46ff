#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debuginfo/program.hpp"
#include "heap/variables.hpp"

// What the walker and the object model both read of Go's runtime. Only 64-bit programs are read.
namespace memwalk::go {

inline constexpr uint64_t kWord = 8;

enum class Kind : uint8_t {
  Array = 17,
  Channel,
  Function,
  Interface,
  Map,
  Pointer,
  Slice,
  String,
  Struct,
  UnsafePointer,
};

// One of the type descriptors that the compiler leaves for the collector and for reflection.
class GoType {
 public:
  struct Field {
    std::string_view name;
    Address type;
    uint64_t offset;
  };

  GoType(const Image& image, Address names, Address at) : image_(&image), names_(names), at_(at) {}

  Address address() const { return at_; }
  uint64_t size() const { return word(0); }
  uint64_t pointerBytes() const { return word(8); }  // up to the end of its last pointer
  bool hasPointers() const { return pointerBytes() != 0; }
  Address pointerBits() const { return {word(32)}; }  // unless it is very large
  uint32_t hash() const { return static_cast<uint32_t>(word(16)); }
  Kind kind() const { return static_cast<Kind>(word(16) >> 56 & 31); }
  // An interface holds the value itself. The bit is in the kind, or from Go 1.26 in the flags.
  bool isDirect() const { return ((word(16) >> 56 | flags()) & 32) != 0; }
  std::string_view name() const;

  Address element() const { return {word(48)}; }  // of an array, channel, pointer or slice
  uint64_t length() const { return word(64); }    // of an array, or of an interface's methods
  Address bucket() const { return {word(64)}; }   // of a map: its bucket, or its group
  std::vector<Field> fields() const;
  std::optional<Field> field(std::string_view name) const;

 private:
  uint64_t word(uint64_t offset) const { return image_->word(at_ + offset); }
  uint64_t flags() const { return word(16) >> 32 & 0xff; }

  const Image* image_;
  Address names_;
  Address at_;
};

// The Go part of a program, as the runtime's `moduledata` describes it. Stripping removes none of
// it.
struct Binary {
  // The words of `moduledata` that no release has moved. A slice or a range takes the next too.
  enum Word : uint8_t {
    FunctionNames = 1,
    Units = 4,
    Files = 7,
    PcTables = 10,
    Functions = 13,
    FunctionIndex = 16,
    Text = 22,
    Data = 26,
    Bss = 28,
    PlainBss = 30,
  };

  const Image* image;
  const Module* module;
  Address record;
  bool isBefore120;

  static std::optional<Binary> find(const Program& program);

  Address pointer(unsigned word) const { return image->pointer(record + word * kWord); }
  Range range(unsigned word) const { return {pointer(word), pointer(word + 1)}; }
  Range types() const { return range(typesWord()); }
  bool hasVariable(Range memory) const {
    return range(Data).contains(memory) || range(Bss).contains(memory);
  }
  Address functionData() const { return pointer(typesWord() + 3); }

  // Nothing unless a plausible descriptor is there.
  std::optional<GoType> typeAt(Address address) const;
  std::optional<GoType> findStruct(std::string_view name) const;

  // Calls `visit` with the address and value of each word of a section that is not zero.
  template <class Visit>
  void forEachVariable(Word section, Visit visit) const {
    forEachPointer(*image, RangeSet({range(section)}), visit);
  }

 private:
  unsigned typesWord() const { return isBefore120 ? 35 : 37; }
};

}  // namespace memwalk::go
