#include "preload/exec.h"

#include <stdarg.h>

#include "preload/sigbus_guard.h"
#include "preload/startup.h"

// Every wrapper begins with this. Returns whether the next program is to be recorded.
static bool beginExec(void) {
  shouldRecord();
  prepareForNewProgram();
  return isFollowingExec();
}

EXPORTED int execve(const char* path, StringList arguments, StringList variables) {
  if (!beginExec()) return next.execve(path, arguments, variables);
  return followExec(&(Exec){kByPath, path, -1, arguments, 0}, variables);
}

EXPORTED int execvpe(const char* name, StringList arguments, StringList variables) {
  if (!beginExec()) return next.execvpe(name, arguments, variables);
  return followExec(&(Exec){kBySearch, name, -1, arguments, 0}, variables);
}

EXPORTED int fexecve(int file, StringList arguments, StringList variables) {
  if (!beginExec() || file < 0) return next.fexecve(file, arguments, variables);
  return followExec(&(Exec){kByDescriptor, NULL, file, arguments, 0}, variables);
}

EXPORTED int execveat(int folder, const char* path, StringList arguments, StringList variables,
                      int flags) {
  const Exec exec = {kInFolder, path, folder, arguments, flags};
  return beginExec() ? followExec(&exec, variables) : performExec(&exec, variables);
}

int execByNumber(long number, const long* arguments) {
  const Exec exec = number == kExecve
                        ? (Exec){kByPath, pointerTo(arguments[0]), -1, pointerTo(arguments[1]), 0}
                        : (Exec){kInFolder, pointerTo(arguments[1]), arguments[0],
                                 pointerTo(arguments[2]), arguments[4]};
  const StringList variables = pointerTo(arguments[number == kExecve ? 2 : 3]);
  return beginExec() ? followExec(&exec, variables) : performExec(&exec, variables);
}

EXPORTED int execv(const char* path, StringList arguments) {
  return beginExec() ? execve(path, arguments, environ) : next.execv(path, arguments);
}

EXPORTED int execvp(const char* name, StringList arguments) {
  return beginExec() ? execvpe(name, arguments, environ) : next.execvp(name, arguments);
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
  if (end == kThenVariables) return execve(name, arguments, va_arg(rest, StringList));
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
