#pragma once

namespace memwalk {

// Whether the recorder would survive the seccomp filters that a command inherits from us. They
// cannot be read without privilege, so a child process tries the recorder's system calls.
bool inheritedFiltersAllowRecorder(bool wipes);

}  // namespace memwalk
