// Wraps libc's exec functions.
#pragma once

#include "preload/exec_follow.h"

// Handles kExecve or kExecveat when it is made through libc's syscall().
int execByNumber(long number, const long* arguments);
