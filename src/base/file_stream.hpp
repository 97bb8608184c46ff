#pragma once

#include <functional>
#include <iosfwd>

#include "base/file.hpp"

namespace memwalk {

using StreamFiller = std::function<void(std::ostream&)>;

// Has `fill` write to `file`, at its current position. Returns false and sets errno if that failed.
[[nodiscard]] bool writeAsStream(const File& file, const StreamFiller& fill);

}  // namespace memwalk
