#include "preload/sites.h"

#include "preload/modules.h"
#include "preload/state.h"

// Open addressing, read without the lock. The key of a site whose module is gone is inverted.
typedef struct {
  size_t mask;
  size_t count;
  Site slots[];
} SiteTable;

static union {
  SiteTable table;
  char withOneSlot[sizeof(SiteTable) + sizeof(Site)];
} noSites;
static SiteTable* sites = &noSites.table;

void forgetSites(void) { sites = &noSites.table; }

static inline size_t firstSlot(uintptr_t key) {
  return (uint32_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static bool isUnloaded(const Site* site) { return (site->module >> 31) != 0; }
static uintptr_t liveKey(const Site* site) { return isUnloaded(site) ? ~site->key : site->key; }

// The slot of the site, whether or not its module is still loaded, or else the empty slot for it.
static Site* slotFor(SiteTable* table, uintptr_t key, uint32_t module) {
  for (size_t i = firstSlot(key);; ++i) {
    Site* const slot = &table->slots[i & table->mask];
    if (slot->key == 0 || slot->key == key || (slot->key == ~key && slot->module == ~module))
      return slot;
  }
}

static bool makeRoomForSite(void) {
  enum { kLeastSlots = 1024, kSlotsPerSite = 4 };
  if (sites->count * kSlotsPerSite < sites->mask) return true;
  const size_t slots = sites->mask == 0 ? kLeastSlots : 2 * (sites->mask + 1);
  SiteTable* const table = allocateScratch(sizeof *table + slots * sizeof(Site));
  if (table == NULL) return false;
  *table = (SiteTable){slots - 1, sites->count};
  for (const Site* site = sites->slots; site <= sites->slots + sites->mask; ++site) {
    if (site->key == 0) continue;
    size_t i = firstSlot(liveKey(site));
    while (table->slots[i & table->mask].key != 0) ++i;
    table->slots[i & table->mask] = *site;
  }
  PUBLISH(sites, table);
  return true;
}

static Rule ruleBefore(uintptr_t key, const Module* module, const Image* image) {
  const Rule rule = findRule(module->unwindIndex, key - 1);
  if (rule.kind != kNoRule) return rule;
  // The loader's entry point, which runs constructors, has no unwinding rule.
  if (holds(recorder.loader, key)) return (Rule){.kind = kOutermost};
  const bool isReadable =
      segmentHolding(image, key - 1) == segmentHolding(image, key + kTrampolineBytes);
  return isReadable ? findTrampolineRule(pointerTo(key)) : rule;
}

static const Site* addSite(uintptr_t key, bool isInterrupted, const Image* image) {
  const Module* const module = image != NULL ? noteModule(image) : &(Module){0};
  if (module == NULL || !makeRoomForSite()) return NULL;
  Site* const slot = slotFor(sites, key, module->number);
  if (slot->key == key) return slot;
  if (slot->key == 0) {
    const struct MemwalkRecordedSite record = {key - isInterrupted, module->number, isInterrupted};
    if (appendItem(MEMWALK_SITES, &record, sizeof record, &slot->number) == NULL) return NULL;
    ++sites->count;
  }
  slot->module = module->number;
  slot->rule = image != NULL ? ruleBefore(key, module, image) : (Rule){0};
  PUBLISH(slot->key, key);
  return slot;
}

static COLD const Site* lockAndAddSite(uintptr_t key, bool isInterrupted) {
  Image image;
  const bool isInModule = findImage(key - 1, &image);
  if (!lockStore()) return NULL;
  const Site* const site = addSite(key, isInterrupted, isInModule ? &image : NULL);
  unlockStore();
  return site;
}

// The rule is that of the byte before the key. No call ends one byte into an instruction, so the
// keys of interrupted instructions are distinct from those of return addresses.
INLINE const Site* findSite(uintptr_t address, bool isInterrupted) {
  const uintptr_t key = address + isInterrupted;
  const SiteTable* const table = LOAD(sites);
  for (size_t i = firstSlot(key);; ++i) {
    const Site* const slot = &table->slots[i & table->mask];
    const uintptr_t found = LOAD(slot->key);
    if (LIKELY(found == key)) return slot;
    if (found == 0) return lockAndAddSite(key, isInterrupted);
  }
}

COLD void noteFreeByLoader(const void* block) {
  if (!isNameOfModule(block) || !lockStore()) return;
  const Module* const module = noteUnloading(block);
  for (Site* site = sites->slots; module != NULL && site <= sites->slots + sites->mask; ++site) {
    if (site->key == 0 || site->module != module->number) continue;
    PUBLISH(site->key, ~site->key);
    site->module = ~site->module;
  }
  unlockStore();
}
