// The recorder's memory: the recording, in a file or not, and the scratch that indexes it.
// Nothing is ever moved or given back, so readers need no lock. Each change becomes visible by its
// last store, so a kill or a fork at any instant leaves the tables whole.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

typedef struct MemwalkRecording Recording;
typedef struct MemwalkChunk Chunk;

extern Recording* recording;
extern bool isRecording;

// `path` is empty for memory. Sets `recording` and `isRecording` if it succeeds.
void openStore(const char* path, uint32_t flags);
void dropStore(void);
bool isStoreInFile(void);
void adoptStoreAfterFork(void);

// False once something else has been written over the file.
bool isHeaderIntact(void);
// Whether the file's name still leads to this recording, or to what truncation has left of it.
bool isPathStillOurs(void);
// From the page of `address` to the end of that mapping of the file. Empty if it is in none.
Range restOfFileSegment(uintptr_t address);

void stopRecording(enum MemwalkRecordingStop reason, long error);
// For a reason that may not come true. MEMWALK_STILL_RECORDING takes it back.
void announceStop(enum MemwalkRecordingStop reason);

bool lockStore(void);
void unlockStore(void);

// These need the lock. They return zeroed memory, or else stop the recording and return null.
void* allocateScratch(size_t bytes);
Chunk* addChunk(enum MemwalkTable table, uint64_t key, uint32_t shift, uint32_t count,
                size_t bytes);
// Returns the copy, and gives its number.
void* appendItem(enum MemwalkTable table, const void* item, size_t bytes, uint32_t* number);
