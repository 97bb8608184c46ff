#include "leak_check/request_entry.h"

#if defined(__x86_64__)
#include <cpuid.h>

#include "leak_check/check_now.h"
#include "leak_check/pool_requests.h"
#include "preload/recorder.h"

// What enterRequest and its caller have put on the stack.
typedef struct {
  uintptr_t otherRegisters[12];
  const Request* request;
  Caller caller;
  uintptr_t result;
  uint8_t redZone[kRedZoneBytes - sizeof(Caller)];
  Caller endOfRedZone;
} SavedState;

static struct MemwalkCheckAnswer latestCheck;

// The unwinder starts from a frame just below the stack pointer, so one is put there for a moment.
static uint32_t stackOfRequest(SavedState* saved) {
  const Caller original = saved->endOfRedZone;
  saved->endOfRedZone = saved->caller;
  const uint32_t stack = noteStack(&saved->endOfRedZone);
  saved->endOfRedZone = original;
  return stack;
}

static void giveCounts(const Request* request, const uint64_t* counts) {
  for (size_t i = 0; i < MEMWALK_LEAK_COUNTS; ++i)
    *(unsigned long*)pointerTo(request->arguments[i]) = counts[i];
}

__attribute__((used)) void serveRequest(SavedState* saved) {
  const Request request = *saved->request;
  switch (request.number) {
    case MEMWALK_RUNNING_ON_VALGRIND: saved->result = 1; break;
    case MEMWALK_DO_LEAK_CHECK:
      latestCheck =
          checkNow(request.arguments[0] == 0 ? MEMWALK_CHECK_FULL : MEMWALK_CHECK_QUICK, saved);
      break;
    case MEMWALK_COUNT_LEAKS: giveCounts(&request, latestCheck.bytes); break;
    case MEMWALK_COUNT_LEAK_BLOCKS: giveCounts(&request, latestCheck.blocks); break;
    case MEMWALK_MALLOCLIKE_BLOCK:
    case MEMWALK_MEMPOOL_ALLOC: servePoolRequest(&request, stackOfRequest(saved), 0); break;
    default:
      if (memwalkIsLeakRequest(request.number))
        saved->result = servePoolRequest(&request, 0, saved->result);
  }
}

bool canEnterRequests(void) {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) && (features & bit_OSXSAVE) != 0;
}

// The compiler expects the vector registers to stay as they are, and libc's functions use them. The
// mask of xsave names those of x87, SSE, AVX and AVX-512, which take 2688 bytes. That area's header
// must be zeros.
// clang-format off
__attribute__((naked)) void enterRequest(void) {
  __asm__(
      ".cfi_def_cfa_offset 144; .cfi_offset %rip, -144;"
      "push %rbp; .cfi_def_cfa_offset 152; .cfi_offset %rbp, -152;"
      "mov %rsp, %rbp; .cfi_def_cfa_register %rbp;"
      ".irp name,rax,rbx,rcx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15; push %\\name; .endr;"
      "mov %rsp, %rdi;"
      "sub $2688, %rsp; and $-64, %rsp;"
      "xor %edx, %edx;"
      ".irp at,512,520,528,536,544,552,560,568; mov %rdx, \\at(%rsp); .endr;"
      "mov $0xe7, %eax; xsave64 (%rsp);"
      "call serveRequest;"
      "xor %edx, %edx; mov $0xe7, %eax; xrstor64 (%rsp);"
      "lea -104(%rbp), %rsp;"
      ".irp name,r15,r14,r13,r12,r11,r10,r9,r8,rdi,rsi,rcx,rbx,rax; pop %\\name; .endr;"
      "pop %rbp; .cfi_def_cfa %rsp, 144; .cfi_restore %rbp;"
      "mov 8(%rsp), %rdx;"
      "ret $136");
}
// clang-format on
#endif
