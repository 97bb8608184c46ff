#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/new_file.hpp"
#include "cli/file_extensions.hpp"
#include "cli/output.hpp"
#include "launch/child.hpp"
#include "launch/recorded_command.hpp"
#include "layout/recording.h"

namespace memwalk::cli {
namespace {

// Returns 0, or the errno that would stop the recording at once.
int tryRoom(const File& file) {
  constexpr off_t kFirstBytes = kPageBytes + MEMWALK_RECORDER_LEAST_SEGMENT_BYTES;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kFirstBytes) return EFBIG;
  const int error = fallocate(file.descriptor(), 0, 0, kFirstBytes) == 0 ? 0 : errno;
  if (ftruncate(file.descriptor(), 0) != 0) return errno;
  return error == ENOSPC || error == EDQUOT ? error : 0;
}

// A file that is replaced keeps its contents for a process that still records in it.
std::string createRecordingFile(const Invocation& invocation) {
  if (!invocation.has("--output")) return "";
  const std::string path =
      productPath(invocation, "--output", "--report", "recording", "app.stacks");
  requireUncompressedName(path, "recording");
  NewFile file(withPid(path, getpid()), invocation.has("--force"));
  // This is the last moment at which the standard streams are ours.
  if (const int error = tryRoom(file.file()); error != 0) {
    complain(fmt::format(
        "{} is not written ({}), so the stacks are recorded in memory only. Make room, or give -o "
        "a file on another disk.",
        file.path(), errnoText(error)));
    return "";
  }
  file.publish();
  return std::filesystem::absolute(file.path());
}

int runRun(const Invocation& invocation) {
  if (!invocation.command || invocation.command->empty() || invocation.target)
    throw UsageError("give a command after --, as in memwalk run -- ./server.");
  try {
    const RecordedCommand command(*invocation.command);
    if (command.obstacle()) {
      complain(fmt::format("{}, so it runs with no stacks recorded. Its heap can still be walked.",
                           *command.obstacle()));
    }
    command.become(command.obstacle() ? "" : createRecordingFile(invocation));
  } catch (const StartError& error) {
    complain(error.what());
    return error.status();
  }
}

}  // namespace

Verb runVerb() {
  return {
      .name = "run",
      .summary = "Become a command, and record the stack of each block",
      .examples =
          "  memwalk run -- ./server &              then: memwalk heap PID --by stack\n"
          "  memwalk run -o app.stacks -- ./job     then: memwalk heap app.stacks\n",
      .options = {{"--output",
                   "FILE",
                   "Keep the recording in this file, which survives kill -9. %p becomes the pid",
                   {},
                   "-o"},
                  {"--force", "", "Replace that file if it exists"}},
      .run = runRun,
      .footer =
          "The command has memwalk's pid, and nothing traces it. Every verb on that pid, or\n"
          "on a snapshot or core of it, then has the stacks. Programs that its children\n"
          "start are not recorded.",
      .usage = "-- COMMAND",
  };
}

}  // namespace memwalk::cli
