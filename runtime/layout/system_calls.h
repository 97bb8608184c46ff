// Every system call that the preloaded library makes, with its numbers on x86-64 and on i386.
#pragma once

// clang-format off
#define MEMWALK_SYSTEM_CALLS(X) \
  X(kRead, 0, 3) X(kWrite, 1, 4) X(kClose, 3, 6) X(kFstat, 5, 197) X(kSeek, 8, 19) \
  X(kMmap, 9, 192) X(kMprotect, 10, 125) X(kMunmap, 11, 91) X(kSigaction, 13, 174) \
  X(kSigprocmask, 14, 175) X(kSigreturn, 15, 173) X(kAccess, 21, 33) X(kMincore, 27, 218) \
  X(kMadvise, 28, 219) X(kGetpid, 39, 20) X(kKill, 62, 37) X(kGetcwd, 79, 183) \
  X(kReadlink, 89, 85) X(kGettid, 186, 224) X(kFgetxattr, 193, 231) X(kFutex, 202, 240) \
  X(kClockGettime, 228, 265) X(kTgkill, 234, 270) X(kOpenat, 257, 295) X(kFallocate, 285, 324) \
  X(kQueueToThread, 297, 335) X(kPrlimit, 302, 340) X(kMemfdCreate, 319, 356)
// clang-format on
