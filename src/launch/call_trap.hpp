#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "target/kernel_call.hpp"
#include "target/thread.hpp"

namespace memwalk {

// From then on, the calling process and its descendants stop for their tracer at each call that
// asks for memory or a task. Returns 0 or an errno.
int installCallTrap();

// The preloaded library's notice that a call of malloc's family returned null.
struct NullNotice {
  std::string_view call;
  uint64_t bytes;  // UINT64_MAX if the product for calloc overflows
};

// Which call a thread has stopped before. This also makes sure that a new task will be traced.
std::optional<KernelCall::Kind> readTrap(pid_t thread);

// The call's outcome, if it failed for lack of memory or tasks. `thread` is just returning from the
// call.
std::variant<std::monostate, KernelCall, NullNotice> readRefusal(const Thread& thread,
                                                                 KernelCall::Kind kind);

}  // namespace memwalk
