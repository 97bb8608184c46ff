// A JVMTI agent.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/agent.h"

// A JavaVM or a jvmtiEnv: a pointer to a table of functions, each of which returns 0 or an error.
typedef void (*const* Interface)(void);

// Indexes into those tables. The JVMTI specification numbers its functions from 1.
enum {
  kGetEnv = 6,
  kSetEventNotificationMode = 2 - 1,
  kDeallocate = 47 - 1,
  kGetClassSignature = 48 - 1,
  kGetMethodName = 64 - 1,
  kGetMethodDeclaringClass = 65 - 1,
  kSetEventCallbacks = 122 - 1,
  kAddCapabilities = 142 - 1,
};

enum { kFirstEvent = 50, kMethodLoad = 68, kMethodUnload = 69, kStubGenerated = 70 };
enum { kJvmtiVersion1 = 0x30010000, kCanReportCompiledMethods = 1 << 27, kEnable = 1 };

#define FUNCTION(interface, place, ...) ((int (*)(Interface*, __VA_ARGS__))(*(interface))[place])

static void release(Interface* jvmti, char* text) {
  if (text != NULL) FUNCTION(jvmti, kDeallocate, char*)(jvmti, text);
}

// From "Ljava/lang/String;" to "java.lang.String", in place.
static const char* className(char* signature) {
  if (signature == NULL || signature[0] != 'L') return "?";
  for (char* at = signature; *at != '\0'; ++at) {
    if (*at == '/') *at = '.';
  }
  signature[strlen(signature) - 1] = '\0';
  return signature + 1;
}

// The caller frees the result. It is null if the class has already been unloaded.
static char* nameOf(Interface* jvmti, void* method) {
  void* owner = NULL;
  char* ownerSignature = NULL;
  char* name = NULL;
  char* signature = NULL;
  if (FUNCTION(jvmti, kGetMethodDeclaringClass, void*, void**)(jvmti, method, &owner) != 0)
    return NULL;
  FUNCTION(jvmti, kGetClassSignature, void*, char**, char**)(jvmti, owner, &ownerSignature, NULL);
  char* whole = NULL;
  if (FUNCTION(jvmti, kGetMethodName, void*, char**, char**, char**)(jvmti, method, &name,
                                                                     &signature, NULL) == 0 &&
      asprintf(&whole, "%s.%s%s", className(ownerSignature), name, signature) < 0)
    whole = NULL;
  release(jvmti, ownerSignature);
  release(jvmti, name);
  release(jvmti, signature);
  return whole;
}

static void onMethodLoad(Interface* jvmti, void* method, int size, const void* start, int lines,
                         const void* lineMap, const void* inlining) {
  char* const name = nameOf(jvmti, method);
  memwalkJitLoad(start, (size_t)size, name != NULL ? name : "(a method of an unloaded class)", NULL,
                 MEMWALK_JIT_LATE);
  free(name);
}

static void onMethodUnload(Interface* jvmti, void* method, const void* start) {
  memwalkJitUnload(start, 0, "unloaded");
}

static void onStubGenerated(Interface* jvmti, const char* name, const void* start, int size) {
  memwalkJitLoad(start, (size_t)size, name, NULL, MEMWALK_JIT_LATE | MEMWALK_JIT_MAY_BE_ALIAS);
}

static void listen(Interface* jvmti) {
  const uint32_t capabilities[4] = {kCanReportCompiledMethods};
  void (*const callbacks[])(void) = {
      [kMethodLoad - kFirstEvent] = (void (*)(void))onMethodLoad,
      [kMethodUnload - kFirstEvent] = (void (*)(void))onMethodUnload,
      [kStubGenerated - kFirstEvent] = (void (*)(void))onStubGenerated,
  };
  FUNCTION(jvmti, kAddCapabilities, const void*)(jvmti, capabilities);
  FUNCTION(jvmti, kSetEventCallbacks, const void*, int)(jvmti, callbacks, sizeof callbacks);
  for (int event = kMethodLoad; event <= kStubGenerated; ++event)
    FUNCTION(jvmti, kSetEventNotificationMode, int, int, void*, ...)(jvmti, kEnable, event, NULL);
}

// This always reports success, because an error would keep the JVM from starting.
AGENT_ENTRY int Agent_OnLoad(Interface* vm, char* options, void* reserved) {
  static Interface* jvmti;
  if (jvmti != NULL || !memwalkJitOpen("JVM")) return 0;
  memwalkJitAnnounce();
  if (FUNCTION(vm, kGetEnv, Interface**, int)(vm, &jvmti, kJvmtiVersion1) == 0) listen(jvmti);
  return 0;
}
