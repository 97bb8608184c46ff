// Turns Valgrind's client requests into calls of enterRequest, before a module's constructors run.
// A module is left as it is unless one of its requests bears on leaks. memwalk reports those that
// this could not serve.
#include "layout/client_requests.h"
#include "leak_check/request_entry.h"
#include "leak_check/table.h"
#include "preload/cfi.h"
#include "preload/modules.h"
#include "preload/startup.h"
#include "preload/symbols.h"

#if defined(__x86_64__)
void* memmem(const void* text, size_t bytes, const void* wanted, size_t wantedBytes);
char* strstr(const char* text, const char* wanted);

enum { kSiteBytes = sizeof MEMWALK_REQUEST_CODE_64 - 1 };

typedef struct __attribute__((packed)) {
  uint8_t skipRedZone[5];
  uint8_t pushDefault;
  uint8_t loadAddress[2];
  void (*address)(void);
  uint8_t call[2];
  uint8_t padding;
} Patch;
_Static_assert(sizeof(Patch) == kSiteBytes, "a patch takes the place of a request");

// lea -128(%rsp), %rsp; push %rdx; movabs $enterRequest, %rdx; call *%rdx; nop
static const Patch kPatch = {
    {0x48, 0x8d, 0x64, 0x24, kRedZoneBytes}, 0x52, {0x48, 0xba}, enterRequest, {0xff, 0xd2}, 0x90};

// The first request in `code` from `from` on, or null. The segment may have constants too, so only
// what an unwinding rule covers counts.
static uint8_t* findSite(const Image* image, Range code, uintptr_t from) {
  const ElfSegment* const index = findSegment(image, kUnwindSegment);
  while (index != NULL) {
    uint8_t* const site = memmem(pointerTo(from), code.start + code.bytes - from,
                                 MEMWALK_REQUEST_CODE_64, kSiteBytes);
    if (site == NULL) break;
    if (findRule(pointerTo(image->bias + index->address), (uintptr_t)site).kind != kNoRule)
      return site;
    from = (uintptr_t)site + kSiteBytes;
  }
  return NULL;
}

static bool bearsOnLeaks(const Image* image, Range code) {
  for (const uint8_t* site = findSite(image, code, code.start); site != NULL;
       site = findSite(image, code, (uintptr_t)site + kSiteBytes)) {
    if (memwalkBearsOnLeaks(pointerTo(code.start), (uintptr_t)site - code.start)) return true;
  }
  return false;
}

// Another library's constructor may have started a thread, which could be inside a request.
static bool hasOtherThreads(void) {
  const char* const isAlone = findExport("__libc_single_threaded");
  return isAlone != NULL && *isAlone == 0;
}

static void patchSites(const Image* image, Range code) {
  const uintptr_t first = code.start & -kPage;
  const size_t bytes = code.start + code.bytes - first;
  if (!canEnterRequests() ||
      isError(SYSTEM_CALL(kMprotect, first, bytes, kReadable | kWritable | kExecutable)))
    return;
  for (uint8_t* site = findSite(image, code, code.start); site != NULL;
       site = findSite(image, code, (uintptr_t)site + kSiteBytes)) {
    __builtin_memcpy(site, &kPatch, sizeof kPatch);
  }
  SYSTEM_CALL(kMprotect, first, bytes, kReadable | kExecutable);
  if (!lockAnnotations()) return;
  putAnnotation((Key){MEMWALK_ANNOTATION_SERVED, 0, code.start}, code.bytes, 0);
  unlockAnnotations();
}

static bool isLeftAlone(const Image* image) {
  static const char* const kFiles[] = {MEMWALK_GLIB_FILES, "/libc.so.", "/ld-linux"};
  for (size_t i = 0; i < COUNT(kFiles); ++i) {
    if (strstr(image->name, kFiles[i]) != NULL) return true;
  }
  return segmentHolding(image, (uintptr_t)&kPatch) != NULL;
}

static int serveModule(const Image* image, size_t infoBytes, void* context) {
  enum { kSegmentReads = 4 };
  (void)infoBytes;
  (void)context;
  if (isLeftAlone(image)) return 0;
  for (size_t i = 0; i < image->segmentCount; ++i) {
    const ElfSegment* const segment = &image->segments[i];
    const Range code = rangeOfSegment(image, segment);
    if (segment->type == kLoadSegment && segment->flags == (kSegmentReads | kSegmentExecutes) &&
        bearsOnLeaks(image, code))
      patchSites(image, code);
  }
  return 0;
}

static void serveFirstModules(void) {
  static bool wasCalled;
  if (wasCalled) return;
  wasCalled = true;
  shouldRecord();
  if (!hasOtherThreads()) dl_iterate_phdr(serveModule, NULL);
}

static bool isStartUpOver;

// A preloaded library's constructor runs after those of all the other libraries.
__attribute__((constructor)) static void endStartUp(void) {
  serveFirstModules();
  isStartUpOver = true;
}

// This is gprof's hook. If it is defined, the start-up code that the linker puts in each module
// calls it before that module's constructors, so no thread is in the module yet.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
EXPORTED void __gmon_start__(void) {
  if (!isStartUpOver) return serveFirstModules();
  Image image;
  // The program's own file has no name, and was among the first modules.
  if (findImage((uintptr_t)__builtin_return_address(0), &image) && image.name[0] != '\0')
    serveModule(&image, sizeof image, NULL);
}
#endif
