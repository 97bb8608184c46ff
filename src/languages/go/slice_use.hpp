#pragma once

#include <unordered_map>

#include "heap/block_index.hpp"
#include "heap/object_model.hpp"
#include "languages/go/shapes.hpp"

namespace memwalk::go {

// How much of each larger array the slices and strings that point into it can see.
class SliceUse {
 public:
  // `variable` names the place if no struct declares `slot`.
  void add(const Block& array, uint64_t bytes, const Slot& slot, std::string_view variable);
  // Something else points into it, and may use any of it.
  void addUnknown(const Block& array) {
    if (array.bytes >= kSmallestArray) arrays_[array.number].usedBytes += array.bytes;
  }

  // By the field whose slices keep arrays that are mostly out of sight.
  std::vector<ModelFinding> findings() const;

 private:
  static constexpr uint64_t kSmallestArray = kKiB;

  struct Array {
    uint64_t bytes = 0;
    uint64_t usedBytes = 0;
    const Slot* slot = nullptr;
    std::string_view variable;
  };
  std::unordered_map<BlockNumber, Array> arrays_;
};

}  // namespace memwalk::go
