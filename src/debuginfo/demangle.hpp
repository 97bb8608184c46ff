#pragma once

#include <string>

// What is not mangled is returned as it is.
namespace memwalk {

// A symbol of C++ or Rust, less any @VERSION.
std::string demangled(std::string symbol);
// As a type_info has it, with no _Z.
std::string demangledType(const std::string& name);
// A demangled name, nearer to how its programmer wrote it.
std::string tidied(std::string name);

}  // namespace memwalk
