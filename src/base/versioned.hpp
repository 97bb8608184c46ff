#pragma once

#include <algorithm>
#include <cstring>

namespace memwalk {

// Copies an SDK struct, which may be of an older or newer version, into this version's layout. Such
// structs grow only at the end, and fields that the caller's version lacks become zero.
template <class Struct>
Struct upgraded(const Struct* given) {
  Struct ours{};
  if (given != nullptr) std::memcpy(&ours, given, std::min(given->struct_size, sizeof ours));
  return ours;
}

}  // namespace memwalk
