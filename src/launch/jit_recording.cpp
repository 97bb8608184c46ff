#include "launch/jit_recording.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>

#include "base/new_file.hpp"
#include "base/progress.hpp"
#include "launch/child.hpp"
#include "launch/jit_agents.hpp"
#include "launch/perf_tool.hpp"
#include "launch/signal_relay.hpp"
#include "launch/supervisor.hpp"
#include "layout/jit_log.h"

namespace memwalk {
namespace {

int awaitCommand(pid_t command) {
  for (;;) {
    int status = 0;
    const auto id = TEMP_FAILURE_RETRY(waitpid(-1, &status, WUNTRACED | WCONTINUED));
    if (id < 0) throw Error("lost track of the command: {}.", errnoText(errno));
    if (id != command) continue;
    if (WIFEXITED(status) || WIFSIGNALED(status)) return shellStatus(status);
    WIFSTOPPED(status) ? SignalRelay::onCommandStopped() : SignalRelay::onCommandRunning();
  }
}

// memwalk outlives the command's orphans, because their environment names its agents, without which
// a JVM or a node would not start.
void awaitOrphans() {
  Progress::begin("waiting for the command's children; Ctrl-C stops waiting");
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int /*signal*/) {};
  interrupt.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &interrupt, nullptr);
  while (wait(nullptr) > 0) continue;
  Progress::begin(nullptr);
}

// Both sets of agents would write each event.
void refuseNesting() {
  const char* const log = std::getenv(MEMWALK_JIT_LOG_VARIABLE);
  if (log != nullptr && std::string_view(log).starts_with("/proc/"))
    throw Error("this already runs under memwalk jit record. Run the command by itself.");
}

}  // namespace

JitRecording recordJit(const std::vector<std::string>& command,
                       const std::function<std::string(pid_t)>& nameLog, bool mayReplace,
                       bool profile) {
  refuseNesting();
  JitAgents agents;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Child child(command, [&] {
    agents.addToEnvironment();
    return 0;
  });
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the status would be lost
  NewFile log(nameLog(child.pid()), mayReplace);
  agents.logTo(log.file());
  JitRecording recording{.log = log.path(), .pid = child.pid()};
  std::optional<NewFile> samples;
  std::optional<PerfRecorder> perf;
  if (profile) {
    recording.perfData = log.path() + kPerfDataSuffix;
    perf.emplace(child.pid(), samples.emplace(recording.perfData, mayReplace).file());
  }
  {
    const GroupSignalDetector detector;
    const SignalRelay relay(child.pid(), &detector);
    child.start();
    child.awaitStart();
    log.publish();  // now, so that it outlasts us
    if (samples) samples->publish();
    recording.status = awaitCommand(child.pid());
  }
  awaitOrphans();
  return recording;
}

}  // namespace memwalk
