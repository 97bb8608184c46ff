#include "preload/modules.h"

#include "preload/symbols.h"

// struct dl_find_object
typedef struct {
  uint64_t flags;
  const ElfHeader* start;
  const void* end;
  const LinkMap* module;
  uint64_t rest[12];
} FoundObject;

uint32_t unloadCount;
static Module* modules;
static int (*findObject)(void*, FoundObject*);  // takes no lock; since glibc 2.35

void findLoaderCalls(void) { findObject = findExport("_dl_find_object"); }

void forgetModules(void) { modules = NULL; }

typedef struct {
  uintptr_t address;
  Image* image;
} Search;

static int takeIfHolding(const Image* image, size_t bytes, void* context) {
  (void)bytes;
  const Search* const search = context;
  if (segmentHolding(image, search->address) == NULL) return 0;
  *search->image = *image;
  return 1;
}

bool findImage(uintptr_t address, Image* image) {
  enum { kProgramSegments = 3, kProgramSegmentCount = 5 };
  if (findObject != NULL) {
    FoundObject found;
    if (findObject(pointerTo(address), &found) != 0) return false;
    *image = (Image){.bias = found.module->bias, .name = found.module->name};
    const ElfHeader* const header = found.start;
    if (found.module == firstModule()) {
      image->segments = pointerTo(getauxval(kProgramSegments));
      image->segmentCount = getauxval(kProgramSegmentCount);
    } else if (startsWith((const char*)header, ELF_MAGIC) &&
               header->segmentsOffset + header->segmentCount * sizeof(ElfSegment) <= kPage) {
      image->segments = (const void*)((const char*)header + header->segmentsOffset);
      image->segmentCount = header->segmentCount;
    }
    if (segmentHolding(image, address) != NULL) return true;
  }
  return dl_iterate_phdr(takeIfHolding, &(Search){address, image}) != 0;
}

static Range rangeOfImage(const Image* image) {
  uintptr_t start = UINTPTR_MAX;
  uintptr_t end = 0;
  for (size_t i = 0; i < image->segmentCount; ++i) {
    if (image->segments[i].type != kLoadSegment) continue;
    const Range range = rangeOfSegment(image, &image->segments[i]);
    start = least(start, range.start & -kPage);
    end = roundUp(range.start + range.bytes, kPage);
  }
  return (Range){start, end - start};
}

Range rangeOfModuleAt(const void* address) {
  Image image;
  return findImage((uintptr_t)address, &image) ? rangeOfImage(&image) : (Range){0};
}

static void readBuildId(const Image* image, const ElfSegment* notes,
                        struct MemwalkRecordedModule* record) {
  enum { kBuildIdNote = 3 };
  const Range range = rangeOfSegment(image, notes);
  const size_t unit = notes->alignment == 8 ? 8 : 4;
  if (segmentHolding(image, range.start) == NULL) return;
  for (uintptr_t next = range.start; holds(range, next + 4 * sizeof(uint32_t));) {
    const struct {
      uint32_t nameBytes, bytes, type;
      char name[];
    }* const note = pointerTo(next);
    const uintptr_t value = roundUp((uintptr_t)note->name + note->nameBytes, unit);
    if (note->type == kBuildIdNote && startsWith(note->name, "GNU") &&
        note->bytes <= sizeof record->buildId) {
      record->buildIdBytes = note->bytes;
      __builtin_memcpy(record->buildId, pointerTo(value), note->bytes);
    }
    next = roundUp(value + note->bytes, unit);
  }
}

static void readPath(const char* name, char* path, size_t room) {
  if (*name == '\0') name = recording->program;
  if (*name != '/' && __builtin_strchr(name, '/') != NULL &&
      !isError(SYSTEM_CALL(kGetcwd, path, room, 0)))
    appendText(path, room, "/");
  appendText(path, room, name);
}

static Module* findOrAdd(struct MemwalkRecordedModule* record) {
  for (Module* module = modules; module != NULL; module = module->next) {
    record->generation = module->record->generation;
    if (__builtin_memcmp(record, module->record, sizeof *record) == 0) return module;
  }
  record->generation = unloadCount;
  Module* const module = allocateScratch(sizeof *module);
  if (module == NULL) return NULL;
  module->record = appendItem(MEMWALK_MODULES, record, sizeof *record, &module->number);
  if (module->record == NULL) return NULL;
  module->next = modules;
  PUBLISH(modules, module);
  return module;
}

Module* noteModule(const Image* image) {
  const Range range = rangeOfImage(image);
  for (Module* module = modules; module != NULL; module = module->next) {
    if (module->loaderName != NULL && module->record->start == range.start) return module;
  }
  static struct MemwalkRecordedModule record;  // too big for a small stack
  __builtin_memset(&record, 0, sizeof record);
  record.start = range.start;
  record.end = (uint64_t)range.start + range.bytes;
  record.bias = image->bias;
  readPath(image->name, record.path, sizeof record.path);
  for (size_t i = 0; i < image->segmentCount; ++i) {
    if (image->segments[i].type == kNoteSegment) readBuildId(image, &image->segments[i], &record);
  }
  Module* const module = findOrAdd(&record);
  if (module == NULL) return NULL;
  const ElfSegment* const index = findSegment(image, kUnwindSegment);
  module->unwindIndex = index != NULL ? pointerTo(image->bias + index->address) : NULL;
  module->record->isLoaded = true;
  PUBLISH(module->loaderName, image->name);
  return module;
}

static Module* moduleNamedBy(const void* block) {
  Module* module = LOAD(modules);
  while (module != NULL && LOAD(module->loaderName) != block) module = module->next;
  return module;
}

bool isNameOfModule(const void* block) { return moduleNamedBy(block) != NULL; }

Module* noteUnloading(const void* loaderName) {
  Module* const module = moduleNamedBy(loaderName);
  if (module == NULL) return NULL;
  module->record->isLoaded = false;
  PUBLISH(module->loaderName, NULL);
  PUBLISH(unloadCount, unloadCount + 1);
  return module;
}
