#pragma once

#include <optional>

#include "debuginfo/program.hpp"

namespace memwalk::musl {

struct State {
  Range context;
  uint64_t secret;  // with which every meta area begins

  bool isInMetaArea(Address address, const Memory& memory) const;
};

// Where musl would be: it is its own loader, or else part of a static program. May be null.
const Module* findLibc(const Program& program);

std::optional<State> findState(const Program& program, const Module& libc);

// mallocng is linked in, and has never been called. Needs the image.
bool isUnused(const Target& target, const Module& libc);

}  // namespace memwalk::musl
