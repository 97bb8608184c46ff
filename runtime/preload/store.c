#include "preload/store.h"

#include "preload/clock.h"
#include "preload/seccomp_filters.h"

Recording* recording;
bool isRecording;

static struct MemwalkRecorderAnchor anchor
    __attribute__((used, aligned(MEMWALK_RECORDER_ALIGNMENT))) = {
        .magic = MEMWALK_RECORDER_MAGIC, .version = MEMWALK_RECORDING_VERSION};

// The unused end of the newest segment.
typedef struct {
  char* next;
  size_t room;
  uint64_t total;
} Arena;

static struct {
  Arena tables, scratch;
  Chunk* newest[MEMWALK_TABLES];
  FileStatus file;
  int lock __attribute__((aligned(kCacheLine)));
} store;

static char program[MEMWALK_RECORDED_PATH_BYTES];

uint64_t runId(void) { return anchor.run; }

INLINE bool isHeaderIntact(void) { return recording->run == anchor.run; }

void announceStop(enum MemwalkRecordingStop reason) {
  anchor.stop = reason;
  if (recording == NULL || !isHeaderIntact()) return;
  recording->stopError = anchor.stopError;
  recording->stop = reason;
}

void stopRecording(enum MemwalkRecordingStop reason, long error) {
  PUBLISH(isRecording, false);
  if (anchor.stop != MEMWALK_STILL_RECORDING) return;
  anchor.stopError = error == kForbidden ? 0 : error;
  announceStop(error == kForbidden ? MEMWALK_STOPPED_BY_SECCOMP : reason);
}

// A garbage collector may suspend the thread that holds the lock, and then call mmap itself. So the
// wait has a limit.
bool lockStore(void) {
  enum { kSpins = 200, kMostMicroseconds = 5000000 };
  for (uint32_t tries = 0, waited = 0; waited < kMostMicroseconds && LOAD(isRecording); ++tries) {
    if (LOAD(store.lock) == 0 && __atomic_exchange_n(&store.lock, 1, __ATOMIC_ACQUIRE) == 0)
      return true;
    __builtin_ia32_pause();
    if (tries >= kSpins) waited += sleepBriefly();
  }
  stopRecording(MEMWALK_STOPPED_BY_LOCK, 0);
  return false;
}

void unlockStore(void) { PUBLISH(store.lock, 0); }

bool isStoreInFile(void) { return anchor.path[0] != '\0'; }

Range restOfFileSegment(uintptr_t address) {
  for (size_t i = 0; isStoreInFile() && i < LOAD(anchor.segmentCount); ++i) {
    const Range range = {anchor.segments[i].address, anchor.segments[i].bytes};
    if (anchor.segments[i].offset != MEMWALK_SCRATCH && holds(range, address))
      return (Range){address & -kPage, range.start + range.bytes - (address & -kPage)};
  }
  return (Range){0};
}

static bool isSameFile(FileStatus status) {
  return status.device == store.file.device && status.inode == store.file.inode;
}

bool isPathStillOurs(void) {
  const long file = openFile(anchor.path, 0);
  if (isError(file)) return false;
  const FileStatus status = statusOf(file);
  uint64_t head[offsetof(Recording, run) / sizeof(uint64_t) + 1] = {0};
  const bool isOurs = isSameFile(status) && (SYSTEM_CALL(kRead, file, head, sizeof head) == 0 ||
                                             head[COUNT(head) - 1] == anchor.run);
  closeFile(file);
  return isOurs;
}

static long appendZeros(long file, uint64_t wantedSize) {
  static char zeros[kPage];
  long result = SYSTEM_CALL(kSeek, file, 0, kFromEnd);
  for (uint64_t size = (uintptr_t)result; !isError(result) && size < wantedSize; size += result) {
    result = SYSTEM_CALL(kWrite, file, zeros, least(kPage, wantedSize - size));
    if (result == 0) return -kNoSpace;
  }
  return isError(result) ? result : 0;
}

