#include "preload/direct_calls.h"

#include "preload/recorder.h"
#include "preload/redirect.h"
#include "preload/symbols.h"

static void (*libcFree)(void*);
static void* (*libcRealloc)(void*, size_t);

static void forgetAndFree(void* block) {
  noteFree(block, CALLER);
  libcFree(block);
  leaveWrapper(NULL);
}

static void* forgetAndRealloc(void* old, size_t size) {
  const BlockRecord record = noteFree(old, CALLER);
  void* const block = libcRealloc(old, size);
  if (block == NULL && size != 0) noteNotFreed(old, record);
  return leaveWrapper(block);
}

// Each function, with its second name in libc if it has one.
static const char* const kNames[][2] = {
    {"malloc", "__libc_malloc"},
    {"free", "__libc_free"},
    {"calloc", "__libc_calloc"},
    {"realloc", "__libc_realloc"},
    {"memalign", "__libc_memalign"},
    {"valloc", "__libc_valloc"},
    {"pvalloc", "__libc_pvalloc"},
    {"aligned_alloc"},
    {"posix_memalign"},
    {"mmap"},
    {"mmap64"},
    {"mremap"},
    {"munmap"},
};

static void* ownFunction(const char* name) {
  return addressOf((Definition){ownModule(), findSymbol(ownModule(), name)});
}

// If another library also defines the name, it may pass its calls on to libc, and our wrapper would
// pass them back to it for ever. In that case a direct call only removes the old block's record,
// and the new block gets none.
static void* wrapperFor(const char* name, const LinkMap* libc) {
  if (findDefinition(ownModule(), name).module == libc) return ownFunction(name);
  if (__builtin_strcmp(name, "free") == 0) return forgetAndFree;
  return __builtin_strcmp(name, "realloc") == 0 ? forgetAndRealloc : NULL;
}

void hookDirectAllocatorCalls(void) {
  const LinkMap* const libc = libcModule();
  libcFree = addressOf(findDefinition(libc, "free"));
  libcRealloc = addressOf(findDefinition(libc, "realloc"));
  Redirection hooks[2 * COUNT(kNames)];
  size_t count = 0;
  for (size_t i = 0; i < COUNT(kNames); ++i) {
    void* const wrapper = wrapperFor(kNames[i][0], libc);
    for (size_t j = 0; wrapper != NULL && j < 2 && kNames[i][j] != NULL; ++j) {
      hooks[count] = (Redirection){kNames[i][j], wrapper, NULL};
      redirectSymbol(libc, &hooks[count++]);
    }
  }
  redirectBindings(libc, hooks, count);
}

// A function that another library also wraps is left alone. That library finds libc's function
// with dlsym, so it would get our wrapper, and the two wrappers would call each other for ever.
void hookDirectSandboxCalls(void) {
  static const char* const kWrapped[] = {"syscall", "prctl"};
  for (size_t i = 0; i < COUNT(kWrapped); ++i) {
    if (findDefinition(ownModule(), kWrapped[i]).module == libcModule())
      redirectSymbol(libcModule(), &(Redirection){kWrapped[i], ownFunction(kWrapped[i]), NULL});
  }
}
