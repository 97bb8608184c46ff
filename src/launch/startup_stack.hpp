#pragma once

#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "target/thread.hpp"

namespace memwalk {

// A new program's stack: argc, then argv, the environment and the auxiliary vector, each with a
// zero at its end. Make at most one change through each object. The functions that change it return
// whether they succeeded.
class StartupStack {
 public:
  // `thread` is stopped, and has just called execve.
  explicit StartupStack(Thread thread);

  // The last variable that begins with `prefix`, as the loader would choose it. Empty if there is
  // none.
  std::string_view variable(std::string_view prefix) const;

  // Puts `text` in the place of that variable, or else first.
  bool setVariable(std::string_view prefix, std::string_view text);
  bool addAuxiliaryEntry(uint64_t type, uint64_t value);

 private:
  uint64_t readWord();
  std::string_view textAt(uint64_t address) const;
  std::optional<size_t> findVariable(std::string_view prefix) const;
  Address startWithRoomFor(uint64_t extraBytes) const;
  bool writeAt(Address start, std::string_view text);

  Thread thread_;
  unsigned word_;
  File memory_;
  std::vector<std::byte> contents_;
  std::vector<uint64_t> words_;
  size_t environment_;
  size_t environmentEnd_;
};

}  // namespace memwalk
