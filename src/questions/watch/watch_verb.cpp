#include "questions/watch/watch_verb.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "questions/watch/sampler.hpp"
#include "questions/watch/watch_loop.hpp"
#include "verb/progress_line.hpp"
#include "verb/saved_report.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

constexpr auto kUsualInterval = std::chrono::seconds(5);

// Returns whether the watch goes on.
bool waitUntil(Sampler::Clock::time_point due, const Sampler& sampler) {
  while (!isWatchInterrupted()) {
    if (!sampler.isProcessAlive()) {
      complain(sampler.isOfService() ? "all its processes have exited."
                                     : "the process has exited.");
      return false;
    }
    const Sampler::Clock::time_point now = Sampler::Clock::now();
    if (now >= due) return true;
    std::this_thread::sleep_until(std::min(due, now + kInterruptCheckInterval));
  }
  return false;
}

// After the first sample, a watch survives a few failures in a row, as while a debugger is
// attached.
std::optional<WatchSample> takeLaterSample(Sampler& sampler) {
  constexpr int kMostFailures = 10;
  for (int failures = 1; waitUntil(sampler.nextDue(), sampler); ++failures) {
    try {
      WatchSample sample = sampler.take();
      if (sample.report.complete || sampler.isProcessAlive()) return sample;
    } catch (const Error& error) {
      // A process that is exiting fails a sample before it is seen to be gone.
      if (!waitUntil(Sampler::Clock::now() + kInterruptCheckInterval, sampler)) break;
      if (failures >= kMostFailures) throw;
      complain(fmt::format("a sample was skipped: {}", error.what()));
    }
  }
  return std::nullopt;
}

WatchSample takeFirstSample(Sampler& sampler) {
  const ProgressLine progress;
  return sampler.take();
}

// With --listen, serveWatch runs in its place.
int runWatch(const Invocation& invocation) {
  const SamplingSchedule schedule = scheduleOf(invocation, kUsualInterval);
  const uint64_t count = invocation.number("--count", 1, UINT64_MAX).value_or(UINT64_MAX);
  if (!invocation.target || invocation.command)
    throw UsageError("name a running process, as in: memwalk watch 4121");
  VerbContext context(invocation);
  if (const auto* saved = std::get_if<SavedReportSpec>(&context.spec())) {
    context.output().write(loadReportFor(invocation, saved->path));
    return 0;
  }
  if (!isRunning(context.spec())) {
    throw UsageError(
        "{} is a file, and does not change. Compare two with: memwalk diff BEFORE AFTER",
        *invocation.target);
  }

  volunteerForOomKiller();
  endWatchOnInterrupt();
  Sampler sampler(context.spec(), invocation.text("--by"), context.options(), schedule);
  for (std::optional sample = takeFirstSample(sampler); sample; sample = takeLaterSample(sampler)) {
    context.output().writeNext(sample->report);
    if (sample->report.sample >= count) break;
  }
  return 0;
}

}  // namespace

Verb watchVerb() {
  return {
      .name = "watch",
      .summary = "What is lost, growing or steady, over time",
      .examples =
          "  memwalk watch 4121                         a live table, until Ctrl-C\n"
          "  memwalk watch 4121 --by holder             which container keeps growing\n"
          "  memwalk watch tree:4121                    a server, as workers come and go\n"
          "  memwalk watch 4121 --interval 10m --json   a line for each sample\n"
          "  memwalk watch --listen 9464 nginx redis    metrics for Prometheus\n",
      .options = targetOptions({
          {"--interval", "SECONDS",
           "Sample this often, if the pause budget allows. 5 by default, and 60 with --listen"},
          {"--listen", "[ADDRESS:]PORT",
           "Serve /metrics and /debug/pprof/heap, on loopback unless an address is given. Port 0 "
           "is any free one"},
          {"--count", "N", "Stop after N samples. It takes 5 to see what grows"},
          {"--pause-budget", "PERCENT",
           "Lengthen the interval so that the process is paused for at most this share of the "
           "time. 1 by default"},
          {"--by", "KEY",
           fmt::format("Group by one of {}. The default is stack after memwalk run, holder where "
                       "the program's own names lead to most of the heap, and else type. With "
                       "--listen it is type",
                       listed(totalsGroupingNames())),
           totalsGroupingNames()},
      }),
      .run = runWatch,
      .footer =
          "TARGET is a pid, a name, or a service: tree:PID, cgroup:PATH, unit:NAME or a\n"
          "container's id. Several processes are summed, and listed again each time.\n"
          "--listen keeps them apart, and follows each name or service through restarts.",
      .usage = "TARGET...",
      .reports = {&WatchReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
