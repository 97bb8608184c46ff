#include "preload/redirect.h"

#include "preload/modules.h"
#include "preload/symbols.h"

// The pages that have been made writable. They stay so until other pages are written, or until
// finishRedirecting.
static struct {
  Range range;
  int protection;
} unprotected;

void finishRedirecting(void) {
  const Range range = unprotected.range;
  if (range.bytes != 0) SYSTEM_CALL(kMprotect, range.start, range.bytes, unprotected.protection);
  unprotected.range = (Range){0};
}

static bool unprotect(Range range, int protection) {
  if (range.start == unprotected.range.start) return true;
  finishRedirecting();
  if (isError(SYSTEM_CALL(kMprotect, range.start, range.bytes, protection | kWritable)))
    return false;
  unprotected.range = range;
  unprotected.protection = protection;
  return true;
}

static void overwrite(uintptr_t* place, uintptr_t value) {
  const uintptr_t address = (uintptr_t)place;
  const uintptr_t page = address & -kPage;
  Image image;
  if (address % kWord != 0 || !findImage(address, &image)) return;
  const ElfSegment* const segment = segmentHolding(&image, address);
  const uint32_t flags = segment->flags;
  const ElfSegment* const relro = findSegment(&image, kRelroSegment);
  const Range readOnly = relro != NULL ? rangeOfSegment(&image, relro) : (Range){0};
  const bool isRelro = holds(readOnly, address) && page + kPage <= readOnly.start + readOnly.bytes;
  const bool isWritable = (flags & kSegmentWrites) != 0 && !isRelro;
  const int protection = kReadable | ((flags & kSegmentExecutes) != 0 ? kExecutable : 0);
  // To unprotect only part of a read-only segment would split its mapping for good.
  const Range whole = isRelro ? (Range){page, kPage} : rangeOfSegment(&image, segment);
  const uintptr_t start = whole.start & -kPage;
  if (isWritable || unprotect((Range){start, whole.start + whole.bytes - start}, protection))
    *place = value;
}

static void rebind(const LinkMap* module, uintptr_t tableTag, uintptr_t bytesTag, Range code,
                   const Redirection* list, size_t count) {
  enum { kSymbolShift = BY_WORD_SIZE(32, 8) };
  const ElfRelocation* const table = dynamicTable(module, tableTag);
  const ElfSymbol* const symbols = dynamicTable(module, kSymbolsTag);
  const char* const names = dynamicTable(module, kNamesTag);
  const size_t relocations = dynamicValue(module, bytesTag) / sizeof *table;
  for (size_t i = 0; i < relocations; ++i) {
    const size_t symbol = table[i].info >> kSymbolShift;
    uintptr_t* const place = pointerTo(module->bias + table[i].offset);
    if (symbol == 0 || (uintptr_t)place % kWord != 0 || !holds(code, *place)) continue;
    for (const Redirection* each = list; each < list + count; ++each) {
      if (*place == (uintptr_t)each->original &&
          __builtin_strcmp(names + symbols[symbol].name, each->name) == 0)
        overwrite(place, (uintptr_t)each->wrapper);
    }
  }
}

void redirectSymbol(const LinkMap* module, Redirection* redirection) {
  ElfSymbol* symbol = findSymbol(module, redirection->name);
  if (symbol == NULL) return;
  const uintptr_t value = symbol->value;
  redirection->original = addressOf((Definition){module, symbol});
  if (redirection->original != pointerTo(module->bias + value)) return;  // an ifunc
  for (size_t i = 0; (symbol = findVersion(module, redirection->name, i)) != NULL; ++i) {
    if (symbol->value == value)
      overwrite(&symbol->value, (uintptr_t)redirection->wrapper - module->bias);
  }
}

void redirectBindings(const LinkMap* module, const Redirection* list, size_t count) {
  const Range code = rangeOfModuleAt(module->dynamic);
  for (const LinkMap* user = firstModule(); user != NULL; user = user->next) {
    if (user == module) continue;
    rebind(user, kRelocationsTag, kRelocationBytesTag, code, list, count);
    rebind(user, kCallsTag, kCallBytesTag, code, list, count);
  }
}
