#pragma once

#include <mutex>

#include "questions/watch/sampler.hpp"
#include "serve/monitor_state.hpp"

namespace memwalk {

struct ProcessSelector {
  std::string name;
  std::optional<pid_t> pid;  // if so, just that process, until it ends
  std::optional<ServiceSpec> service;
};

// Follows the wanted processes as they come and go, and samples them one at a time.
class ProcessMonitor {
 public:
  using Clock = Sampler::Clock;
  using SamplerMaker = std::function<Sampler(pid_t)>;
  using Log = std::function<void(std::string_view)>;

  ProcessMonitor(std::vector<ProcessSelector> wanted, SamplerMaker makeSampler, Log log);

  // Takes the sample that is most overdue, if any is due. Returns when there is more to do.
  Clock::time_point step();
  // For any thread. It does not wait for a sample.
  MonitorState state() const;

 private:
  void search();
  void sample(pid_t pid, Sampler& sampler);
  void publish();

  std::vector<ProcessSelector> wanted_;
  SamplerMaker makeSampler_;
  Log log_;
  Clock::time_point nextSearch_;
  std::map<pid_t, Sampler> samplers_;
  MonitorState state_;

  mutable std::mutex mutex_;
  MonitorState published_;
};

}  // namespace memwalk
