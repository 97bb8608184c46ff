#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>

#include "debuginfo/program.hpp"

namespace memwalk::hotspot {

// The tables in which HotSpot describes its own C++ types to debuggers. Releases rename fields, and
// distributions backport the changes, so a look-up takes every name that a field has had.
class VmStructs {
 public:
  using Names = std::initializer_list<std::string_view>;  // each as "Type::_field"

  // Nothing unless the program has HotSpot.
  static std::optional<VmStructs> find(const Program& program);

  std::optional<uint64_t> offset(Names names) const;
  // Where the field of `object` is, or the static field. Null if there is no such field.
  Address place(Names names, Address object = {}) const;
  bool isPointer(std::string_view name) const;
  // The variable that points at a class of the JVM's own list, such as "Object".
  Address placeOfKnownClass(std::string_view name) const;
  // 0 for a type that is not described.
  uint64_t sizeOf(std::string_view type) const;

 private:
  struct Entry {
    bool isStatic;
    bool isPointer;
    uint64_t offsetOrAddress;
  };

  const Entry* entry(Names names) const;

  std::map<std::string, Entry, std::less<>> fields_;
  std::map<std::string, uint64_t, std::less<>> sizes_;
};

// The C string at `address`, cut short if it is longer than any of HotSpot's names.
std::string textAt(const Memory& memory, Address address);

}  // namespace memwalk::hotspot
