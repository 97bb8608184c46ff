#include <sys/stat.h>

#include "cli/inquiry.hpp"
#include "inspect/snapshot/save_snapshot.hpp"
#include "target/snapshot/snapshot_writer.hpp"

namespace memwalk::cli {
namespace {

uint64_t bytesOnDisk(const File& file) {
  struct stat status {};
  fstat(file.descriptor(), &status);
  return static_cast<uint64_t>(status.st_blocks) * 512;
}

int runSnapshot(const Invocation& invocation) {
  const std::string path = snapshotPath(invocation, "--output", "--report");
  Inquiry inquiry(invocation, "--report");
  inquiry.subjectOptions.copy.detail = Detail::Smaps;
  inquiry.subjectOptions.needsHeap = false;

  // Whatever can go wrong should do so before the pause.
  std::optional<NewFile> file;
  if (const auto* process = std::get_if<ProcessSpec>(&inquiry.spec())) {
    file.emplace(withPid(path, process->pid), invocation.has("--force"));
    requireRoomForSnapshot(
        *file, expectedCopyBytes(requireLivingThread(process->pid), inquiry.subjectOptions.copy));
  } else if (std::holds_alternative<CommandSpec>(inquiry.spec())) {
    file.emplace(path, invocation.has("--force"));
  } else {
    throw UsageError("{} is a file. A snapshot is taken of a running process or of a command.",
                     wordsFor(inquiry.spec()));
  }
  const auto save = [&](const std::shared_ptr<const Subject>& subject) {
    const std::string name = withPid(path, subject->target.pid);
    if (name != file->path()) file.emplace(name, invocation.has("--force"));
    const Caveats caveats =
        saveSnapshot(subject->target,
                     {invocation.has("--include-dontdump"), inquiry.subjectOptions.walk}, *file);
    return SnapshotReport{headerFor(subject->target, caveats), name, bytesOnDisk(file->file())};
  };
  return inquiry.runForStatus(save);
}

}  // namespace

Verb snapshotVerb() {
  return {
      .name = "snapshot",
      .summary = "Save a process, to be examined later or elsewhere",
      .examples =
          "  memwalk snapshot 4121 -o app.core             for every verb, and for gdb\n"
          "  memwalk snapshot 4121 -o app.%p.zst --fork    compressed; the shortest pause\n",
      .options = Inquiry::options(
          {
              {"--output",
               "FILE",
               "The snapshot. %p becomes the pid; .zst or .gz compresses it",
               {},
               "-o"},
              Inquiry::dontDumpOption(),
          },
          {"--report", "FILE", "Write the summary here"}),
      .run = runSnapshot,
  };
}

}  // namespace memwalk::cli
