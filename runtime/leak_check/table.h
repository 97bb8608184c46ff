// The annotations that layout/annotations.h describes, in the order of kind, owner and start.
#pragma once

#include "layout/annotations.h"
#include "preload/system.h"

typedef struct MemwalkAnnotation Annotation;

typedef struct {
  enum MemwalkAnnotationKind kind;
  uintptr_t owner;
  uintptr_t start;
} Key;

// Volatile, as memwalk reads and writes it from outside.
extern volatile struct MemwalkAnnotations annotations;

// False in a signal handler that has interrupted the lock's holder, or if that holder is stuck.
bool lockAnnotations(void);
void unlockAnnotations(void);

// The caller of the rest holds the lock. An annotation stays where it is until the next is put.

// Replaces any with the same key.
void putAnnotation(Key key, size_t bytes, uint32_t stack);
// These give null if there is none. The second gives the first of that kind and owner that starts
// at or after the key.
Annotation* findAnnotation(Key key);
Annotation* findAnnotationFrom(Key key);
// Null is ignored.
void removeAnnotation(Annotation* annotation);

static inline uintptr_t startOf(const Annotation* annotation) { return ~annotation->invertedStart; }

// Gives memwalk a copy of `text`, which may be null.
void publishText(volatile struct MemwalkAnnotationText* place, const char* text);
