#pragma once

#include <optional>
#include <string_view>

#include "target/memory.hpp"

namespace memwalk {

// A module's dynamic symbols, which stripping leaves. They are looked up in the image the way the
// loader does it, so no file and no section header is needed.
class Exports {
 public:
  // `dynamic` is the module's PT_DYNAMIC segment, and `module` all of it.
  Exports(const Memory& memory, Range dynamic, Range module, uint64_t bias);

  // False if the image lacks the tables, as a core without the module's file does.
  bool isReadable() const { return memory_.integer(names_ + namesBytes_ - 1, 1).has_value(); }

  // The address and size of what the module itself defines under `name`.
  std::optional<Range> find(std::string_view name) const;

 private:
  std::optional<Range> symbolIfNamed(uint64_t index, std::string_view name) const;
  std::optional<Range> findByGnuHash(std::string_view name) const;
  std::optional<Range> findBySystemVHash(std::string_view name) const;
  uint32_t entry(Address table, uint64_t index) const;

  const Memory& memory_;
  uint64_t bias_;
  uint64_t namesBytes_ = 0;
  Address symbols_, names_, gnuHash_, systemVHash_;
};

}  // namespace memwalk
