#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

#include "base/file.hpp"

namespace memwalk::explore {

// The one thread that asks the analysis, so that the screen's thread never waits for it.
class Worker {
 public:
  // A job returns what the screen's thread is to do with its result.
  using Continuation = std::function<void()>;
  using Job = std::function<Continuation(const std::stop_token&)>;

  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Waits for the job that is running.
  ~Worker();

  // One job is awaited at a time. `step` is a literal that says what it does.
  void start(const char* step, Job job);
  bool isAwaited() const { return awaited_.valid(); }
  // If the awaited job has ended, or does within `patience`: runs its continuation, or throws what
  // it did.
  void collect(std::chrono::milliseconds patience = {});
  // Returns at once, and drops the job's result. The job ends when it next looks at its stop token.
  void cancel();

  // Destroys it on the worker's thread, as that can take long.
  void discard(std::shared_ptr<void> garbage);

  // Readable when there may be something to collect.
  int descriptor() const { return ended_.descriptor(); }

 private:
  void add(std::packaged_task<Continuation()> task);
  void work(const std::stop_token& stop);

  File ended_;
  std::future<Continuation> awaited_;
  std::stop_source stopOfAwaited_;
  std::mutex lock_;
  std::condition_variable_any added_;
  std::deque<std::packaged_task<Continuation()>> tasks_;
  std::jthread thread_;
};

}  // namespace memwalk::explore
