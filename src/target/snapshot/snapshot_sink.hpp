#pragma once

#include <memory>

#include "base/new_file.hpp"

namespace memwalk {

// Where a snapshot's bytes go. Offsets ascend, and what is skipped is zeros. All throw Error.
class SnapshotSink {
 public:
  // Compressed if the file's name ends in .zst or .gz, and else sparse.
  static std::unique_ptr<SnapshotSink> open(const NewFile& file);
  static bool isCompressed(std::string_view path);

  virtual ~SnapshotSink() = default;
  virtual void write(uint64_t offset, Bytes bytes) = 0;
  virtual void finish(uint64_t size) = 0;
};

}  // namespace memwalk
