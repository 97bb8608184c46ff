#include "preload/unwind.h"

#include "preload/modules.h"
#include "preload/sites.h"

extern void* __libc_stack_end;

static bool isPageReadable(uintptr_t page) { return tryPage(page) == 0; }

// The kernel maps nothing else where the main stack may grow. Any other thread's stack ends at its
// thread-local storage.
void startUnwinder(Unwinder* unwinder, uintptr_t threadLocal) {
  enum { kMostAssumed = 128 * kMiB };
  const uintptr_t mainEnd = roundUp((uintptr_t)__libc_stack_end + 1, kPage);
  const uint64_t limit = softLimit(kStackLimit, kMostAssumed);
  const size_t mainBytes = limit < kMostAssumed ? limit : kMostAssumed;
  const Range mainStack = {mainEnd - mainBytes, mainBytes};
  unwinder->isStackFullyKnown = holds(mainStack, (uintptr_t)__builtin_frame_address(0));
  unwinder->stack = unwinder->isStackFullyKnown ? mainStack : (Range){threadLocal & -kPage, kPage};
  unwinder->reusable = 0;
}

// The thread's stack reaches down to the first unreadable page, which is its guard page.
static COLD void extendStack(Unwinder* unwinder, uintptr_t sp) {
  enum { kLongestStep = 16 * kMiB };
  Range* const stack = &unwinder->stack;
  if (stack->start - sp > kLongestStep) return;
  while (sp < stack->start && !unwinder->isStackFullyKnown) {
    unwinder->isStackFullyKnown = !isPageReadable(stack->start - kPage);
    if (!unwinder->isStackFullyKnown) *stack = (Range){stack->start - kPage, stack->bytes + kPage};
  }
}

static COLD bool probe(Unwinder* unwinder, uintptr_t address) {
  const uintptr_t page = address & -kPage;
  if (address % kWord != 0 || page == 0) return false;
  if (page != unwinder->lastProbedPage && !isPageReadable(page)) return false;
  unwinder->lastProbedPage = page;
  return true;
}

// The state of one walk. Unwinding rules can be wrong, so before a load from outside `safe`, the
// kernel is asked whether the page is readable.
typedef struct {
  Unwinder* unwinder;
  Range safe;
  bool isReusable;  // every frame has been on the thread's own stack, above the one before
} Walk;

static INLINE bool load(Walk* walk, uintptr_t address, uintptr_t* value) {
  if (UNLIKELY(!holds(walk->safe, address))) {
    walk->isReusable = false;
    if (!probe(walk->unwinder, address)) return false;
  }
  *value = wordAt(address);
  return true;
}

static INLINE bool leaveSignalFrame(Walk* walk, Rule rule, Registers* at) {
  enum { kSpToIp = BY_WORD_SIZE(1, 7) * kWord, kSpToBp = BY_WORD_SIZE(-5, -1) * kWord };
  const uintptr_t saved = at->sp + rule.offset;
  walk->isReusable = false;
  return load(walk, saved, &at->sp) && load(walk, saved + kSpToIp, &at->ip) &&
         load(walk, saved + kSpToBp, &at->bp);
}

static INLINE bool leaveFrame(Walk* walk, Rule rule, Registers* at) {
  uintptr_t sp = (rule.kind == kFromStackPointer ? at->sp : at->bp) + rule.offset;
  if (UNLIKELY(rule.kind != kFromStackPointer && rule.kind != kFromFramePointer)) {
    if (rule.kind == kSignalFrame) return leaveSignalFrame(walk, rule, at);
    if (rule.kind != kRealigned || !load(walk, sp, &sp)) return false;
  }
  if (UNLIKELY(sp <= at->sp)) walk->isReusable = false;
  at->sp = sp;
  return load(walk, sp - kWord, &at->ip) &&
         (rule.savedAt == kUnchanged || load(walk, savedFramePointer(rule, sp, at->bp), &at->bp));
}

// The walk has reached the innermost of `count` frames of the previous stack. Different callers may
// have led to the same place, so the outer frames are compared with the stack. That is quicker than
// unwinding them, as these loads do not depend on each other. Returns `count` if all match, or else
// the index of a frame that has changed.
static INLINE size_t findChange(const Unwinder* unwinder, size_t count, uintptr_t bp) {
  const Frame* const frames = unwinder->frames;
#pragma GCC unroll 4
  for (size_t i = count - 1; i-- > 0;) {
    if (wordAt(frames[i].at.sp - kWord) != frames[i].at.ip) return i;
  }
  for (size_t i = count - 1; i >= unwinder->firstByFramePointer; --i) {
    const Rule rule = frames[i].rule;
    const uintptr_t callerSp = frames[i - 1].at.sp;
    if (usesFramePointer(rule) && bp != frames[i].at.bp) return i;
    if (rule.kind == kRealigned && wordAt(bp + rule.offset) != callerSp) return i;
    if (rule.savedAt != kUnchanged) bp = wordAt(savedFramePointer(rule, callerSp, bp));
  }
  return count;
}

