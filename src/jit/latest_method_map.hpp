#pragma once

#include <absl/container/btree_map.h>

#include "jit/timeline.hpp"

namespace memwalk::jit {

// A method of no bytes still has its first address.
inline Range covered(Range range) {
  return Range::sized(range.start, std::max<uint64_t>(range.size(), 1));
}

// For each address, the method that was put there last.
class LatestMethodMap {
 public:
  MethodNumber at(Address address) const {
    const auto piece = pieces_.upper_bound(address.value);
    return piece != pieces_.end() && piece->second.start <= address ? piece->second.method
                                                                    : kNoMethod;
  }

  // Puts `method` in `range`, and calls `visit` with the method of each piece that this replaces.
  template <class Visit>
  void put(Range range, MethodNumber method, Visit visit) {
    auto piece = pieces_.upper_bound(range.start.value);
    while (piece != pieces_.end() && piece->second.start < range.end) {
      const Piece old = piece->second;
      visit(old.method);
      if (piece->first > range.end.value) {
        piece->second.start = range.end;
      } else if (piece->first == range.end.value && old.start == range.start) {
        piece->second.method = method;
        return;
      } else {
        piece = pieces_.erase(piece);
      }
      if (old.start < range.start)
        piece = std::next(pieces_.emplace_hint(piece, range.start.value, old));
    }
    if (!range.empty()) pieces_.emplace_hint(piece, range.end.value, Piece{range.start, method});
  }
  void put(Range range, MethodNumber method) {
    put(range, method, [](MethodNumber /*covered*/) {});
  }

  // Removes what is left of `method` in `range`.
  void erase(Range range, MethodNumber method) {
    auto piece = pieces_.upper_bound(range.start.value);
    while (piece != pieces_.end() && piece->second.start < range.end)
      piece = piece->second.method == method ? pieces_.erase(piece) : std::next(piece);
  }

 private:
  struct Piece {
    Address start;
    MethodNumber method;
  };

  absl::btree_map<uint64_t, Piece> pieces_;  // by their ends
};

}  // namespace memwalk::jit
