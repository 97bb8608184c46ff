// An add-on for node. It receives the same events that V8 would write to a jitdump. Unlike a
// jitdump, it needs no file in the program's directory, and has no buffer to lose when the program
// is killed.
#include <stdlib.h>
#include <string.h>

#include "jit/agent.h"

enum { kCodeAdded = 0, kCodeMoved = 1 };
enum { kBytecode = 0 };
enum { kAlsoExistingCode = 1 };

// v8::JitCodeEvent since V8 9, as far as we read it.
struct CodeEvent {
  int type;
  int codeType;
  const void* start;
  size_t size;
  void* script;
  void* userData;
  void* wasmSource;
  union {
    struct {
      const char* text;
      size_t length;
    } name;
    const void* newStart;
  };
};

void* currentIsolate(void) __asm__("_ZN2v87Isolate10GetCurrentEv");
void setCodeEventHandler(void* isolate, int options, void (*handler)(const struct CodeEvent*)) __asm__(
    "_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE");

// Each worker's isolate lists the built-in code again.
static __thread bool isListingExistingCode;

static void onCodeEvent(const struct CodeEvent* event) {
  if (event->codeType == kBytecode) return;
  if (event->type == kCodeMoved) memwalkJitMove(event->start, event->newStart);
  if (event->type != kCodeAdded) return;
  char* const name = strndup(event->name.text, event->name.length);
  memwalkJitLoad(event->start, event->size, name, NULL,
                 isListingExistingCode ? MEMWALK_JIT_MAY_BE_ALIAS : 0);
  free(name);
}

// Called on the main thread, and later on each worker's.
AGENT_ENTRY void* napi_register_module_v1(void* environment, void* exports) {
  if (!memwalkJitOpen("node")) return exports;
  memwalkJitAnnounce();
  isListingExistingCode = true;
  setCodeEventHandler(currentIsolate(), kAlsoExistingCode, onCodeEvent);
  isListingExistingCode = false;
  return exports;
}
