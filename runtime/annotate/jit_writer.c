#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "jit_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
  // A program may close our descriptor and open a file of its own with the same number. We
  // recognise ours by the I/O signal set on it (F_SETSIG), which has no effect on a regular file.
  kMarkerSignal = 61,
  kLowestDescriptor = 10,  // shells use the lower ones for redirections
  kLongestText = 1 << 24,
  kRandomBytes = 16,
};

static char logPath[PATH_MAX];
static const char* runtimeName;
static int logDescriptor = -1;  // stays -1 once a write has failed
static pid_t announcedPid;
static struct rlimit fileSizeLimit;

// This uses raw system calls, because libc's wrappers are cancellation points.
static int openLog(void) {
  const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_LARGEFILE;
  const int opened = (int)syscall(SYS_open, logPath, flags, 0600);
  if (opened < 0) return -1;
  // A pipe is refused: long records could be interleaved, and a write could raise SIGPIPE.
  const bool isFile =
      lseek64(opened, 0, SEEK_SET) >= 0 && fcntl(opened, F_SETSIG, kMarkerSignal) == 0;
  // An empty file leaves this unchanged. Any other file must begin with it.
  uint32_t magic = MEMWALK_JIT_MAGIC;
  const bool isLog =
      isFile && syscall(SYS_read, opened, &magic, sizeof magic) >= 0 && magic == MEMWALK_JIT_MAGIC;
  const int moved = isLog ? fcntl(opened, F_DUPFD_CLOEXEC, kLowestDescriptor) : -1;
  syscall(SYS_close, opened);
  return moved;
}

static int currentLog(void) {
  int log = __atomic_load_n(&logDescriptor, __ATOMIC_RELAXED);
  if (log < 0 || fcntl(log, F_GETSIG) == kMarkerSignal) return log;
  log = openLog();
  __atomic_store_n(&logDescriptor, log, __ATOMIC_RELAXED);
  return log;
}

// A write that begins at the file size limit would kill the program with SIGXFSZ. Other writers may
// append between this check and our write, so we stop at half the limit.
static bool hasRoom(int log) {
  return fileSizeLimit.rlim_cur == RLIM_INFINITY ||
         (uint64_t)lseek64(log, 0, SEEK_END) < fileSizeLimit.rlim_cur / 2;
}

// Appends a zero byte, which tells a reader that records are missing. On a full disk the file can
// still be made longer, because a hole takes no space.
static void markAsCutOff(int log) {
  const off64_t size = lseek64(log, 0, SEEK_END);
  const bool isNearLimit = fileSizeLimit.rlim_cur != RLIM_INFINITY &&
                           (uint64_t)size >= fileSizeLimit.rlim_cur - fileSizeLimit.rlim_cur / 4;
  if (size < 0 || isNearLimit || syscall(SYS_write, log, "", 1) == 1) return;
  const int ignored = ftruncate64(log, size + 1);
  (void)ignored;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint32_t lengthOf(const char* text) {
  return text == NULL ? 0 : (uint32_t)strnlen(text, kLongestText);
}

static void append(struct MemwalkJitRecord record, const char* text, const char* domain) {
  record.magic = MEMWALK_JIT_MAGIC;
  record.version = MEMWALK_JIT_LOG_VERSION;
  record.pid = (uint32_t)__atomic_load_n(&announcedPid, __ATOMIC_RELAXED);
  record.text_bytes = lengthOf(text);
  record.domain_bytes = lengthOf(domain);
  record.time = now();
  record.checksum = memwalkJitChecksum(&record, text, domain);
  const struct iovec parts[] = {{&record, sizeof record},
                                {(void*)text, record.text_bytes},
                                {(void*)domain, record.domain_bytes}};
  const int programError = errno;
  const int log = currentLog();
  const long written = log >= 0 && hasRoom(log) ? syscall(SYS_writev, log, parts, 3) : 0;
  const bool isWhole = written == (long)(sizeof record + record.text_bytes + record.domain_bytes);
  // A partly written record already shows that the log was cut off.
  if (!isWhole && __atomic_exchange_n(&logDescriptor, -1, __ATOMIC_RELAXED) >= 0 && written <= 0)
    markAsCutOff(log);
  errno = programError;
}

// The stack canary comes from the same random bytes, so only a short hash of them is logged.
static uint32_t numberOfThisExec(void) {
  const void* const random = (const void*)getauxval(AT_RANDOM);
  return random == NULL ? 0 : (uint32_t)memwalkJitMix(1, random, kRandomBytes);
}

// Stores an absolute path, because the program may change its directory before we have to open the
// log again.
static bool setLogPath(const char* path) {
  size_t length = 0;
  if (path[0] != '/') {
    if (getcwd(logPath, sizeof logPath) == NULL) return false;
    length = strlen(logPath);
    logPath[length++] = '/';
  }
  const size_t bytes = strlen(path) + 1;
  if (length + bytes > sizeof logPath) return false;
  memcpy(logPath + length, path, bytes);
  return true;
}

bool memwalkJitOpen(const char* runtime) {
  if (runtimeName != NULL) return logDescriptor >= 0;
  runtimeName = runtime;
  const char* const path = secure_getenv(MEMWALK_JIT_LOG_VARIABLE);
  if (path == NULL || path[0] == '\0') return false;
  const int programError = errno;
  if (setLogPath(path) && getrlimit(RLIMIT_FSIZE, &fileSizeLimit) == 0) logDescriptor = openLog();
  errno = programError;
  return logDescriptor >= 0;
}

void memwalkJitAnnounce(void) {
  const pid_t pid = getpid();
  const pid_t parent = __atomic_exchange_n(&announcedPid, pid, __ATOMIC_RELAXED);
  if (parent == pid) return;
  append(
      (struct MemwalkJitRecord){
          .kind = MEMWALK_JIT_START, .address = numberOfThisExec(), .extent = (uint64_t)parent},
      runtimeName, NULL);
}

void memwalkJitLoad(const void* start, size_t size, const char* name, const char* domain,
                    unsigned flags) {
  if (size == 0) return;
  memwalkJitAnnounce();
  append((struct MemwalkJitRecord){.kind = MEMWALK_JIT_LOAD,
                                   .flags = (uint16_t)flags,
                                   .address = (uintptr_t)start,
                                   .extent = size},
         name, domain);
}

void memwalkJitMove(const void* from, const void* to) {
  memwalkJitAnnounce();
  append(
      (struct MemwalkJitRecord){
          .kind = MEMWALK_JIT_MOVE, .address = (uintptr_t)from, .extent = (uintptr_t)to},
      NULL, NULL);
}

void memwalkJitUnload(const void* start, size_t size, const char* reason) {
  memwalkJitAnnounce();
  append(
      (struct MemwalkJitRecord){
          .kind = MEMWALK_JIT_UNLOAD, .address = (uintptr_t)start, .extent = size},
      reason, NULL);
}
