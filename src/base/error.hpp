#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

// There are three kinds of trouble. What prevents an answer throws an Error. Damage in the target
// adds to the answer's Caveats. A bug in memwalk fails a MEMWALK_CHECK.
namespace memwalk {

// No answer can be given. The text names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit Error(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

std::string errnoText(int error);

[[noreturn]] void failCheck(const char* condition, const char* file, int line);

}  // namespace memwalk

// Stays on in release builds.
#define MEMWALK_CHECK(condition) \
  ((condition) ? void() : ::memwalk::failCheck(#condition, __FILE__, __LINE__))
