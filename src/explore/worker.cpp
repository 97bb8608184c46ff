#include "explore/worker.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/progress.hpp"

namespace memwalk::explore {

Worker::Worker() : ended_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!ended_) throw Error("cannot start a thread: {}.", errnoText(errno));
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  } catch (const std::system_error& error) {
    throw Error("explore needs a second thread, and cannot start one: {}. Raise `ulimit -u`.",
                error.code().message());
  }
}

Worker::~Worker() { cancel(); }

void Worker::start(const char* step, Job job) {
  stopOfAwaited_ = {};
  std::packaged_task<Continuation()> task(
      [step, job = std::move(job), stop = stopOfAwaited_.get_token()] {
        Progress::begin(step);
        return stop.stop_requested() ? Continuation() : job(stop);
      });
  awaited_ = task.get_future();
  add(std::move(task));
}

void Worker::collect(std::chrono::milliseconds patience) {
  eventfd_t ignored = 0;
  eventfd_read(ended_.descriptor(), &ignored);
  if (isAwaited() && awaited_.wait_for(patience) == std::future_status::ready) awaited_.get()();
}

void Worker::cancel() {
  stopOfAwaited_.request_stop();
  awaited_ = {};
}

void Worker::discard(std::shared_ptr<void> garbage) {
  add(std::packaged_task<Continuation()>(
      [garbage = std::move(garbage)] { return Continuation(); }));
}

void Worker::add(std::packaged_task<Continuation()> task) {
  const std::scoped_lock lock(lock_);
  tasks_.push_back(std::move(task));
  added_.notify_one();
}

void Worker::work(const std::stop_token& stop) {
  std::unique_lock lock(lock_);
  while (added_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
    std::packaged_task<Continuation()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = {};
    eventfd_write(ended_.descriptor(), 1);
    lock.lock();
  }
}

}  // namespace memwalk::explore
