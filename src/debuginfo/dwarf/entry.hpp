#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/address.hpp"

namespace memwalk {

// One entry of DWARF's tree. A null one has no tag, attributes or children, so that a missing or
// damaged reference needs no test of its own.
class Entry {
 public:
  Entry() = default;
  explicit Entry(Dwarf_Die die) : die_(die) {}
  Entry(Dwarf_CU* unit, const void* place) {
    die_.cu = unit;
    die_.addr = const_cast<void*>(place);
  }

  explicit operator bool() const { return die_.addr != nullptr; }
  // Where it lies in our memory. That tells it from all others, and orders those of one unit.
  const std::byte* place() const { return static_cast<const std::byte*>(die_.addr); }
  Dwarf_CU* unit() const { return die_.cu; }
  Dwarf_Die* die() const { return *this ? &die_ : nullptr; }

  int tag() const { return *this ? dwarf_tag(&die_) : 0; }
  bool has(unsigned attribute) const { return *this && dwarf_hasattr(&die_, attribute) != 0; }
  std::string_view text(unsigned attribute) const;
  std::optional<uint64_t> number(unsigned attribute) const;
  Entry reference(unsigned attribute) const;
  // These three also look at the declaration that it completes.
  std::string_view name() const;
  std::string_view linkageName() const;
  Entry type() const;
  // The entry that declares it, inside the scope that it belongs to. That may be itself.
  Entry declaration() const;

  Entry firstChild() const;
  Entry nextSibling() const;
  template <class Visit>
  void forEachChild(Visit visit) const {
    for (Entry child = firstChild(); child; child = child.nextSibling()) visit(child);
  }

  // Calls `visit` with each range of its code.
  template <class Visit>
  void forEachRange(Visit visit) const {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die(), next, &base, &start, &end)) > 0;) {
      // What the linker discarded is left at address 0.
      if (start != 0 && start < end) visit(Range{{start}, {end}});
    }
  }

 private:
  mutable Dwarf_Die die_{};  // libdw keeps a cache in it
};

}  // namespace memwalk
