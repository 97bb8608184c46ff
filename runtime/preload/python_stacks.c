#include "preload/python_stacks.h"

#include "preload/python.h"
#include "preload/python_threads.h"
#include "preload/stacks.h"
#include "preload/store.h"

// Mixed into each hash, so that different kinds of item can share the table of numbers.
enum Kind { kFrames = 1, kFrame, kLine, kNode, kStack };

static INLINE uint64_t mixWide(uint64_t hash, uint64_t value) { return mixHash(hash ^ value, 0); }

static uint64_t hashOfPair(enum Kind kind, uint32_t first, uint32_t second) {
  return mixHash(mixHash(mixHash(0, kind), first), second);
}

static uint32_t findOrAppend(uint64_t hash, enum MemwalkTable table, const void* item,
                             size_t bytes) {
  uint32_t number = findNumber(hash);
  if (number != 0) return number;
  return appendItem(table, item, bytes, &number) != NULL && keepNumber(hash, number) ? number : 0;
}

static uint32_t numberOfLine(uintptr_t frame, uint64_t identity) {
  const uint64_t frameHash = mixWide(mixHash(0, kFrame), identity);
  uint32_t number = findNumber(frameHash);
  if (number != 0) return number;
  struct MemwalkRecordedPythonLine line = {0};
  describePythonFrame(frame, &line);
  uint64_t hash = mixHash(0, kLine);
  for (size_t i = 0; i < sizeof line / sizeof(uint32_t); ++i)
    hash = mixHash(hash, ((const uint32_t*)&line)[i]);
  number = findOrAppend(hash, MEMWALK_PYTHON_LINES, &line, sizeof line);
  return number != 0 && keepNumber(frameHash, number) ? number : 0;
}

// Returns the innermost node, or 0.
static uint32_t addLineNodes(uintptr_t frame) {
  static uint32_t lines[MEMWALK_RECORDED_DEPTH];  // under the lock, as a stack may be small
  size_t count = 0;
  for (size_t depth = 0; frame != 0 && depth < COUNT(lines); ++depth) {
    const uint64_t identity = identifyPythonFrame(frame);
    if (identity != 0 && (lines[count++] = numberOfLine(frame, identity)) == 0) return 0;
    frame = pythonCallerOf(frame);
  }
  uint32_t number = 0;
  while (count-- != 0) {
    const struct MemwalkRecordedNode node = {number, lines[count]};
    number = findOrAppend(hashOfPair(kNode, number, node.site), MEMWALK_NODES, &node, sizeof node);
    if (number == 0) break;
  }
  return number;
}

static uint32_t addPair(Thread* thread, uintptr_t frame, uint32_t native, int call) {
  const struct MemwalkRecordedNode node = {addLineNodes(frame), native};
  if (node.caller == 0) return native;
  const uint64_t hash = hashOfPair(kStack, node.caller, native);
  const uint32_t number = findNumber(hash);
  if (number != 0) return number;
  struct MemwalkRecordedStack record = {0, timeNow(thread), call, MEMWALK_STACK_PYTHON};
  if (appendItem(MEMWALK_NODES, &node, sizeof node, &record.node) == NULL) return 0;
  return appendStack(hash, &record, 0);
}

static COLD uint32_t lockAndAddPair(Thread* thread, uint64_t hash, uintptr_t frame, uint32_t native,
                                    int call) {
  if (!lockStore()) return 0;
  const uint32_t number = addPair(thread, frame, native, call);
  if (number != 0) keepNumber(hash, number);
  unlockStore();
  return number;
}

static INLINE uint32_t findPair(Thread* thread, uintptr_t top, uint32_t native, int call) {
  const uintptr_t frame = innermostPythonFrame(top);
  const uint64_t hash = mixHash(hashPythonFrames(frame) + kFrames, native) | 1;
  RecentPair* const recent = &thread->recentPairs[(hash >> 1) % COUNT(thread->recentPairs)];
  if (UNLIKELY(recent->hash != hash)) {
    const uint32_t number = findNumber(hash);
    *recent = (RecentPair){
        hash, number != 0 ? number : lockAndAddPair(thread, hash, frame, native, call)};
  }
  return recent->number;
}

static __attribute__((noinline)) uint32_t findPairWithoutGil(Thread* thread, uint32_t native,
                                                             int call) {
  const uintptr_t state = holdPythonThread();
  if (state == 0) return native;
  // Python's debug allocator overwrites a state before it calls `free`, so that call waits too
  // late.
  const uintptr_t top = topOfPythonThread(state);
  const uint32_t number = isPythonFinalizing() ? native : findPair(thread, top, native, call);
  releasePythonThread();
  return number;
}

// A program that embeds Python may hand the state of one thread to another, and CPython still gives
// it as the first one's own. The flags show whether this thread can be the one that runs it.
INLINE uint32_t addPythonLines(Thread* thread, uint32_t stack, int call) {
  const uint32_t native = withoutFlags(stack);
  if (native == 0 || (stack & kOutsideInterpreter) != 0) return native;
  const uintptr_t state = runningPythonThread();
  if (state != 0) return findPair(thread, topOfPythonThread(state), native, call);
  return (stack & kInEvaluator) != 0 ? findPairWithoutGil(thread, native, call) : native;
}
