// The part of LeakSanitizer's interface that says which blocks are no leaks.
#include "leak_check/ignored_blocks.h"

#include "leak_check/table.h"
#include "preload/wipe.h"

static THREAD_LOCAL unsigned disabledDepth;
static bool anyWasIgnored;

static COLD void ignore(uintptr_t address) {
  if (!lockAnnotations()) return;
  PUBLISH(anyWasIgnored, true);
  putAnnotation((Key){MEMWALK_ANNOTATION_IGNORED, 0, address}, 0, 0);
  unlockAnnotations();
}

static COLD void forgetEach(Range block) {
  if (!lockAnnotations()) return;
  const Key first = {MEMWALK_ANNOTATION_IGNORED, 0, block.start};
  for (Annotation* mark; (mark = findAnnotationFrom(first)) != NULL && holds(block, startOf(mark));)
    removeAnnotation(mark);
  unlockAnnotations();
}

INLINE void ignoreIfDisabled(uintptr_t block) {
  if (UNLIKELY(disabledDepth != 0)) ignore(block);
}

INLINE void forgetIgnored(uintptr_t block, size_t bytes) {
  if (UNLIKELY(LOAD(anyWasIgnored))) forgetEach((Range){block, bytes != 0 ? bytes : 1});
}

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
EXPORTED void __lsan_ignore_object(const void* address) {
  if (address != NULL) ignore((uintptr_t)address);
  wipeDeadFrames();
}

EXPORTED void __lsan_disable(void) { ++disabledDepth; }

EXPORTED void __lsan_enable(void) {
  if (disabledDepth != 0) --disabledDepth;
}

EXPORTED void __lsan_register_root_region(const void* start, size_t bytes) {
  if (!lockAnnotations()) return;
  putAnnotation((Key){MEMWALK_ANNOTATION_ROOT_REGION, bytes, (uintptr_t)start}, bytes, 0);
  unlockAnnotations();
}

EXPORTED void __lsan_unregister_root_region(const void* start, size_t bytes) {
  if (!lockAnnotations()) return;
  removeAnnotation(findAnnotation((Key){MEMWALK_ANNOTATION_ROOT_REGION, bytes, (uintptr_t)start}));
  unlockAnnotations();
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
