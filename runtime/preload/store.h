// The recorder's memory: the recording, which may be in a file, and the scratch memory for its
// indexes. Nothing is ever moved or freed, so readers need no lock. An update becomes visible with
// one final write, so the tables are consistent even if the program is killed or forks halfway
// through.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

typedef struct MemwalkRecording Recording;
typedef struct MemwalkChunk Chunk;

extern Recording* recording;
extern bool isRecording;

// An empty `path` keeps the recording in memory. Sets `recording` and `isRecording` on success.
void openStore(const char* path, uint32_t flags);
void dropStore(void);
bool isStoreInFile(void);
void adoptStoreAfterFork(void);

// Differs from run to run, and after each fork.
uint64_t runId(void);
// False once something else has been written over the file.
bool isHeaderIntact(void);
// Whether the file's name still leads to this recording, or to what truncation has left of it.
bool isPathStillOurs(void);
// From the page of `address` to the end of that mapping of the file. Empty if it is in none.
Range restOfFileSegment(uintptr_t address);

void stopRecording(enum MemwalkRecordingStop reason, long error);
// Writes a reason for stopping ahead of an event that may not happen, such as an exec.
// MEMWALK_STILL_RECORDING withdraws it.
void announceStop(enum MemwalkRecordingStop reason);

bool lockStore(void);
void unlockStore(void);

// The caller of these holds the lock. They return zeroed memory, or else stop the recording and
// return null.
void* allocateScratch(size_t bytes);
Chunk* addChunk(enum MemwalkTable table, uint64_t key, uint32_t shift, uint32_t count,
                size_t bytes);
// Copies the item into the table. Returns the copy, and sets `number` to the item's number.
void* appendItem(enum MemwalkTable table, const void* item, size_t bytes, uint32_t* number);
