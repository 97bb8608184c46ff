#include "preload/exec.h"

#include <stdarg.h>

#include "layout/preload.h"
#include "preload/filters.h"
#include "preload/guard.h"
#include "preload/next.h"
#include "preload/programs.h"
#include "preload/recorder.h"

static struct {
  long pid;  // children, even those of vfork, have another
  struct {
    const char* start;
    long bytes;
  } libraries[2];
  char path[MEMWALK_RECORDED_PATH_BYTES];
} follower;

void prepareToFollowExec(const Settings* settings) {
  enum { kFromEnd = 2 };
  follower.pid = ownPid();
  appendText(follower.path, sizeof follower.path, settings->path);
  for (size_t i = 0; i < COUNT(follower.libraries); ++i) {
    const long file = settings->libraries[i];
    const long bytes = SYSTEM_CALL(kSeek, file, 0, kFromEnd);
    char* const copy = bytes > 0 ? allocateScratch(bytes) : NULL;
    SYSTEM_CALL(kSeek, file, 0, 0);
    if (copy == NULL || SYSTEM_CALL(kRead, file, copy, bytes) != bytes) follower.pid = 0;
    follower.libraries[i].start = copy;
    follower.libraries[i].bytes = bytes;
    closeFile(file);
  }
}

static bool isFollowing(void) {
  shouldRecord();
  prepareForNewProgram();
  return follower.pid != 0 && follower.pid == ownPid();
}

static void appendNumber(char* text, size_t room, long number) {
  if (number >= 10) appendNumber(text, room, number / 10);
  appendText(text, room, (char[]){'0' + number % 10, '\0'});
}

static long copyLibrary(enum Library library) {
  const long bytes = follower.libraries[library].bytes;
  if ((uint64_t)bytes > softLimit(kFileSizeLimit, 0)) return -kFileTooBig;
  const long file = SYSTEM_CALL(kMemfdCreate, MEMWALK_PRELOAD_NAME, 0, 0);
  if (isError(file) || SYSTEM_CALL(kWrite, file, follower.libraries[library].start, bytes) == bytes)
    return file;
  closeFile(file);
  return -kOutOfMemory;
}

static void writeRequest(char* text, size_t room, const long* files) {
  appendText(text, room,
             recorder.wipes ? MEMWALK_RECORD_VARIABLE "1," : MEMWALK_RECORD_VARIABLE "0,");
  for (size_t i = 0; i < COUNT(follower.libraries); ++i) {
    appendNumber(text, room, files[i]);
    appendText(text, room, ",");
  }
  // The next program empties the file, so it must not be given one that another has put there.
  if (follower.path[0] != '\0' && isPathStillOurs()) appendText(text, room, follower.path);
}

// False if the loader could not open it, as without /proc, and would complain aloud.
static bool writePreload(char* text, size_t room, long file, const char* displaced) {
  appendText(text, room, MEMWALK_PRELOAD_PREFIX);
  appendNumber(text, room, follower.pid);
  appendText(text, room, "/fd/");
  appendNumber(text, room, file);
  const long opened = openFile(text + sizeof PRELOAD_VARIABLE - 1, 0);
  if (isError(opened)) return false;
  const bool isOurs = statusOf(opened).inode == statusOf(file).inode;
  closeFile(opened);
  if (displaced != NULL) appendText(text, room, ":");
  if (displaced != NULL) appendText(text, room, displaced);
  return isOurs;
}

typedef struct {
  enum { kByPath, kBySearch, kByDescriptor, kInFolder } way;
  const char* name;
  int file;
  Words arguments;
  int flags;
} Exec;

static int perform(const Exec* exec, Words variables) {
  prepareForNewProgram();
  if (exec->way == kInFolder) {
    return next.syscall(kExecveat, exec->file, (long)exec->name, (long)exec->arguments,
                        (long)variables, exec->flags, 0);
  }
  if (exec->way == kByDescriptor) return next.fexecve(exec->file, exec->arguments, variables);
  return (exec->way == kBySearch ? next.execvpe : next.execve)(exec->name, exec->arguments,
                                                               variables);
}

static int performWith(const Exec* exec, Words variables, const long* files, enum Library library) {
  enum { kNumbersBytes = 64 };
  size_t count = 0;
  while (variables != NULL && variables[count] != NULL) ++count;
  char request[kNumbersBytes + sizeof follower.path] = "";
  char* all[count + 3];  // ours come first, unless one takes the place of the program's own
  char** place = &all[1];
  const char* displaced = NULL;
  for (size_t i = 0; i < count; ++i) {
    if (startsWith(variables[i], MEMWALK_RECORD_VARIABLE))
      return perform(exec, variables);  // memwalk's
    all[i + 2] = variables[i];
    if (!startsWith(variables[i], PRELOAD_VARIABLE)) continue;
    displaced = variables[i] + sizeof PRELOAD_VARIABLE - 1;
    place = &all[i + 2];
  }
  all[count + 2] = NULL;
  char preload[kNumbersBytes + (displaced != NULL ? __builtin_strlen(displaced) : 0)];
  preload[0] = '\0';
  if (!writePreload(preload, sizeof preload, files[library], displaced))
    return perform(exec, variables);
  writeRequest(request, sizeof request, files);
  char** const first = displaced != NULL ? &all[1] : &all[0];
  *first = request;
  *place = preload;
  return perform(exec, first);
}

