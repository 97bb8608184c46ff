// An allocator that memwalk has never heard of, which takes its memory from the kernel. With
// WRAPPER it only passes each call on to glibc. With MARKER it exports that name too.
#include <stddef.h>
#include <sys/mman.h>

#ifdef WRAPPER
void* __libc_malloc(size_t bytes);  // NOLINT(bugprone-reserved-identifier)

void* malloc(size_t bytes) { return __libc_malloc(bytes); }
#else
void* malloc(size_t bytes) {
  static char* next;
  if (next == NULL)
    next = mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* const block = next;
  next += (bytes + 15) & ~(size_t)15;
  return block;
}
#endif

#ifdef MARKER
void MARKER(void) {}
#endif
