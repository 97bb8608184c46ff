#pragma once

#include <string>

#include "debuginfo/dwarf/data_type.hpp"

namespace memwalk {

// What follows the last "::" that is outside all brackets.
std::string_view withoutScopes(std::string_view name);

// As its programmer would write it: with no default template arguments or inline namespaces, and in
// Rust with no modules. The arguments of a name that is still long give way to "...".
std::string shortName(std::string_view name, SourceLanguage language);

// "struct request", "char *", "std::vector<Event>".
std::string displayName(const DataType& type);

}  // namespace memwalk
