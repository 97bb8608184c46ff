#pragma once

#include <memwalk/allocator.h>

#include <vector>

#include "debuginfo/program.hpp"

namespace memwalk::plugin {

// The target as a plug-in sees it.
class Reader : public memwalk_reader {
 public:
  explicit Reader(const Memory& memory);  // has no mappings and no symbols
  explicit Reader(const Program& program);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

 private:
  static const Reader& of(const memwalk_reader* reader) {
    return *static_cast<const Reader*>(reader);
  }
  static int readBytes(const memwalk_reader* reader, uint64_t address, void* into,
                       size_t size) noexcept;
  static uint64_t readWord(const memwalk_reader* reader, uint64_t address) noexcept;
  static uint64_t findSymbol(const memwalk_reader* reader, const char* name) noexcept;

  const Memory& memory_;
  const Image* image_ = nullptr;  // the same, where it is one: its words come faster
  std::span<const Module> modules_;
  std::vector<memwalk_mapping> mappings_;
};

}  // namespace memwalk::plugin
