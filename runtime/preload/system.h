// What this library needs of the kernel and of libc. It includes none of their headers, so that it
// builds for both word sizes and loads on any glibc.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout/system_calls.h"

#define EXPORTED __attribute__((visibility("default")))
#define COLD __attribute__((cold, noinline))
#define INLINE inline __attribute__((always_inline))
// Other TLS models may call malloc.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_RELAXED)

#if defined(__x86_64__)
#define BY_WORD_SIZE(wide, narrow) wide
#else
#define BY_WORD_SIZE(wide, narrow) narrow
#endif

#define AS_ENUMERATOR(name, wide, narrow) name = BY_WORD_SIZE(wide, narrow),
enum SystemCall { MEMWALK_SYSTEM_CALLS(AS_ENUMERATOR) };

enum { kWord = sizeof(void*), kPage = 4096, kCacheLine = 64, kKiB = 1 << 10, kMiB = 1 << 20 };
enum { kNoSuchProcess = 3, kInterrupted = 4, kOutOfMemory = 12, kBadAddress = 14 };
enum { kTryAgain = 11, kInvalid = 22, kFileTooBig = 27, kNoSpace = 28, kNotSupported = 95 };
enum { kTimedOut = 110, kStaleFile = 116, kLastError = 4095 };
// Our own error code: the program's seccomp filter forbids the call.
enum { kForbidden = kLastError };
enum { kReadable = 1, kWritable = 2, kExecutable = 4 };
enum { kMapShared = 1, kMapPrivate = 2, kMapFixed = 0x10, kMapAnonymous = 0x20 };
enum { kReadWrite = 2, kTruncate = 01000, kNonBlocking = 04000, kCloseOnExec = 02000000 };
enum { kFromCurrentFolder = -100, kFromEnd = 2 };
enum { kDontNeed = 4, kNoHugePages = 15, kWipeOnFork = 18 };
enum { kFileSizeLimit = 1, kStackLimit = 3 };

extern char** environ;
int* __errno_location(void);  // NOLINT

// Only for seccomp_filters.c, which checks each call against the program's filters first.
static inline long enterKernel(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
#else
  // Passing a sixth argument hides this frame from `why`, which unwinds from a notice.
  if (number == kMadvise) {
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
                     : "memory");
    return number;
  }
  const long rest[] = {number, f};  // no register is left for the sixth
  number = (long)rest;
  __asm__ volatile("push %%ebp; mov 4(%%eax), %%ebp; mov (%%eax), %%eax; int $0x80; pop %%ebp"
                   : "+a"(number)
                   : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
                   : "memory");
#endif
  return number;
}

// These leave errno alone, are not cancellation points, and return minus the error code. A call
// that the program's seccomp filter forbids is not made, and fails with kForbidden.
long systemCall6(long number, long a, long b, long c, long d, long e, long f);
#define SYSTEM_CALL(number, a, b, c) systemCall6(number, (long)(a), (long)(b), (long)(c), 0, 0, 0)

static inline bool isError(long result) {
  return (unsigned long)result >= -(unsigned long)kLastError;
}
static inline long ownPid(void) { return SYSTEM_CALL(kGetpid, 0, 0, 0); }
static inline long openFile(const char* path, int flags) {
  enum { kNotAsTerminal = 0400, kLargeFile = BY_WORD_SIZE(0, 0100000) };
  return SYSTEM_CALL(kOpenat, kFromCurrentFolder, path,
                     flags | kCloseOnExec | kNonBlocking | kNotAsTerminal | kLargeFile);
}
static inline void closeFile(long file) { SYSTEM_CALL(kClose, file, 0, 0); }

static inline long mapMemory(size_t bytes, int protection, int flags, long file, uint64_t offset) {
  return systemCall6(kMmap, 0, bytes, protection, flags, file,
                     BY_WORD_SIZE(offset, offset / kPage));
}

static inline uint64_t softLimit(int resource, uint64_t ifUnknown) {
  uint64_t limits[2] = {ifUnknown};
  systemCall6(kPrlimit, 0, resource, 0, (long)limits, 0, 0);
  return limits[0];
}

typedef struct {
  long seconds, nanoseconds;
} Time;

// Sleeps for that long if the word has that value.
static inline long waitOnWord(const void* word, int value, Time time) {
  enum { kPrivateWait = 128 };
  return systemCall6(kFutex, (long)word, kPrivateWait, value, (long)&time, 0, 0);
}

// The kernel's struct stat, or stat64.
typedef struct {
  uint64_t device;
  uint32_t unused[BY_WORD_SIZE(0, 1)];
  uintptr_t inode;
  uint32_t links[BY_WORD_SIZE(2, 0)];
  uint32_t mode;
  uint32_t owners[BY_WORD_SIZE(5, 6)];
  uint64_t bytes;
  uint32_t rest[24];
} FileStatus;

static inline FileStatus statusOf(long file) {
  FileStatus status = {0};
  SYSTEM_CALL(kFstat, file, &status, 0);
  return status;
}

static inline void* pointerTo(uintptr_t address) {
  return (void*)address;  // NOLINT(performance-no-int-to-ptr)
}
static inline uintptr_t wordAt(uintptr_t address) { return *(const uintptr_t*)pointerTo(address); }

// Tests whether the page is readable, by a system call that reads it and then fails. Returns 0 if
// it is, or else minus kBadAddress or kForbidden.
static inline long tryPage(uintptr_t page) {
  enum { kNoSuchAction = -1, kMaskBytes = 8, kUnlikelyValue = 0x4d57f00d };
  if (page == 0) return -kBadAddress;
  long result = systemCall6(kSigprocmask, kNoSuchAction, page, 0, kMaskBytes, 0, 0);
  if (result == -kInvalid) return 0;
  if (result != -kBadAddress) result = waitOnWord(pointerTo(page), kUnlikelyValue, (Time){0});
  if (result == -kTryAgain || result == -kTimedOut) return 0;
  return result == -kBadAddress ? result : -kForbidden;
}

static inline uintptr_t roundUp(uintptr_t value, uintptr_t unit) {
  return (value + unit - 1) & -unit;
}
static inline size_t least(size_t a, size_t b) { return a < b ? a : b; }

typedef struct {
  uintptr_t start;
  uintptr_t bytes;
} Range;
static inline bool holds(Range range, uintptr_t address) {
  return address - range.start < range.bytes;
}

static inline bool startsWith(const char* text, const char* prefix) {
  while (*prefix != '\0' && *text++ == *prefix) ++prefix;
  return *prefix == '\0';
}

// Reads a number, and moves past it and the separator after it. Returns -1 if there are no digits.
static inline long takeNumber(const char** text) {
  long number = -1;
  for (; **text >= '0' && **text <= '9'; ++*text)
    number = (number < 0 ? 0 : number * 10) + **text - '0';
  if (**text != '\0') ++*text;
  return number;
}

// Appends as much as fits in `room` bytes.
static inline void appendText(char* text, size_t room, const char* more) {
  size_t length = __builtin_strlen(text);
  while (*more != '\0' && length + 1 < room) text[length++] = *more++;
  text[length] = '\0';
}
