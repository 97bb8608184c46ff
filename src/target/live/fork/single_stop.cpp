#include "target/live/fork/single_stop.hpp"

#include "target/live/capture.hpp"
#include "target/live/tracer_thread.hpp"

namespace memwalk {

void withOneThreadStopped(pid_t process, pid_t thread, std::span<const Sleeper> sleepers,
                          std::chrono::nanoseconds& paused,
                          const std::function<void(StoppedProcess&)>& work) {
  runOnTracerThread(process, [&] {
    StoppedProcess stopped(process, PauseOptions::kUnbounded, paused);
    stopped.guardTransfers(sleepers);
    stopped.stopOne(thread);
    work(stopped);
  });
}

}  // namespace memwalk
