// Starts the library: reads its settings, opens the recording and installs the hooks.
#pragma once

#include "preload/state.h"
#include "preload/store.h"

void startRecorder(void);

// Every wrapper begins with this, because malloc can be called before any constructor has run.
static inline bool shouldRecord(void) {
  if (isRecording) return true;
  if (UNLIKELY(!recorder.isStarted)) startRecorder();
  return isRecording;
}
