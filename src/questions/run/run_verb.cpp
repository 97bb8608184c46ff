#include "questions/run/run_verb.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/new_file.hpp"
#include "base/page_size.hpp"
#include "base/units.hpp"
#include "launch/child.hpp"
#include "launch/recorded_command.hpp"
#include "layout/recording.h"
#include "verb/file_extensions.hpp"
#include "verb/output.hpp"

namespace memwalk::cli {
namespace {

// Returns 0, or the errno that would stop the recording at once.
int tryRoom(const File& file) {
  constexpr off_t kFirstBytes = kSmallestPageBytes + MEMWALK_RECORDER_LEAST_SEGMENT_BYTES;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kFirstBytes) return EFBIG;
  const int error = fallocate(file.descriptor(), 0, 0, kFirstBytes) == 0 ? 0 : errno;
  if (ftruncate(file.descriptor(), 0) != 0) return errno;
  return error == ENOSPC || error == EDQUOT ? error : 0;
}

// An old file is replaced, not emptied, as another process may still be recording in it.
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

uint64_t sampleBytesOf(const Invocation& invocation) {
  constexpr uint64_t kUsual = 512 * kKiB;
  constexpr uint64_t kLeast = 16;
  if (!invocation.has("--sample")) return 0;
  const std::string given = invocation.text("--sample");
  const uint64_t bytes = given.empty() ? kUsual : parseSize(given).value_or(0);
  if (bytes < kLeast || bytes > MEMWALK_MOST_SAMPLE_BYTES) {
    throw UsageError(
        "--sample cannot be '{}'. Give a size from {} to {}, and the command after --.", given,
        formatBytes(kLeast), formatBytes(MEMWALK_MOST_SAMPLE_BYTES));
  }
  return bytes;
}

int runRun(const Invocation& invocation) {
  if (!invocation.command || invocation.command->empty() || invocation.target)
    throw UsageError("give a command after --, as in memwalk run -- ./server.");
  const uint64_t sampleBytes = sampleBytesOf(invocation);
  try {
    const RecordedCommand command(*invocation.command);
    if (command.obstacle()) {
      complain(fmt::format("{}, so it runs with no stacks recorded. Its heap can still be walked.",
                           *command.obstacle()));
    }
    command.become({.file = command.obstacle() ? "" : createRecordingFile(invocation),
                    .sampleBytes = sampleBytes,
                    .withPython = !invocation.has("--no-python")});
  } catch (const StartError& error) {
    complain(error.what());
    return error.status();
  }
}

}  // namespace

Verb runVerb() {
  return {
      .name = "run",
      .summary = "Run a command, and record the stack of each block",
      .examples =
          "  memwalk run -- ./server &              then: memwalk heap PID --by stack\n"
          "  memwalk run -o app.stacks -- ./job     then: memwalk heap app.stacks\n"
          "  memwalk run --sample -- ./server &     then: memwalk heap PID --by holder\n",
      .options = {{"--output",
                   "FILE",
                   "Keep the recording in this file, which survives kill -9. %p becomes the pid",
                   {},
                   "-o"},
                  {"--force", "", "Replace that file if it exists"},
                  {"--sample", "[SIZE]",
                   "Record about one block for each SIZE allocated, 512K by default. It costs "
                   "little enough to leave on"},
                  {"--no-python", "", "Leave Python's functions and lines out of stacks"}},
      .run = runRun,
      .footer =
          "The command has memwalk's pid, and nothing traces it. Every verb on that pid, or\n"
          "on a snapshot or core of it, then has the stacks. Programs that its children\n"
          "start are not recorded.",
      .usage = "-- COMMAND",
  };
}

}  // namespace memwalk::cli
