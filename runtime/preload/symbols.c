#include "preload/symbols.h"

extern const struct {
  int version;
  const LinkMap* first;
} _r_debug;
extern const ElfDynamic _DYNAMIC[] __attribute__((visibility("hidden")));

const LinkMap* firstModule(void) { return _r_debug.first; }

const LinkMap* ownModule(void) {
  const LinkMap* module = firstModule();
  while (module != NULL && module->dynamic != _DYNAMIC) module = module->next;
  return module;
}

uintptr_t dynamicValue(const LinkMap* module, uintptr_t tag) {
  for (const ElfDynamic* entry = module->dynamic; entry != NULL && entry->tag != 0; ++entry) {
    if (entry->tag == tag) return entry->value;
  }
  return 0;
}

// The loader relocates these in place, unless they are read-only, as the vDSO's are.
void* dynamicTable(const LinkMap* module, uintptr_t tag) {
  const uintptr_t value = dynamicValue(module, tag);
  return pointerTo(value != 0 && value < module->bias ? module->bias + value : value);
}

static ElfSymbol* symbolIfNamed(const LinkMap* module, uint32_t index, const char* name) {
  ElfSymbol* const symbol = (ElfSymbol*)dynamicTable(module, kSymbolsTag) + index;
  const char* const text = (const char*)dynamicTable(module, kNamesTag) + symbol->name;
  return symbol->section != 0 && startsWith(text, name) && startsWith(name, text) ? symbol : NULL;
}

static ElfSymbol* searchGnuHash(const LinkMap* module, const uint32_t* table, const char* name,
                                size_t skipped) {
  enum { kSeed = 5381, kFactor = 33, kHeaderWords = 4 };
  uint32_t hash = kSeed;
  for (const char* each = name; *each != '\0'; ++each) hash = hash * kFactor + (uint8_t)*each;
  const uint32_t bucketCount = table[0];
  const uint32_t firstHashed = table[1];
  const uint32_t* const buckets = table + kHeaderWords + table[2] * (kWord / sizeof *table);
  if (bucketCount == 0) return NULL;
  for (uint32_t index = buckets[hash % bucketCount]; index != 0; ++index) {
    const uint32_t link = buckets[bucketCount + index - firstHashed];
    ElfSymbol* const symbol = (link | 1) == (hash | 1) ? symbolIfNamed(module, index, name) : NULL;
    if (symbol != NULL && skipped-- == 0) return symbol;
    if ((link & 1) != 0) break;
  }
  return NULL;
}

static ElfSymbol* searchOldHash(const LinkMap* module, const uint32_t* table, const char* name,
                                size_t skipped) {
  const uint32_t topBits = 0xf0000000;
  uint32_t hash = 0;
  for (const char* each = name; *each != '\0'; ++each) {
    hash = (hash << 4) + (uint8_t)*each;
    hash = (hash ^ (hash & topBits) >> 24) & ~topBits;
  }
  const uint32_t bucketCount = table[0];
  const uint32_t* const buckets = table + 2;
  if (bucketCount == 0) return NULL;
  for (uint32_t index = buckets[hash % bucketCount]; index != 0;
       index = buckets[bucketCount + index]) {
    ElfSymbol* const symbol = symbolIfNamed(module, index, name);
    if (symbol != NULL && skipped-- == 0) return symbol;
  }
  return NULL;
}

ElfSymbol* findVersion(const LinkMap* module, const char* name, size_t number) {
  const uint32_t* const gnu = dynamicTable(module, kGnuHashTag);
  if (gnu != NULL) return searchGnuHash(module, gnu, name, number);
  const uint32_t* const old = dynamicTable(module, kHashTag);
  return old != NULL ? searchOldHash(module, old, name, number) : NULL;
}

ElfSymbol* findSymbol(const LinkMap* module, const char* name) {
  enum { kNotDefault = 0x8000 };
  ElfSymbol* const first = findVersion(module, name, 0);
  const uint16_t* const versions = first != NULL ? dynamicTable(module, kVersionsTag) : NULL;
  ElfSymbol* symbol = first;
  for (size_t i = 1; versions != NULL && symbol != NULL; symbol = findVersion(module, name, i++)) {
    const size_t index = symbol - (ElfSymbol*)dynamicTable(module, kSymbolsTag);
    if ((versions[index] & kNotDefault) == 0) return symbol;
  }
  return first;
}

Definition findDefinition(const LinkMap* from, const char* name) {
  for (const LinkMap* module = from; module != NULL; module = module->next) {
    ElfSymbol* const symbol = module->dynamic != _DYNAMIC ? findSymbol(module, name) : NULL;
    if (symbol != NULL) return (Definition){module, symbol};
  }
  return (Definition){0};
}

void* addressOf(Definition definition) {
  enum { kTypeMask = 0xf, kIndirectFunction = 10 };
  if (definition.module == NULL) return NULL;
  void* const address = pointerTo(definition.module->bias + definition.symbol->value);
  const bool isIndirect = (definition.symbol->info & kTypeMask) == kIndirectFunction;
  return isIndirect ? ((void* (*)(void))address)() : address;
}