// Keeps the outermost `kept` frames, and appends those that were just walked.
static INLINE void storeFrames(Unwinder* unwinder, size_t kept, size_t walked) {
  uint64_t hash = kept == 0 ? mixHash(UINT64_MAX, unwinder->end) : unwinder->frames[kept - 1].hash;
  size_t first = unwinder->firstByFramePointer < kept ? unwinder->firstByFramePointer : SIZE_MAX;
  size_t depth = kept;
  for (; walked-- > 0; ++depth) {
    const Frame* const from = &unwinder->walked[walked];
    hash = mixHash(hash, from->site);
    unwinder->frames[depth] =
        (Frame){{from->at.sp, from->at.ip, from->at.bp}, from->rule, from->site, hash};
    if (first == SIZE_MAX && depth != 0 && usesFramePointer(from->rule)) first = depth;
  }
  unwinder->firstByFramePointer = first;
  unwinder->depth = depth;
}

static enum MemwalkStackEnd endAt(const Unwinder* unwinder, const Frame* last, uintptr_t nextIp) {
  if (!holds(unwinder->stack, last->at.sp)) return MEMWALK_STACK_FOREIGN;
  return last->rule.kind == kOutermost || nextIp == 0 ? MEMWALK_STACK_WHOLE : MEMWALK_STACK_NO_RULE;
}

static INLINE Walk beginWalk(Unwinder* unwinder, uintptr_t sp) {
  if (UNLIKELY(sp < unwinder->stack.start && !unwinder->isStackFullyKnown))
    extendStack(unwinder, sp);
  if (UNLIKELY(unwinder->unloadCount != LOAD(unloadCount))) {
    unwinder->unloadCount = LOAD(unloadCount);
    unwinder->reusable = 0;
  }
  unwinder->lastProbedPage = 0;
  const Range stack = unwinder->stack;
  if (UNLIKELY(!holds(stack, sp))) return (Walk){unwinder, {0}, false};
  return (Walk){unwinder, {sp, stack.start + stack.bytes - sp - (kWord - 1)}, true};
}

bool unwind(Unwinder* unwinder, const Caller* caller) {
  Registers at = {(uintptr_t)(caller + 1), caller->returnAddress, caller->framePointer};
  Walk walk = beginWalk(unwinder, (uintptr_t)caller);
  size_t kept = walk.isReusable ? unwinder->reusable : 0;
  size_t walked = 0;
  for (bool isInterrupted = false;;) {
    while (kept != 0 && unwinder->frames[kept - 1].at.sp < at.sp) --kept;
    if (kept != 0 && unwinder->frames[kept - 1].at.sp == at.sp &&
        unwinder->frames[kept - 1].at.ip == at.ip && walk.isReusable &&
        kept + walked <= MEMWALK_RECORDED_DEPTH) {
      const size_t change = findChange(unwinder, kept, at.bp);
      if (change == kept) break;
      kept = change;
    }
    if (UNLIKELY(walked == MEMWALK_RECORDED_DEPTH)) {
      unwinder->end = MEMWALK_STACK_TOO_DEEP;
      walk.isReusable = false;
      kept = 0;
      break;
    }
    const Site* const site = findSite(at.ip, isInterrupted);
    if (UNLIKELY(site == NULL)) return false;
    const Rule rule = site->rule;
    Frame* const frame = &unwinder->walked[walked++];
    frame->at = at;
    frame->rule = rule;
    frame->site = site->number;
    isInterrupted = rule.kind == kSignalFrame;
    if (UNLIKELY(!leaveFrame(&walk, rule, &at) || at.ip == 0)) {
      unwinder->end = endAt(unwinder, frame, at.ip);
      // The next walk is sure to end here too only if the rule ended this one, and not a failed
      // load.
      if (rule.kind != kOutermost && rule.kind != kNoRule) walk.isReusable = false;
      kept = 0;
      break;
    }
  }
  storeFrames(unwinder, kept, walked);
  unwinder->reusable = walk.isReusable ? unwinder->depth : 0;
  return true;
}
