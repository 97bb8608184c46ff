#pragma once

#include "target/live/image_copier.hpp"

namespace memwalk {

// Copies this process by way of a plain fork, which needs no permission. The copy has only the
// calling thread. Throws Error.
Target copyFromFork(const CopyOptions& options);

}  // namespace memwalk
