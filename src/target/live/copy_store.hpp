#pragma once

#include <functional>
#include <string>

#include "base/mapping.hpp"

namespace memwalk {

// Storage for a copy of a process's memory. It is in memwalk's own memory if that fits the budget,
// and otherwise in a scratch file.
class CopyStore {
 public:
  // Makes room for about `expectedBytes` now, since page faults would treble the pause.
  CopyStore(uint64_t expectedBytes, std::string scratchDirectory);

  // Fixes the size, which may turn out larger than expected.
  void resize(uint64_t bytes);

  // Has `fill` write one part. Threads may write different parts at once.
  void write(uint64_t offset, uint64_t bytes, const std::function<void(std::byte*)>& fill) const;

  bool isSpilled() const { return static_cast<bool>(file_); }
  Mapping finish() &&;

 private:
  void allocate(uint64_t bytes);

  std::string scratchDirectory_;
  uint64_t bytes_ = 0;
  Mapping memory_;
  File file_;
};

}  // namespace memwalk
