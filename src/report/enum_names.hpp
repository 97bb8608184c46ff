#pragma once

#include <array>
#include <string>
#include <string_view>

namespace memwalk {

// An enum in a report has one table of names, in the order of its values, for JSON and for text:
//
//   enum class Verdict { Lost, Steady };
//   constexpr auto namesOf(Verdict /*any*/) { return enumNames("lost", "steady"); }
constexpr auto enumNames(auto... names) { return std::array{std::string_view(names)...}; }

template <class Enum>
std::string enumName(Enum value) {
  return std::string(namesOf(value).at(static_cast<size_t>(value)));
}

}  // namespace memwalk
