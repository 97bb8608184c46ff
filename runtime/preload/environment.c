#include "preload/environment.h"

#include "layout/preload.h"

static char** findEntry(const char* prefix) {
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (startsWith(*entry, prefix)) return entry;
  }
  return NULL;
}

// The array shrinks at its start, because runtimes look for the auxiliary vector right after its
// end.
static void removeEntry(char** entry) {
  for (; entry != environ; --entry) entry[0] = entry[-1];
  ++environ;
}

static bool parseSettings(char** entry, Settings* settings) {
  if (entry == NULL) return false;
  const char* text = *entry + sizeof MEMWALK_RECORD_VARIABLE - 1;
  settings->wipes = takeNumber(&text) == 1;
  const bool hasOptions = text[-1] == ':';
  settings->wantsPython = hasOptions && takeNumber(&text) == 1;
  settings->sampleBytes = hasOptions ? takeNumber(&text) : 0;
  settings->libraries[0] = takeNumber(&text);
  settings->libraries[1] = takeNumber(&text);
  settings->followsExec = settings->libraries[0] >= 0 && settings->libraries[1] >= 0;
  settings->path = text;
  return true;
}

bool readSettings(Settings* settings) {
  if (!parseSettings(findEntry(MEMWALK_RECORD_VARIABLE), settings)) return false;
  char** const preload = findEntry(MEMWALK_PRELOAD_PREFIX);
  if (!settings->followsExec || preload == NULL) return true;
  // If another library's constructor started a child, that child inherited the variables, and must
  // not record.
  const char* pid = *preload + sizeof MEMWALK_PRELOAD_PREFIX - 1;
  return takeNumber(&pid) == ownPid();
}

// The program's own LD_PRELOAD value follows our path, after a colon. This writes "LD_PRELOAD=" in
// front of that value, over the end of our path, and returns the resulting variable.
static char* displacedInPlace(char* variable) {
  while (*variable != ':' && *variable != '\0') ++variable;
  if (*variable == '\0') return variable;
  const size_t nameBytes = sizeof PRELOAD_VARIABLE - 1;
  return __builtin_memmove(variable + 1 - nameBytes, PRELOAD_VARIABLE, nameBytes);
}

void restoreEnvironment(void) {
  Settings settings = {0};
  char** const request = findEntry(MEMWALK_RECORD_VARIABLE);
  if (parseSettings(request, &settings)) removeEntry(request);
  char** const entry = findEntry(MEMWALK_PRELOAD_PREFIX);
  if (entry == NULL) return;
  char* const displaced =
      settings.followsExec ? displacedInPlace(*entry) : *entry + __builtin_strlen(*entry) + 1;
  if (*displaced != '\0') {
    *entry = displaced;
  } else {
    removeEntry(entry);
  }
}
