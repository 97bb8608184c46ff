#include "debuginfo/demangle.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/address.hpp"
#include "base/text.hpp"

#define HAVE_DECL_BASENAME 1  // or libiberty declares one that conflicts with glibc's
#include <libiberty/demangle.h>

namespace memwalk {
namespace {

// A name may refer to its own earlier parts, as S_, S1A_ or T0_. Each such reference can multiply
// the length of the plain name, and the demangler has no limit.
bool mayGrowTooLong(std::string_view name) {
  constexpr int kMostReferences = 32;
  int references = 0;
  bool mayBeInOne = false;
  for (const char each : name) {
    if (mayBeInOne && each == '_') ++references;
    const bool isDigit = (each >= '0' && each <= '9') || (each >= 'A' && each <= 'Z');
    mayBeInOne = each == 'S' || each == 'T' || (mayBeInOne && isDigit);
  }
  return references > kMostReferences;
}

// Both of Rust's schemes, less the hashes. A name may refer to its own parts here too, so the
// callback is what limits its length.
std::optional<std::string> demangledRust(const std::string& symbol) {
  constexpr size_t kLongest = 16 * kKiB;
  struct TooLong {};
  const auto append = [](const char* piece, size_t bytes, void* text) {
    if (static_cast<std::string*>(text)->append(piece, bytes).size() > kLongest) throw TooLong();
  };
  try {
    std::string plain;
    if (rust_demangle_callback(symbol.c_str(), 0, append, &plain) != 0) return plain;
  } catch (const TooLong&) {
    return symbol;
  }
  return std::nullopt;
}

}  // namespace

std::string demangled(std::string symbol) {
  symbol.resize(std::min(symbol.size(), symbol.find('@')));
  if (std::optional<std::string> plain = demangledRust(symbol)) return std::move(*plain);
  return symbol.starts_with("_Z") ? demangledType(symbol) : symbol;
}

std::string demangledType(const std::string& name) {
  if (mayGrowTooLong(name)) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

std::string tidied(std::string name) {
  name = replacedAll(
      name,
      {{"(anonymous namespace)::", ""},
       {"[abi:cxx11]", ""},
       {"std::__cxx11::", "std::"},
       {"std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"}});
  for (const std::string_view shared :
       {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
    if (!name.starts_with(shared)) continue;
    int depth = 0;
    const auto end = std::find_if(name.begin() + shared.size(), name.end(), [&](char character) {
      depth += character == '<' || character == '('   ? 1
               : character == '>' || character == ')' ? -1
                                                      : 0;
      return depth == 0 && character == ',';
    });
    return fmt::format("make_shared<{}>", std::string(name.begin() + shared.size(), end));
  }
  return name;
}

}  // namespace memwalk
