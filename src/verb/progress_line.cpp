#include "verb/progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/progress.hpp"

namespace memwalk::cli {

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    thread_ = std::thread(&ProgressLine::show, this);
  } catch (const std::system_error&) {
    // The answer matters more than the line.
  }
}

ProgressLine::~ProgressLine() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(lock_);
    done_ = true;
  }
  ended_.notify_one();
  thread_.join();
}

void ProgressLine::show() {
  // Or a Ctrl-Z could reach us through this thread while the target is held.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  constexpr int kTicksASecond = 4;
  int ticks = 0;
  std::unique_lock lock(lock_);
  while (!ended_.wait_for(lock, std::chrono::milliseconds(1000 / kTicksASecond),
                          [&] { return done_; })) {
    const char* const step = Progress::step();
    if (step == nullptr || ++ticks < kTicksASecond) continue;
    std::fputs(fmt::format("\rmemwalk: {} ({} s)\x1b[K", step, ticks / kTicksASecond).c_str(),
               stderr);
  }
  if (ticks >= kTicksASecond) std::fputs("\r\x1b[K", stderr);
}

}  // namespace memwalk::cli
