#include "serve/process_monitor.hpp"

#include <sstream>

#include "base/error.hpp"
#include "report/report.hpp"
#include "target/live/find_process.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

constexpr auto kSearchInterval = std::chrono::seconds(1);

std::vector<pid_t> processesOf(ProcessSelector& wanted) {
  if (wanted.service) {
    std::vector<pid_t> pids;
    for (const Member& member : findMembers(wanted.service->selectors).running)
      pids.push_back(member.pid);
    return pids;
  }
  if (!wanted.pid) return findProcessesByName(wanted.name);
  if (*wanted.pid != 0 && livingThread(*wanted.pid)) return {*wanted.pid};
  wanted.pid = 0;  // a later process with that pid is a different one
  return {};
}

std::shared_ptr<const ServedSample> prepareForServing(WatchSample sample) {
  ServedSample served{std::move(sample.report), std::move(sample.owners), std::move(sample.limits)};
  if (sample.profile && sample.profile->used) {
    std::ostringstream profile;
    Report(std::move(*sample.profile)).write(kPprof, {}, profile);
    served.profile = std::move(profile).str();
  }
  return std::make_shared<const ServedSample>(std::move(served));
}

}  // namespace

ProcessMonitor::ProcessMonitor(std::vector<ProcessSelector> wanted, SamplerMaker makeSampler,
                               Log log)
    : wanted_(std::move(wanted)), makeSampler_(std::move(makeSampler)), log_(std::move(log)) {}

ProcessMonitor::Clock::time_point ProcessMonitor::step() {
  if (Clock::now() >= nextSearch_) search();
  const auto next = std::ranges::min_element(
      samplers_, {}, [](const auto& entry) { return entry.second.nextDue(); });
  if (next == samplers_.end()) return nextSearch_;
  auto& [pid, sampler] = *next;
  if (sampler.nextDue() > Clock::now()) return std::min(sampler.nextDue(), nextSearch_);
  sample(pid, sampler);
  return Clock::now();
}

MonitorState ProcessMonitor::state() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

void ProcessMonitor::search() {
  std::map<pid_t, std::string> found;  // under the first name that fits
  for (ProcessSelector& wanted : wanted_) {
    const std::vector<pid_t> pids = processesOf(wanted);
    for (const pid_t pid : pids) found.emplace(pid, wanted.name);
    const auto [count, isFirst] = state_.matches.try_emplace(wanted.name, pids.size());
    if (pids.empty() && (isFirst || count->second != 0) && !wanted.pid)
      log_(fmt::format("no process is {} '{}'. Waiting for one.", wanted.service ? "in" : "named",
                       wanted.name));
    count->second = pids.size();
  }
  const auto isGone = [&](const auto& entry) { return !found.contains(entry.first); };
  std::erase_if(samplers_, isGone);
  std::erase_if(state_.processes, isGone);
  for (const auto& [pid, name] : found) {
    if (!samplers_.contains(pid)) samplers_.emplace(pid, makeSampler_(pid));
    state_.processes[pid].name = name;
  }
  nextSearch_ = Clock::now() + kSearchInterval;
  publish();
}

void ProcessMonitor::sample(pid_t pid, Sampler& sampler) {
  ProcessState& process = state_.processes.at(pid);
  std::optional<std::string> failure;
  try {
    process.sample = prepareForServing(sampler.take());
  } catch (const Error& error) {
    failure = error.what();
  } catch (const std::bad_alloc&) {
    failure = "out of memory. Raise memwalk's own limits.";
  }
  if (!sampler.isProcessAlive()) {
    search();
    return;
  }
  if (failure && !process.failure)
    log_(fmt::format("cannot sample {} (pid {}), and will keep trying: {}", process.name, pid,
                     *failure));
  ++process.attempts;
  if (failure) ++process.failures;
  process.failure = std::move(failure);
  process.pausedSeconds = std::chrono::duration<double>(sampler.paused()).count();
  publish();
}

void ProcessMonitor::publish() {
  const std::lock_guard lock(mutex_);
  published_ = state_;
}

}  // namespace memwalk
