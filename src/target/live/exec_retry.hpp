#pragma once

#include <sys/types.h>

#include <functional>

namespace memwalk {

// A process that calls exec while we look at it fails us in many misleading ways: it seems to have
// exited, to refuse us, or to have the wrong code. If `look` throws Error and the process has just
// called exec, this tries a few more times, and then throws an Error that says so. If it has
// exited, that is the reason given.
void retryAcrossExec(pid_t pid, const std::function<void()>& look);

}  // namespace memwalk
