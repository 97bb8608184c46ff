#include "preload/exec_follow.h"

#include "layout/preload.h"
#include "preload/library_choice.h"
#include "preload/next.h"
#include "preload/seccomp_filters.h"
#include "preload/sigbus_guard.h"
#include "preload/store.h"

static struct {
  long pid;  // of the process to follow; any child, even of vfork, has a different one
  struct {
    const char* start;
    long bytes;
  } libraries[2];
  long options[3];  // the first fields of the request
  char path[MEMWALK_RECORDED_PATH_BYTES];
} followState;

void prepareToFollowExec(const Settings* settings) {
  followState.pid = ownPid();
  followState.options[0] = settings->wipes;
  followState.options[1] = settings->wantsPython;
  followState.options[2] = settings->sampleBytes;
  appendText(followState.path, sizeof followState.path, settings->path);
  for (size_t i = 0; i < COUNT(followState.libraries); ++i) {
    const long file = settings->libraries[i];
    const long bytes = SYSTEM_CALL(kSeek, file, 0, kFromEnd);
    char* const copy = bytes > 0 ? allocateScratch(bytes) : NULL;
    SYSTEM_CALL(kSeek, file, 0, 0);
    if (copy == NULL || SYSTEM_CALL(kRead, file, copy, bytes) != bytes) followState.pid = 0;
    followState.libraries[i].start = copy;
    followState.libraries[i].bytes = bytes;
    closeFile(file);
  }
}

bool isFollowingExec(void) { return followState.pid != 0 && followState.pid == ownPid(); }

static void appendNumber(char* text, size_t room, long number) {
  if (number >= 10) appendNumber(text, room, number / 10);
  appendText(text, room, (char[]){'0' + number % 10, '\0'});
}

static long copyLibrary(enum Library library) {
  const long bytes = followState.libraries[library].bytes;
  if ((uint64_t)bytes > softLimit(kFileSizeLimit, 0)) return -kFileTooBig;
  const long file = SYSTEM_CALL(kMemfdCreate, MEMWALK_PRELOAD_NAME, 0, 0);
  if (isError(file) ||
      SYSTEM_CALL(kWrite, file, followState.libraries[library].start, bytes) == bytes)
    return file;
  closeFile(file);
  return -kOutOfMemory;
}

static void writeRequest(char* text, size_t room, const long* files) {
  appendText(text, room, MEMWALK_RECORD_VARIABLE);
  for (size_t i = 0; i < COUNT(followState.options); ++i) {
    appendNumber(text, room, followState.options[i]);
    appendText(text, room, i + 1 < COUNT(followState.options) ? ":" : ",");
  }
  for (size_t i = 0; i < COUNT(followState.libraries); ++i) {
    appendNumber(text, room, files[i]);
    appendText(text, room, ",");
  }
  // The next program empties the file at this path. So the path is left out if some other file has
  // replaced our recording.
  if (followState.path[0] != '\0' && isPathStillOurs()) appendText(text, room, followState.path);
}

// Returns false if the loader could not open the library, as when /proc is not mounted. The loader
// would then print an error.
static bool writePreload(char* text, size_t room, long file, const char* displaced) {
  appendText(text, room, MEMWALK_PRELOAD_PREFIX);
  appendNumber(text, room, followState.pid);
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

int performExec(const Exec* exec, StringList variables) {
  prepareForNewProgram();
  if (exec->way == kInFolder) {
    return next.syscall(kExecveat, exec->file, (long)exec->name, (long)exec->arguments,
                        (long)variables, exec->flags, 0);
  }
  if (exec->way == kByDescriptor) return next.fexecve(exec->file, exec->arguments, variables);
  return (exec->way == kBySearch ? next.execvpe : next.execve)(exec->name, exec->arguments,
                                                               variables);
}

static int execWithPreload(const Exec* exec, StringList variables, const long* files,
                           enum Library library) {
  enum { kNumbersBytes = 64 };
  size_t count = 0;
  while (variables != NULL && variables[count] != NULL) ++count;
  char request[kNumbersBytes + sizeof followState.path] = "";
  // Our two variables come first. But if the program has an LD_PRELOAD, ours replaces it in place.
  char* all[count + 3];
  char** place = &all[1];
  const char* displaced = NULL;
  for (size_t i = 0; i < count; ++i) {
    if (startsWith(variables[i], MEMWALK_RECORD_VARIABLE))
      return performExec(exec, variables);  // The program is starting a recording of its own.
    all[i + 2] = variables[i];
    if (!startsWith(variables[i], PRELOAD_VARIABLE)) continue;
    displaced = variables[i] + sizeof PRELOAD_VARIABLE - 1;
    place = &all[i + 2];
  }
  all[count + 2] = NULL;
  char preload[kNumbersBytes + (displaced != NULL ? __builtin_strlen(displaced) : 0)];
  preload[0] = '\0';
  if (!writePreload(preload, sizeof preload, files[library], displaced))
    return performExec(exec, variables);
  writeRequest(request, sizeof request, files);
  char** const first = displaced != NULL ? &all[1] : &all[0];
  *first = request;
  *place = preload;
  return performExec(exec, first);
}

static enum Library libraryFor(const Exec* exec) {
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
int followExec(const Exec* exec, StringList variables) {
  const bool isAllowed = isEveryCallAllowed();
  const enum Library library = isAllowed ? libraryFor(exec) : kNoLibrary;
  // This reason stays in the file unless the next program starts a new recording.
  announce(isAllowed ? MEMWALK_STOPPED_BY_EXEC : MEMWALK_STOPPED_BY_SECCOMP);
  long files[] = {-1, -1};
  for (int i = 0; i < (int)COUNT(files) && library != kNoLibrary; ++i) files[i] = copyLibrary(i);
  const int result = isError(files[0]) || isError(files[1])
                         ? performExec(exec, variables)
                         : execWithPreload(exec, variables, files, library);
  for (size_t i = 0; i < COUNT(files); ++i) {
    if (!isError(files[i])) closeFile(files[i]);
  }
  announce(MEMWALK_STILL_RECORDING);
  return result;
}
