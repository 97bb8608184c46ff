// A biased lock. It needs no atomic instruction as long as only one thread has ever taken it, and
// one after that; a mutex needs two. That one instruction is most of the cost of recording a chunk.
//
// The first thread to take the lock becomes its owner, and enters with a plain store. When a second
// thread takes it, the lock becomes shared for good. That thread asks the kernel (membarrier) for
// the memory barrier that the owner leaves out.
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

typedef struct {
  void* owner;
  bool owner_is_inside;
  bool shared;  // Set with the lock taken. From then on only `held` counts.
  bool held;
} PoolLock;

// The slow paths of takeLock. The first waits until it has set `held`. The second is called with
// `held` set.
void memwalkAwaitLock(PoolLock* lock);
void memwalkOwnOrShareLock(PoolLock* lock);

static inline bool takeAsOwner(PoolLock* lock) {
  void* self = __builtin_thread_pointer();
  if (__atomic_load_n(&lock->owner, __ATOMIC_RELAXED) != self) return false;
  __atomic_store_n(&lock->owner_is_inside, true, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (__atomic_load_n(&lock->owner, __ATOMIC_ACQUIRE) == self) return true;
  __atomic_store_n(&lock->owner_is_inside, false, __ATOMIC_RELEASE);
  return false;
}

static inline void takeLock(PoolLock* lock) {
  if (takeAsOwner(lock)) return;
  if (__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE)) memwalkAwaitLock(lock);
  if (!lock->shared) memwalkOwnOrShareLock(lock);
}

static inline void dropLock(PoolLock* lock) {
  __atomic_store_n(lock->shared ? &lock->held : &lock->owner_is_inside, false, __ATOMIC_RELEASE);
}

#pragma GCC visibility pop