static enum Library libraryFor(const Exec* exec) {
  enum { kFromCurrentFolder = -100 };
  if (exec->way != kByDescriptor && exec->name == NULL) return kNoLibrary;
  if (exec->way == kBySearch) return libraryForCommand(exec->name);
  const char* const name = exec->way == kByDescriptor ? "" : exec->name;
  if (exec->way == kByPath || exec->file == kFromCurrentFolder || *name == '/')
    return libraryForPath(name);
  if (exec->file < 0) return kNoLibrary;
  char path[MEMWALK_RECORDED_PATH_BYTES] = "/proc/self/fd/";
  appendNumber(path, sizeof path, exec->file);
  if (*name != '\0') appendText(path, sizeof path, "/");
  appendText(path, sizeof path, name);
  return libraryForPath(path);
}

static void announce(enum MemwalkRecordingStop reason) {
  if (!isRecording) return;
  armGuard();
  announceStop(reason);
}

// A seccomp filter outlives the exec, and the next program's recorder would know nothing of it.
static int follow(const Exec* exec, Words variables) {
  const bool isAllowed = isEveryCallAllowed();
  const enum Library library = isAllowed ? libraryFor(exec) : kNoLibrary;
  // This stands until the next program starts afresh.
  announce(isAllowed ? MEMWALK_STOPPED_BY_EXEC : MEMWALK_STOPPED_BY_SECCOMP);
  long files[] = {-1, -1};
  for (int i = 0; i < (int)COUNT(files) && library != kNoLibrary; ++i) files[i] = copyLibrary(i);
  const int result = isError(files[0]) || isError(files[1])
                         ? perform(exec, variables)
                         : performWith(exec, variables, files, library);
  for (size_t i = 0; i < COUNT(files); ++i) {
    if (!isError(files[i])) closeFile(files[i]);
  }
  announce(MEMWALK_STILL_RECORDING);
  return result;
}

EXPORTED int execve(const char* path, Words arguments, Words variables) {
  if (!isFollowing()) return next.execve(path, arguments, variables);
  return follow(&(Exec){kByPath, path, -1, arguments, 0}, variables);
}

EXPORTED int execvpe(const char* name, Words arguments, Words variables) {
  if (!isFollowing()) return next.execvpe(name, arguments, variables);
  return follow(&(Exec){kBySearch, name, -1, arguments, 0}, variables);
}

EXPORTED int fexecve(int file, Words arguments, Words variables) {
  if (!isFollowing() || file < 0) return next.fexecve(file, arguments, variables);
  return follow(&(Exec){kByDescriptor, NULL, file, arguments, 0}, variables);
}

EXPORTED int execveat(int folder, const char* path, Words arguments, Words variables, int flags) {
  const Exec exec = {kInFolder, path, folder, arguments, flags};
  return isFollowing() ? follow(&exec, variables) : perform(&exec, variables);
}

int execByNumber(long number, const long* arguments) {
  const Exec exec = number == kExecve
                        ? (Exec){kByPath, pointerTo(arguments[0]), -1, pointerTo(arguments[1]), 0}
                        : (Exec){kInFolder, pointerTo(arguments[1]), arguments[0],
                                 pointerTo(arguments[2]), arguments[4]};
  const Words variables = pointerTo(arguments[number == kExecve ? 2 : 3]);
  return isFollowing() ? follow(&exec, variables) : perform(&exec, variables);
}

EXPORTED int execv(const char* path, Words arguments) {
  return isFollowing() ? execve(path, arguments, environ) : next.execv(path, arguments);
}

EXPORTED int execvp(const char* name, Words arguments) {
  return isFollowing() ? execvpe(name, arguments, environ) : next.execvp(name, arguments);
}

enum ListEnd { kThenNothing, kThenSearch, kThenVariables };

static int execList(const char* name, const char* first, va_list rest, enum ListEnd end) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 0;
  for (const char* each = first; each != NULL; each = va_arg(counted, char*)) ++count;
  va_end(counted);
  char* arguments[count + 1];
  arguments[0] = (char*)first;
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  if (end == kThenVariables) return execve(name, arguments, va_arg(rest, Words));
  return end == kThenSearch ? execvp(name, arguments) : execv(name, arguments);
}

#define EXEC_LIST(function, end)                                    \
  EXPORTED int function(const char* name, const char* first, ...) { \
    va_list rest;                                                   \
    va_start(rest, first);                                          \
    const int result = execList(name, first, rest, end);            \
    va_end(rest);                                                   \
    return result;                                                  \
  }
EXEC_LIST(execl, kThenNothing)
EXEC_LIST(execlp, kThenSearch)
EXEC_LIST(execle, kThenVariables)
