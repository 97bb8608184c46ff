#include "leak_check/check_now.h"

#include "preload/exit_notice.h"

// A call may change any of them, so what they hold is stale.
static void clearVectorRegisters(void) {
#if defined(__x86_64__)
  __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; pxor %%xmm\\n, %%xmm\\n; .endr"
                   :
                   :
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                     "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#endif
}

struct MemwalkCheckAnswer checkNow(enum MemwalkCheckKind kind, const void* liveStack) {
  struct MemwalkCheckAnswer answer = {.result = MEMWALK_UNCHECKED};
  if (!lockAnnotations()) return answer;
  annotations.answer = answer;
  annotations.liveStack = (uintptr_t)liveStack;
  annotations.check = kind;
  clearVectorRegisters();
  sendNotice(MEMWALK_CHECK_NOTICE);
  annotations.check = MEMWALK_NO_CHECK;
  annotations.liveStack = 0;
  answer = annotations.answer;
  unlockAnnotations();
  return answer;
}
