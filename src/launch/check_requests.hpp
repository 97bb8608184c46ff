#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>

#include "layout/annotations.h"
#include "target/target.hpp"

// Our side of the exchanges that runtime/layout/annotations.h describes.
namespace memwalk {

struct CheckAnswer : MemwalkCheckAnswer {};

using CheckRequestHandler = std::function<CheckAnswer(Target)>;

// `process` has just called execve. Tells the preloaded library where the program has the functions
// that LeakSanitizer would call.
void announceLsanHooks(pid_t process);

// Whether `process` asks for a leak check by this signal.
bool isCheckNotice(pid_t process, const siginfo_t& signal);

// `thread` has sent that notice and is stopped. `target` is a copy of its process.
void answerCheckRequest(pid_t thread, Target target, const CheckRequestHandler& handler);

}  // namespace memwalk
