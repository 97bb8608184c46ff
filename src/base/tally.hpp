#pragma once

#include <cstdint>

namespace memwalk {

struct Tally {
  uint64_t blocks = 0;
  uint64_t bytes = 0;

  bool operator==(const Tally&) const = default;

  void add(uint64_t blockBytes) { *this += {1, blockBytes}; }

  Tally& operator+=(Tally other) {
    blocks += other.blocks;
    bytes += other.bytes;
    return *this;
  }
  Tally operator+(Tally other) const { return other += *this; }
  Tally operator-(Tally other) const { return {blocks - other.blocks, bytes - other.bytes}; }

  static void jsonFields(auto& self, auto& field) {
    field("blocks", self.blocks);
    field("bytes", self.bytes);
  }
};

}  // namespace memwalk
