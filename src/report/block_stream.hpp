#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/address.hpp"

namespace memwalk {

struct BlockRow {
  Address address;
  uint64_t bytes;
  std::string_view zone;
  std::optional<std::string_view> list;  // set if the block is free
};

// There may be a hundred million blocks, so they are handed over one at a time and never kept.
// The visitor returns whether it wants more.
using BlockStream = std::function<void(const std::function<bool(const BlockRow&)>&)>;

}  // namespace memwalk