// This allocates disk blocks, because a write to a hole would fault on a full disk. It checks the
// file size limit first, because exceeding that raises SIGXFSZ.
static long lengthen(long file, uint64_t offset, size_t bytes) {
  if (!isAlwaysAllowed(kPrlimit)) return -kForbidden;
  if (offset + bytes > softLimit(kFileSizeLimit, 0)) return -kFileTooBig;
  // On tmpfs a signal can undo the whole call, so under a profiler's timer it might never finish.
  enum { kMostTries = 8 };
  long result = -kInterrupted;
  for (int i = 0; i < kMostTries && result == -kInterrupted; ++i) {
    result = BY_WORD_SIZE(systemCall6(kFallocate, file, 0, offset, bytes, 0, 0),
                          systemCall6(kFallocate, file, 0, offset, offset >> 32, bytes, 0));
  }
  return result == -kNotSupported || result == -kInterrupted ? appendZeros(file, offset + bytes)
                                                             : result;
}

// The file is opened each time, because the program would see a descriptor that we kept, and might
// close it.
static long mapMoreOfFile(uint64_t offset, size_t bytes) {
  const bool mayOpen = isAlwaysAllowed(kFstat) && isAlwaysAllowed(kClose);
  const long file =
      mayOpen ? openFile(anchor.path, kReadWrite | (offset == 0 ? kTruncate : 0)) : -kForbidden;
  long result = file;
  if (!isError(file)) {
    const FileStatus status = statusOf(file);
    if (offset == 0) store.file = status;
    const bool isShort = isSameFile(status) && status.bytes < offset;
    if (isShort) stopRecording(MEMWALK_STOPPED_BY_TRUNCATION, 0);
    result = isSameFile(status) && !isShort ? lengthen(file, offset, bytes) : -kStaleFile;
  }
  if (isError(result)) {
    stopRecording(MEMWALK_STOPPED_BY_FILE, -result);
  } else {
    result = mapMemory(bytes, kReadable | kWritable, kMapShared, file, offset);
  }
  if (!isError(file)) closeFile(file);
  return result;
}

static COLD bool addSegment(Arena* arena, size_t needed) {
  enum { kGrowthShift = 3 };
  if (anchor.segmentCount == MEMWALK_RECORDER_SEGMENTS) {
    stopRecording(MEMWALK_STOPPED_BY_CAPACITY, 0);
    return false;
  }
  const bool isScratch = arena == &store.scratch;
  // The header has a page to itself, so that the reason for stopping can be written even on a full
  // disk.
  const size_t usual = !isScratch && arena->total == 0
                           ? kPage
                           : MEMWALK_RECORDER_LEAST_SEGMENT_BYTES + (arena->total >> kGrowthShift);
  const size_t bytes = roundUp(needed > usual ? needed : usual, kPage);
  const long address =
      !isScratch && isStoreInFile()
          ? mapMoreOfFile(arena->total, bytes)
          : mapMemory(bytes, kReadable | kWritable, kMapPrivate | kMapAnonymous, -1, 0);
  if (isError(address)) {
    stopRecording(MEMWALK_STOPPED_BY_MEMORY, -address);
    return false;
  }
  // The tables are sparse. This also keeps the kernel from merging them with the program's memory.
  SYSTEM_CALL(kMadvise, address, bytes, kNoHugePages);
  anchor.segments[anchor.segmentCount] = (struct MemwalkRecorderSegment){
      (uintptr_t)address, bytes, isScratch ? MEMWALK_SCRATCH : arena->total};
  PUBLISH(anchor.segmentCount, anchor.segmentCount + 1);
  PUBLISH(arena->room, 0);
  arena->next = pointerTo(address);
  arena->total += bytes;
  PUBLISH(arena->room, bytes);
  return true;
}

