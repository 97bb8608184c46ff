// The parts of ELF and of the loader's interface that this library reads.
#pragma once

#include "preload/system.h"

typedef struct {
  uint8_t identity[16];
  uint16_t type, machine;
  uint32_t version;
  uintptr_t entry, segmentsOffset, sectionsOffset;
  uint32_t flags;
  uint16_t headerBytes, segmentBytes, segmentCount;
} ElfHeader;

#if defined(__x86_64__)
typedef struct {
  uint32_t type, flags;
  uintptr_t offset, address, physical, fileBytes, bytes, alignment;
} ElfSegment;
typedef struct {
  uint32_t name;
  uint8_t info, other;
  uint16_t section;
  uintptr_t value, bytes;
} ElfSymbol;
typedef struct {
  uintptr_t offset, info, addend;
} ElfRelocation;
#else
typedef struct {
  uintptr_t type, offset, address, physical, fileBytes, bytes, flags, alignment;
} ElfSegment;
typedef struct {
  uintptr_t name, value, bytes;
  uint8_t info, other;
  uint16_t section;
} ElfSymbol;
typedef struct {
  uintptr_t offset, info;
} ElfRelocation;
#endif

typedef struct {
  uintptr_t tag, value;
} ElfDynamic;

enum { kLoadSegment = 1, kDynamicSegment = 2, kNoteSegment = 4 };
enum { kUnwindSegment = 0x6474e550, kRelroSegment = 0x6474e552 };
enum { kSegmentExecutes = 1, kSegmentWrites = 2 };
enum { kHashTag = 4, kNamesTag = 5, kSymbolsTag = 6, kGnuHashTag = 0x6ffffef5 };
enum { kCallsTag = 23, kCallBytesTag = 2, kVersionsTag = 0x6ffffff0 };
enum { kRelocationsTag = BY_WORD_SIZE(7, 17), kRelocationBytesTag = BY_WORD_SIZE(8, 18) };
#define ELF_MAGIC "\177ELF"

// The public part of struct link_map.
typedef struct LinkMap {
  uintptr_t bias;
  const char* name;
  const ElfDynamic* dynamic;
  const struct LinkMap* next;
} LinkMap;

// The beginning of struct dl_phdr_info.
typedef struct {
  uintptr_t bias;
  const char* name;
  const ElfSegment* segments;
  uint16_t segmentCount;
} Image;

// NOLINTBEGIN(readability-identifier-naming)
int dl_iterate_phdr(int (*visit)(const Image*, size_t, void*), void* context);
unsigned long getauxval(unsigned long type);
// NOLINTEND(readability-identifier-naming)

// An entry of the auxiliary vector, or 0. Unlike getauxval, it leaves errno alone if there is none.
static inline uintptr_t auxiliaryValue(unsigned long type) {
  const int error = *__errno_location();
  const uintptr_t value = getauxval(type);
  *__errno_location() = error;
  return value;
}

static inline const ElfSegment* findSegment(const Image* image, uint32_t type) {
  for (size_t i = 0; i < image->segmentCount; ++i) {
    if (image->segments[i].type == type) return &image->segments[i];
  }
  return NULL;
}

static inline Range rangeOfSegment(const Image* image, const ElfSegment* segment) {
  return (Range){image->bias + segment->address, segment->bytes};
}

static inline const ElfSegment* segmentHolding(const Image* image, uintptr_t address) {
  for (size_t i = 0; i < image->segmentCount; ++i) {
    const ElfSegment* const segment = &image->segments[i];
    if (segment->type == kLoadSegment && holds(rangeOfSegment(image, segment), address))
      return segment;
  }
  return NULL;
}
