#pragma once

#include "questions/snapshot/save_snapshot.hpp"
#include "questions/snapshot/snapshot_report.hpp"

namespace memwalk {

// Calls saveSnapshot, and reports what it wrote.
SnapshotReport answerSnapshot(const Target& target, const SaveOptions& options, NewFile& file);

}  // namespace memwalk