static void* allocate(Arena* arena, size_t bytes) {
  bytes = roundUp(bytes, kCacheLine);
  if (bytes > arena->room && !addSegment(arena, bytes)) return NULL;
  char* const memory = arena->next;
  arena->room -= bytes;
  PUBLISH(arena->next, memory + bytes);
  return memory;
}

void* allocateScratch(size_t bytes) { return allocate(&store.scratch, bytes); }

Chunk* addChunk(enum MemwalkTable table, uint64_t key, uint32_t shift, uint32_t count,
                size_t bytes) {
  Chunk* const chunk = allocate(&store.tables, sizeof(Chunk) + bytes);
  if (chunk == NULL) return NULL;
  uint64_t* const newest = memwalkNewestChunk(recording, table);
  *chunk = (Chunk){*newest, key, count, shift};
  const size_t toEnd = store.tables.next + store.tables.room - (char*)chunk;
  PUBLISH(*newest, store.tables.total - toEnd);
  return chunk;
}

void* appendItem(enum MemwalkTable table, const void* item, size_t bytes, uint32_t* number) {
  enum { kChunkBytes = 16 * kKiB };
  Chunk* chunk = store.newest[table];
  if (chunk == NULL || (chunk->count + 1) * bytes > kChunkBytes) {
    chunk = addChunk(table, chunk == NULL ? 1 : chunk->key + chunk->count, 0, 0, kChunkBytes);
    if (chunk == NULL) return NULL;
    store.newest[table] = chunk;
  }
  void* const copy = __builtin_memcpy((char*)(chunk + 1) + chunk->count * bytes, item, bytes);
  *number = chunk->key + chunk->count;
  PUBLISH(chunk->count, chunk->count + 1);
  return copy;
}

static void assignRunId(enum Clock clock) {
  enum { kPidShift = 42 };
  const long pid = ownPid();
  recording->pid = isError(pid) ? 0 : pid;
  anchor.run = recording->run = nanosecondsOn(clock) ^ (uint64_t)recording->pid << kPidShift;
}

void openStore(const char* path, uint32_t flags) {
  anchor.self = (uintptr_t)&anchor;
  if (__builtin_strlen(path) >= sizeof anchor.path) {
    enum { kNameTooLong = 36 };
    stopRecording(MEMWALK_STOPPED_BY_FILE, kNameTooLong);
    return;
  }
  appendText(anchor.path, sizeof anchor.path, path);
  recording = allocate(&store.tables, sizeof *recording);
  if (recording == NULL) return;
  recording->version = MEMWALK_RECORDING_VERSION;
  recording->wordBytes = kWord;
  recording->flags = flags;
  recording->began = nanosecondsOn(kCoarseClock);
  const bool isForked = (flags & MEMWALK_RECORDING_FORKED) != 0;
  const enum Clock clock = isForked ? kCoarseRealClock : kRealClock;
  recording->beganReal = nanosecondsOn(clock);
  if (!isForked) SYSTEM_CALL(kReadlink, "/proc/self/exe", program, sizeof program - 1);
  __builtin_memcpy(recording->program, program, sizeof program);
  assignRunId(clock);
  PUBLISH(recording->magic, MEMWALK_RECORDING_MAGIC);
  isRecording = anchor.stop == MEMWALK_STILL_RECORDING;
}

void dropStore(void) {
  isRecording = false;
  recording = NULL;
  while (anchor.segmentCount != 0) {
    const struct MemwalkRecorderSegment segment = anchor.segments[--anchor.segmentCount];
    SYSTEM_CALL(kMunmap, (uintptr_t)segment.address, segment.bytes, 0);
  }
  anchor.path[0] = '\0';
  anchor.run = anchor.stop = anchor.stopError = 0;
  __builtin_memset(&store, 0, sizeof store);
}

void adoptStoreAfterFork(void) {
  // Another thread held the lock at the fork, and may have left an arena half updated.
  if (store.lock != 0) store.tables.room = store.scratch.room = 0;
  store.lock = 0;
  assignRunId(kCoarseRealClock);
}
