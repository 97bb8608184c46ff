#include "questions/snapshot/snapshot_verb.hpp"

#include "questions/snapshot/snapshot_question.hpp"
#include "target/snapshot/snapshot_writer.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

int runSnapshot(const Invocation& invocation) {
  const std::string path = snapshotPath(invocation, "--output", "--report");
  VerbContext context(invocation, "--report");
  context.options().copy.detail = Detail::Smaps;

  // The file is checked first, so that the process is not paused for a snapshot that cannot be
  // saved.
  std::optional<NewFile> file;
  if (const auto* process = std::get_if<ProcessSpec>(&context.spec())) {
    file.emplace(withPid(path, process->pid), invocation.has("--force"));
    requireRoomForSnapshot(
        *file, expectedCopyBytes(requireLivingThread(process->pid), context.options().copy));
  } else if (std::holds_alternative<CommandSpec>(context.spec())) {
    file.emplace(path, invocation.has("--force"));
  } else {
    throw UsageError("{} is a file. A snapshot is taken of a running process or of a command.",
                     wordsFor(context.spec()));
  }
  const auto save = [&](const std::shared_ptr<const Analysis>& analysis) {
    const std::string name = withPid(path, analysis->target().pid);
    if (name != file->path()) file.emplace(name, invocation.has("--force"));
    return answerSnapshot(analysis->target(),
                          {invocation.has("--include-dontdump"), context.options().walk}, *file);
  };
  return context.answer(save);
}

}  // namespace

Verb snapshotVerb() {
  return {
      .name = "snapshot",
      .summary = "Save a process, to be examined later or elsewhere",
      .examples =
          "  memwalk snapshot 4121 -o app.core             for every verb, and for gdb\n"
          "  memwalk snapshot 4121 -o app.%p.zst --fork    compressed; the shortest pause\n",
      .options = targetOptions(
          {
              {"--output",
               "FILE",
               "The snapshot. %p becomes the pid; .zst or .gz compresses it",
               {},
               "-o"},
              dontDumpOption(),
          },
          {"--report", "FILE", "Write the summary here"}),
      .run = runSnapshot,
      .reports = {&SnapshotReport::reportType()},
  };
}

}  // namespace memwalk::cli
