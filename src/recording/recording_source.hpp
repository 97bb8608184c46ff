#pragma once

#include "recording/recording.hpp"

namespace memwalk {

bool isRecordingFile(const std::string& path);

// Throws Error.
Recording openRecording(const std::string& path);

// The tables that the target keeps, which point into `memory`: its image, if it has one. What that
// lacks comes from the recording's file, or from `movedTo` if that is not empty. Where there should
// be a recording and there is none to trust, `caveats` says why.
std::optional<Recording> findRecording(const Target& target, const Memory& memory,
                                       const std::string& movedTo, Caveats& caveats);

// For a report that has no use for the tables.
void warnIfRecordingStopped(const Target& target, const Memory& memory, Caveats& caveats);

// What to know of a recording that was damaged, or has gaps.
Caveats describeFlaws(const Recording& recording);

// `why` is a sentence.
void warnOfNoStacks(std::string_view why, Caveats& caveats);

}  // namespace memwalk
