#pragma once

#include <optional>
#include <string>

#include "base/address.hpp"

namespace memwalk {

// A place in the target's code. A field is unset if the module's symbols and debug information do
// not give it.
struct Frame {
  Address address;
  std::optional<std::string> function;
  std::optional<std::string> file;
  std::optional<uint64_t> line;
  std::optional<std::string> module;
  std::optional<uint64_t> offset;     // the address as the module's file has it
  std::optional<std::string> symbol;  // the function's mangled name
  std::optional<std::string> modulePath;
  std::optional<bool> inlined;  // set if the compiler merged it into the next frame
  std::optional<bool> cut;      // set on the last frame of a stack that could not be followed

  bool operator==(const Frame&) const = default;

  static void jsonFields(auto& self, auto& field) {
    field("function", self.function);
    field("file", self.file);
    field("line", self.line);
    field("module", self.module);
    field("offset", self.offset);
    field.ifSet("symbol", self.symbol);
    field.ifSet("module_path", self.modulePath);
    field.ifSet("inlined", self.inlined);
    field.ifSet("cut", self.cut);
    field("address", self.address);
  }
};

}  // namespace memwalk
