#pragma once

#include "target/live/image_copier.hpp"
#include "target/target.hpp"

namespace memwalk {

// Copies a process that we supervise and whose thread `held` stands still. The other threads are
// interrupted, and the supervisor resumes them when it sees their stops. `held` is the first thread
// of the result.
Target copyTracedProcess(const Thread& held, const CopyOptions& options);

}  // namespace memwalk
