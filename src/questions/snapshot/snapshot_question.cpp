#include "questions/snapshot/snapshot_question.hpp"

#include <sys/stat.h>

#include "analysis/report_header.hpp"

namespace memwalk {
namespace {

uint64_t bytesOnDisk(const File& file) {
  struct stat status {};
  fstat(file.descriptor(), &status);
  return static_cast<uint64_t>(status.st_blocks) * 512;
}

}  // namespace

SnapshotReport answerSnapshot(const Target& target, const SaveOptions& options, NewFile& file) {
  const Caveats caveats = saveSnapshot(target, options, file);
  return {headerFor(target, caveats), file.path(), bytesOnDisk(file.file())};
}

}  // namespace memwalk
