#pragma once

#include "heap/go/binary.hpp"

namespace memwalk::go {

struct Call {
  std::string_view function;
  std::string_view file;  // without its folder
  uint64_t line = 0;
};

// The table from which the runtime prints its tracebacks.
class Functions {
 public:
  explicit Functions(const Binary& binary);

  // Empty unless a function starts exactly there.
  std::string_view nameOfEntry(Address code) const;
  // The functions that were inlined at `code`, innermost first, and then the one that they are in.
  std::vector<Call> callsAt(Address code) const;

 private:
  uint32_t u32(Address at) const { return static_cast<uint32_t>(image_.word(at)); }
  Address recordAt(Address code) const;
  std::string_view textAt(Binary::Word table, uint32_t offset) const;
  int64_t valueAt(uint32_t table, uint64_t offset) const;

  const Binary& binary_;
  const Image& image_;
  Range text_;
};

}  // namespace memwalk::go
