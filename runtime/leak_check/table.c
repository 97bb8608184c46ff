// The index is a treap whose priorities are hashes of the positions. Position 0 stands for none.
#include "leak_check/table.h"

#include "preload/clock.h"

volatile struct MemwalkAnnotations annotations
    __attribute__((aligned(MEMWALK_ANNOTATIONS_ALIGNMENT))) = {.magic = MEMWALK_ANNOTATIONS_MAGIC};

static Annotation* table;
static size_t capacity;
static uint32_t root;
static uint32_t firstUnused;  // they are linked by `left`

// The kernel zeroes this page in a forked child. Another thread may have been changing the index,
// so the child builds it again.
static struct {
  bool isLocked;
  bool isIndexed;
} __attribute__((aligned(kPage))) process;

static THREAD_LOCAL volatile bool holdsLock;

static Key keyAt(uint32_t position) {
  const Annotation* const annotation = &table[position];
  return (Key){annotation->kind, ~annotation->invertedOwner, startOf(annotation)};
}

static bool precedes(Key a, Key b) {
  if (a.kind != b.kind) return a.kind < b.kind;
  return a.owner != b.owner ? a.owner < b.owner : a.start < b.start;
}

static uint32_t priorityAt(uint32_t position) {
  position *= 0x9e3779b1;
  return (position ^ position >> 15) * 0x85ebca6b;
}

static uint32_t* linkTowards(uint32_t from, Key key) {
  return precedes(key, keyAt(from)) ? &table[from].left : &table[from].right;
}

static void addToIndex(uint32_t position) {
  const Key key = keyAt(position);
  uint32_t* link = &root;
  while (*link != 0 && priorityAt(*link) > priorityAt(position)) link = linkTowards(*link, key);
  uint32_t rest = *link;
  *link = position;
  uint32_t* before = &table[position].left;
  uint32_t* after = &table[position].right;
  while (rest != 0) {
    uint32_t** const side = precedes(key, keyAt(rest)) ? &after : &before;
    **side = rest;
    *side = linkTowards(rest, key);
    rest = **side;
  }
  *before = *after = 0;
}

static void addToUnused(uint32_t position) {
  PUBLISH(table[position].kind, MEMWALK_ANNOTATION_UNUSED);
  table[position].left = firstUnused;
  firstUnused = position;
}

static COLD void buildIndex(void) {
  SYSTEM_CALL(kMadvise, &process, kPage, kWipeOnFork);
  root = firstUnused = 0;
  for (uint32_t position = 1; position < annotations.count; ++position) {
    if (table[position].kind == MEMWALK_ANNOTATION_UNUSED) {
      addToUnused(position);
    } else {
      addToIndex(position);
    }
  }
  process.isIndexed = true;
}

// A garbage collector may suspend the thread that holds the lock, and then call free itself. So the
// wait has a limit, and none once the annotations are known to be incomplete.
static bool awaitLock(void) {
  enum { kMostMicroseconds = 5000000 };
  for (uint32_t waited = 0; __atomic_exchange_n(&process.isLocked, true, __ATOMIC_ACQUIRE);
       waited += sleepBriefly()) {
    if (waited >= kMostMicroseconds || annotations.anyIsMissing) return false;
  }
  return true;
}

bool lockAnnotations(void) {
  if (holdsLock) {
    annotations.anyIsMissing = true;
    return false;
  }
  holdsLock = true;
  if (!awaitLock()) {
    holdsLock = false;
    annotations.anyIsMissing = true;
    return false;
  }
  if (UNLIKELY(!process.isIndexed)) buildIndex();
  return true;
}

void unlockAnnotations(void) {
  PUBLISH(process.isLocked, false);
  holdsLock = false;
}

// Null if there is no memory.
static void* mapCopy(const void* source, size_t bytes, size_t room) {
  const long address = mapMemory(room, kReadable | kWritable, kMapPrivate | kMapAnonymous, -1, 0);
  if (isError(address)) {
    annotations.anyIsMissing = true;
    return NULL;
  }
  if (bytes != 0) __builtin_memcpy(pointerTo(address), source, bytes);
  return pointerTo(address);
}

static COLD bool grow(void) {
  enum { kFirstCapacity = 512 };
  const size_t oldBytes = capacity * sizeof *table;
  const size_t wanted = capacity == 0 ? kFirstCapacity : 2 * capacity;
  Annotation* const old = table;
  Annotation* const larger = mapCopy(old, oldBytes, wanted * sizeof *table);
  if (larger == NULL) return false;
  PUBLISH(table, larger);
  annotations.table = (uintptr_t)larger;
  PUBLISH(capacity, wanted);
  if (old != NULL) SYSTEM_CALL(kMunmap, old, oldBytes, 0);
  return true;
}

static uint32_t takePosition(void) {
  uint32_t position = firstUnused;
  if (position != 0) {
    firstUnused = table[position].left;
    return position;
  }
  position = annotations.count == 0 ? 1 : annotations.count;
  if (position >= capacity && !grow()) return 0;
  annotations.count = position + 1;
  return position;
}

void putAnnotation(Key key, size_t bytes, uint32_t stack) {
  removeAnnotation(findAnnotation(key));
  const uint32_t position = takePosition();
  if (position == 0) return;
  table[position] = (Annotation){.invertedOwner = ~(uint64_t)key.owner,
                                 .invertedStart = ~(uint64_t)key.start,
                                 .bytes = bytes,
                                 .stack = stack};
  PUBLISH(table[position].kind, key.kind);
  addToIndex(position);
}

Annotation* findAnnotationFrom(Key key) {
  uint32_t found = 0;
  for (uint32_t position = root; position != 0;) {
    const bool isBefore = precedes(keyAt(position), key);
    if (!isBefore) found = position;
    position = isBefore ? table[position].right : table[position].left;
  }
  const bool isAlike =
      found != 0 && keyAt(found).kind == key.kind && keyAt(found).owner == key.owner;
  return isAlike ? &table[found] : NULL;
}

Annotation* findAnnotation(Key key) {
  Annotation* const found = findAnnotationFrom(key);
  return found != NULL && startOf(found) == key.start ? found : NULL;
}

void removeAnnotation(Annotation* annotation) {
  if (annotation == NULL) return;
  const uint32_t position = annotation - table;
  uint32_t* link = &root;
  while (*link != position) link = linkTowards(*link, keyAt(position));
  uint32_t before = annotation->left;
  uint32_t after = annotation->right;
  while (before != 0 && after != 0) {
    if (priorityAt(before) > priorityAt(after)) {
      *link = before;
      link = &table[before].right;
      before = *link;
    } else {
      *link = after;
      link = &table[after].left;
      after = *link;
    }
  }
  *link = before != 0 ? before : after;
  addToUnused(position);
}

void publishText(volatile struct MemwalkAnnotationText* place, const char* text) {
  const size_t bytes = text != NULL ? __builtin_strlen(text) : 0;
  if (bytes == 0) return;
  place->address = (uintptr_t)mapCopy(text, bytes, bytes);
  place->bytes = place->address != 0 ? bytes : 0;
}
