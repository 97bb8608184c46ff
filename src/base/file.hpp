#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"

namespace memwalk {

// Owns a file descriptor. A function that fails sets errno.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  // Read-only.
  static File open(const std::string& path);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const;

  // Returns how much was read: less than asked only at the end of the file, or on an error.
  size_t readAt(uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] bool writeAt(uint64_t offset, Bytes bytes) const;

 private:
  int descriptor_ = -1;
};

std::optional<std::string> readFile(const std::string& path);
std::optional<std::string> readLink(const std::string& path);

// The entries of a directory whose names are numbers, as in /proc, ascending.
std::vector<int> numberedEntries(const std::string& directory);

}  // namespace memwalk
