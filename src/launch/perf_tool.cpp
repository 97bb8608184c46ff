#include "launch/perf_tool.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/address.hpp"
#include "base/lines.hpp"
#include "launch/child.hpp"

namespace memwalk {
namespace {

constexpr const char* kSamplesPerSecond = "999";  // not 1000, which would keep step with timers

struct Channel {
  File ours;
  File theirs;
};

Channel openChannel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot run perf: {}.", errnoText(errno));
  return {File(ends[0]), File(ends[1])};
}

// perf reads "-" as a pipe.
std::string asPerfPath(const std::string& path) { return path == "-" ? "./-" : path; }

// A perf whose stderr is kept for a message of ours.
class PerfProcess {
 public:
  PerfProcess(const std::vector<std::string>& arguments, const std::function<void()>& prepare)
      : errorOutput_(memfd_create("perf-stderr", MFD_CLOEXEC)), child_(arguments, [&] {
          dup2(errorOutput_.descriptor(), STDERR_FILENO);
          prepare();
          return 0;
        }) {
    std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the status would be lost
    child_.start();
  }

  pid_t pid() const { return child_.pid(); }

  bool awaitSuccess() const {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid(), &status, 0));
    try {
      child_.requireStarted();
    } catch (const StartError&) {
      throw Error("cannot run perf. Install it (on Debian, linux-perf), or put it on the PATH.");
    }
    return status == 0;
  }

  std::string errorText() const {
    constexpr size_t kLongest = 300;
    std::string text(kLongest, '\0');
    text.resize(errorOutput_.readAt(0, std::as_writable_bytes(std::span(text))));
    std::string joined;
    forEachLine(text, [&](uint64_t /*number*/, std::string_view line) {
      joined += (joined.empty() ? "" : " ") + std::string(line);
    });
    return joined;
  }

 private:
  File errorOutput_;
  Child child_;
};

void readLinesOf(const File& stream, const std::function<void(std::string_view)>& visit) {
  std::string pending;
  std::vector<char> chunk(64 * kKiB);
  const auto readChunk = [&] {
    return TEMP_FAILURE_RETRY(read(stream.descriptor(), chunk.data(), chunk.size()));
  };
  for (ssize_t count = 0; (count = readChunk()) > 0;) {
    pending.append(chunk.data(), count);
    const size_t whole = pending.rfind('\n') + 1;
    for (auto lines = std::string_view(pending).substr(0, whole); !lines.empty();)
      visit(takeUntil(lines, '\n'));
    pending.erase(0, whole);
  }
}

std::vector<std::string> recordingCommand(pid_t process, int control, const File& into) {
  std::vector<std::string> command = {"perf",
                                      "record",
                                      "--event=cpu-clock",
                                      "--freq",
                                      kSamplesPerSecond,
                                      "--clockid=mono",
                                      "-g",
                                      "--no-buildid-cache",
                                      "--no-bpf-event",
                                      fmt::format("--control=fd:{0},{0}", control),
                                      fmt::format("--pid={}", process),
                                      fmt::format("--output=/proc/self/fd/{}", into.descriptor())};
  // perf's own fallback still asks for the kernel's call chains, which new kernels refuse.
  if (geteuid() != 0) command.insert(command.end(), {"--all-user", "--user-callchains"});
  return command;
}

}  // namespace

std::string askPerf(const std::string& command, const std::string& data,
                    const std::vector<std::string>& options,
                    const std::function<void(std::string_view)>& visit) {
  std::vector<std::string> arguments = {"perf", command, "-i", asPerfPath(data)};
  arguments.insert(arguments.end(), options.begin(), options.end());
  Channel output = openChannel();
  const PerfProcess perf(arguments, [&] { dup2(output.theirs.descriptor(), STDOUT_FILENO); });
  output.theirs = File();
  readLinesOf(output.ours, visit);
  if (!perf.awaitSuccess()) throw Error("perf cannot read {}. It says: {}", data, perf.errorText());
  return perf.errorText();
}

PerfRecorder::PerfRecorder(pid_t process, const File& into) {
  Channel control = openChannel();
  const int theirs = control.theirs.descriptor();
  const PerfProcess perf(recordingCommand(process, theirs, into), [&] {
    setpgid(0, 0);  // Ctrl-C is for the command, which may carry on
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (const int kept : {theirs, into.descriptor()}) fcntl(kept, F_SETFD, 0);
  });
  control.theirs = File();
  control_ = std::move(control.ours);

  constexpr std::string_view kRequest = "enable\n";
  send(control_.descriptor(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL);
  if (char answer = 0; TEMP_FAILURE_RETRY(read(control_.descriptor(), &answer, 1)) != 1) {
    perf.awaitSuccess();
    throw Error(
        "perf cannot record. It needs version 5.9, and root or kernel.perf_event_paranoid at 2 or "
        "less. It says: {}",
        perf.errorText());
  }
  perf_ = perf.pid();
}

PerfRecorder::~PerfRecorder() {
  // It ends by itself after the last process, and may have been reaped along with them.
  if (waitpid(perf_, nullptr, WNOHANG) != 0) return;
  kill(perf_, SIGINT);
  TEMP_FAILURE_RETRY(waitpid(perf_, nullptr, 0));
}

}  // namespace memwalk
