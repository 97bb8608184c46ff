// These cannot be exported as malloc is: programs test for mallocx to learn which allocator they
// have, and a C program has no operator new to pass a call on to. So those that the allocator does
// define are redirected at start-up.
#include "preload/extended.h"

#include "preload/recorder.h"
#include "preload/redirect.h"
#include "preload/symbols.h"

// What a call returns.
enum Result {
  kBlock,
  kString,     // a block whose size is that of the string in it
  kNewSize,    // the new size of the old block, which does not move
  kErrorCode,  // an error code; the block is stored through the first argument
};

// What a function's arguments mean. `old`, `size` and `count` are argument positions from 1, or 0
// for none. `old` is the block that it frees, and the new block has `size` times `count` bytes.
typedef struct {
  uint8_t old, size, count;
  uint8_t call;
  uint8_t result;
  bool isWiped;
  bool alwaysFrees;  // it frees the old block even if it fails
} Signature;

#define NEW \
  { .size = 1, .call = MEMWALK_CALL_NEW, .isWiped = true }
#define NEW_ARRAY \
  { .size = 1, .call = MEMWALK_CALL_NEW_ARRAY, .isWiped = true }
#define TAKES(...) \
  { .call = MEMWALK_CALL_EXTENDED, __VA_ARGS__ }
#define MALLOC TAKES(.size = 1, .isWiped = true)
#define MEMALIGN TAKES(.size = 2, .isWiped = true)
#define POSIX_MEMALIGN TAKES(.size = 3, .result = kErrorCode, .isWiped = true)
#define STRDUP TAKES(.result = kString)
#define CALLOC TAKES(.count = 1, .size = 2)
#define REALLOC TAKES(.old = 1, .size = 2)
#define REALLOCF TAKES(.old = 1, .size = 2, .alwaysFrees = true)
#define RECALLOC TAKES(.old = 1, .count = 2, .size = 3)
#define RESIZE TAKES(.old = 1, .size = 2, .result = kNewSize)
#define FREE TAKES(.old = 1)
// mi_heap_destroy frees a heap's blocks without a call for each, so those blocks get no records.
#define INTO_HEAP TAKES(.old = 2)

