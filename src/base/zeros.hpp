#pragma once

#include "base/bytes.hpp"

namespace memwalk {

// Comparing the bytes with themselves, one further on, lets memcmp's vector loop do the work.
inline bool isAllZero(Bytes bytes) {
  return bytes.empty() || (bytes.front() == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace memwalk
