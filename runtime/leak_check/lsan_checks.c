// The part of LeakSanitizer's interface that sets up a check, or asks for one.
#include "leak_check/check_now.h"
#include "preload/symbols.h"

void _exit(int status);  // NOLINT

static int (*isTurnedOff)(void);

static void* findHook(unsigned long auxiliaryType, const char* name) {
  const uintptr_t inProgram = auxiliaryValue(auxiliaryType);
  return inProgram != 0 ? pointerTo(firstModule()->bias + inProgram) : findExport(name);
}

static const char* textFromHook(unsigned long auxiliaryType, const char* name) {
  const char* (*const hook)(void) = findHook(auxiliaryType, name);
  return hook != NULL ? hook() : NULL;
}

__attribute__((constructor)) static void readDefaults(void) {
  const int error = *__errno_location();  // the program's hooks may set it
  isTurnedOff = findHook(MEMWALK_AT_IS_TURNED_OFF, "__lsan_is_turned_off");
  publishText(&annotations.defaultOptions,
              textFromHook(MEMWALK_AT_DEFAULT_OPTIONS, "__lsan_default_options"));
  publishText(&annotations.defaultSuppressions,
              textFromHook(MEMWALK_AT_DEFAULT_SUPPRESSIONS, "__lsan_default_suppressions"));
  *__errno_location() = error;
}

__attribute__((destructor)) static void askIfTurnedOff(void) {
  if (isTurnedOff != NULL && isTurnedOff()) annotations.turnedOff = MEMWALK_TURNED_OFF;
}

// The callers of these two have saved every register that the program may keep a pointer in.

static COLD bool hasLeaks(void) {
  if (isTurnedOff != NULL && isTurnedOff()) return false;
  return checkNow(MEMWALK_CHECK_RECOVERABLE, __builtin_frame_address(0)).result == MEMWALK_LEAKS;
}

// This takes the place of the check at exit.
static COLD void exitIfLeaking(void) {
  static bool wasCalled;
  if (__atomic_exchange_n(&wasCalled, true, __ATOMIC_RELAXED)) return;
  if (isTurnedOff != NULL && isTurnedOff()) {
    annotations.turnedOff = MEMWALK_TURNED_OFF;
    return;
  }
  const struct MemwalkCheckAnswer answer =
      checkNow(MEMWALK_CHECK_FATAL, __builtin_frame_address(0));
  annotations.hasFailedCheck = answer.result == MEMWALK_LEAKS;
  if (answer.result == MEMWALK_LEAKS && answer.exitStatus != 0) _exit((int)answer.exitStatus);
  if (answer.result == MEMWALK_NO_LEAKS) annotations.turnedOff = MEMWALK_CHECKED_ALREADY;
}

// The empty statements prevent tail calls.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
EXPORTED int __lsan_do_recoverable_leak_check(void) {
  __builtin_unwind_init();
  const bool result = hasLeaks();
  __asm__ volatile("");
  return result;
}

EXPORTED void __lsan_do_leak_check(void) {
  __builtin_unwind_init();
  exitIfLeaking();
  __asm__ volatile("");
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