// clang-format off
#define OPERATORS(X, size_t) \
  X(_Znw##size_t, NEW) X(_Znw##size_t##RKSt9nothrow_t, NEW) X(_Znw##size_t##St11align_val_t, NEW) \
  X(_Znw##size_t##St11align_val_tRKSt9nothrow_t, NEW) \
  X(_Zna##size_t, NEW_ARRAY) X(_Zna##size_t##RKSt9nothrow_t, NEW_ARRAY) \
  X(_Zna##size_t##St11align_val_t, NEW_ARRAY) \
  X(_Zna##size_t##St11align_val_tRKSt9nothrow_t, NEW_ARRAY) \
  DELETES(X, _ZdlPv, size_t) DELETES(X, _ZdaPv, size_t)
#define DELETES(X, name, size_t) \
  X(name, FREE) X(name##size_t, FREE) X(name##RKSt9nothrow_t, FREE) X(name##St11align_val_t, FREE) \
  X(name##size_t##St11align_val_t, FREE) X(name##St11align_val_tRKSt9nothrow_t, FREE)
#define FOUR(X, name, ...) \
  X(name, __VA_ARGS__) X(name##_nothrow, __VA_ARGS__) X(name##_aligned, __VA_ARGS__) \
  X(name##_aligned_nothrow, __VA_ARGS__)
#define THREE(X, name, ...) \
  X(name, __VA_ARGS__) X(name##_aligned, __VA_ARGS__) X(name##_aligned_at, __VA_ARGS__)
#if defined(__x86_64__)
#define CXX_CALLS(X) OPERATORS(X, m)
#else
#define CXX_CALLS(X) OPERATORS(X, j)
#endif

#define EXTENDED_CALLS(X) CXX_CALLS(X) \
  X(cfree, FREE) X(free_sized, FREE) X(free_aligned_sized, FREE) X(reallocarray, RECALLOC) \
  X(reallocf, REALLOCF) X(vfree, FREE) \
  X(mallocx, MALLOC) X(rallocx, REALLOC) X(xallocx, RESIZE) X(dallocx, FREE) X(sdallocx, FREE) \
  X(tc_malloc, MALLOC) X(tc_malloc_skip_new_handler, MALLOC) X(tc_valloc, MALLOC) \
  X(tc_pvalloc, MALLOC) X(tc_memalign, MEMALIGN) X(tc_calloc, CALLOC) X(tc_realloc, REALLOC) \
  X(tc_posix_memalign, POSIX_MEMALIGN) X(tc_free, FREE) X(tc_cfree, FREE) X(tc_free_sized, FREE) \
  FOUR(X, tc_new, NEW) FOUR(X, tc_newarray, NEW_ARRAY) \
  FOUR(X, tc_delete, FREE) X(tc_delete_sized, FREE) X(tc_delete_sized_aligned, FREE) \
  FOUR(X, tc_deletearray, FREE) X(tc_deletearray_sized, FREE) \
  X(tc_deletearray_sized_aligned, FREE) \
  THREE(X, mi_malloc, MALLOC) THREE(X, mi_zalloc, MALLOC) THREE(X, mi_calloc, CALLOC) \
  THREE(X, mi_realloc, REALLOC) THREE(X, mi_rezalloc, REALLOC) THREE(X, mi_recalloc, RECALLOC) \
  X(mi_malloc_small, MALLOC) X(mi_zalloc_small, MALLOC) X(mi_mallocn, CALLOC) \
  X(mi_valloc, MALLOC) X(mi_pvalloc, MALLOC) X(mi_memalign, MEMALIGN) \
  X(mi_aligned_alloc, MEMALIGN) X(mi_reallocn, RECALLOC) X(mi_reallocarray, RECALLOC) \
  X(mi_reallocf, REALLOCF) FOUR(X, mi_new, NEW) X(mi_new_n, CALLOC) X(mi_new_realloc, REALLOC) \
  X(mi_new_reallocn, RECALLOC) X(mi_aligned_recalloc, RECALLOC) \
  X(mi_aligned_offset_recalloc, RECALLOC) X(mi_posix_memalign, POSIX_MEMALIGN) \
  X(mi_strdup, STRDUP) X(mi_strndup, STRDUP) THREE(X, mi_heap_realloc, INTO_HEAP) \
  THREE(X, mi_heap_rezalloc, INTO_HEAP) X(mi_heap_reallocn, INTO_HEAP) \
  X(mi_heap_reallocf, INTO_HEAP) X(mi_heap_recalloc, INTO_HEAP) \
  X(mi_heap_recalloc_aligned, INTO_HEAP) \
  X(mi_free, FREE) X(mi_cfree, FREE) X(mi_free_size, FREE) X(mi_free_aligned, FREE) \
  X(mi_free_size_aligned, FREE)
// clang-format on

#define AS_INDEX(name, ...) kHook_##name,
enum { EXTENDED_CALLS(AS_INDEX) kHookCount };

#define AS_SIGNATURE(name, ...) __VA_ARGS__,
static const Signature kSignatures[] = {EXTENDED_CALLS(AS_SIGNATURE)};

static Redirection hooks[kHookCount];
static bool isAligning[kHookCount];

// Every function is called with five words. One that takes fewer ignores the rest.
enum { kArguments = 5 };
typedef uintptr_t Call(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void* oldBlock(Signature signature, const uintptr_t* arguments) {
  return signature.old != 0 ? pointerTo(arguments[signature.old - 1]) : NULL;
}

static size_t bytesAskedFor(Signature signature, const uintptr_t* arguments) {
  size_t bytes = 0;
  const size_t count = signature.count != 0 ? arguments[signature.count - 1] : 1;
  return __builtin_mul_overflow(count, arguments[signature.size - 1], &bytes) ? SIZE_MAX : bytes;
}

static INLINE void noteResult(size_t hook, const uintptr_t* arguments, uintptr_t result,
                              BlockRecord oldRecord, const Caller* caller) {
  const Signature signature = kSignatures[hook];
  void* block = pointerTo(result);
  size_t bytes = signature.size != 0 ? bytesAskedFor(signature, arguments) : 0;
  if (signature.result == kString) {
    if (block != NULL) bytes = __builtin_strlen(block) + 1;
  } else if (signature.result == kErrorCode) {
    if ((int)result != 0 && (int)result != kOutOfMemory) return;
    block = (int)result == 0 ? *(void**)pointerTo(arguments[0]) : NULL;
  } else if (signature.result == kNewSize) {
    block = oldBlock(signature, arguments);
    if (result < bytes) return noteNotFreed(block, oldRecord);
  }
  if (block == NULL && bytes != 0 && !signature.alwaysFrees)
    noteNotFreed(oldBlock(signature, arguments), oldRecord);
  if (recorder.wipes)
    wipeBlock(block, signature.isWiped ? 0 : WIPE_NOTHING, bytes, isAligning[hook]);
  noteBlock(block, bytes, signature.call, caller);
}

// The recorder is not entered while the allocator runs, so operator new may throw through here.
static __attribute__((noinline)) uintptr_t passOn(size_t hook, uintptr_t* arguments,
                                                  const Caller* caller) {
  const Signature signature = kSignatures[hook];
  void* const old = oldBlock(signature, arguments);
  const BlockRecord record = isRecording && !canFreeUnnoted(old, pointerTo(caller->returnAddress))
                                 ? noteFree(old, caller)
                                 : (BlockRecord){0};
  const uintptr_t result = ((Call*)hooks[hook].original)(arguments[0], arguments[1], arguments[2],
                                                         arguments[3], arguments[4]);
  if (isRecording && (signature.size != 0 || signature.result == kString))
    noteResult(hook, arguments, result, record, caller);
  for (size_t i = 0; i < kArguments; ++i) ((volatile uintptr_t*)arguments)[i] = 0;
  return result;
}

#define AS_WRAPPER(name, ...)                                                                   \
  static void* wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {   \
    return leaveWrapper(pointerTo(passOn(kHook_##name, (uintptr_t[]){a, b, c, d, e}, CALLER))); \
  }
EXTENDED_CALLS(AS_WRAPPER)

#define AS_HOOK(name, ...) {#name, wrap_##name, NULL},
static Redirection hooks[kHookCount] = {EXTENDED_CALLS(AS_HOOK)};

static bool mentionsAlignment(const char* name) {
  while (*name != '\0' && !startsWith(name, "align")) ++name;
  return *name != '\0';
}

void hookExtendedCalls(const LinkMap* allocator) {
  for (size_t i = 0; i < kHookCount; ++i) {
    isAligning[i] = mentionsAlignment(hooks[i].name);
    if (findDefinition(firstModule(), hooks[i].name).module == allocator)
      redirectSymbol(allocator, &hooks[i]);
  }
  redirectBindings(allocator, hooks, kHookCount);
}
