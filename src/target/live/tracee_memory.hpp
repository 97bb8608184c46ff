#pragma once

#include "base/file.hpp"
#include "target/thread.hpp"

namespace memwalk {

// A few bytes of a live thread's memory. It is opened when first used. Unlike ProcessMemory it
// brings in a page that is not resident, so it is for memory that the thread is using.
class TraceeMemory final : public Memory {
 public:
  TraceeMemory(pid_t thread, unsigned wordBytes) : Memory(wordBytes), thread_(thread) {}
  explicit TraceeMemory(const Thread& thread)
      : TraceeMemory(thread.id(), thread.arch().wordBytes) {}

  bool read(Address from, std::span<std::byte> into) const override;
  // This fails wherever the thread itself could not write, such as on a stack's guard page.
  bool writeData(Address at, Bytes bytes) const;
  bool writeCode(Address at, Bytes bytes) const { return file().writeAt(at.value, bytes); }

 private:
  const File& file() const;

  pid_t thread_;
  mutable File file_;
};

}  // namespace memwalk
