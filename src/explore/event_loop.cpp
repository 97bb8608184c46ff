#include "explore/event_loop.hpp"

#include <poll.h>
#include <unistd.h>

#include "explore/explorer.hpp"
#include "explore/terminal/signals.hpp"

namespace memwalk::explore {
namespace {

// Returns false if the terminal has gone.
bool awaitEvent(const SignalQueue& signals, const Worker& worker) {
  constexpr int kProgressMilliseconds = 200;
  std::array sources = {pollfd{STDIN_FILENO, POLLIN}, pollfd{signals.descriptor(), POLLIN},
                        pollfd{worker.descriptor(), POLLIN}};
  poll(sources.data(), sources.size(), worker.isAwaited() ? kProgressMilliseconds : -1);
  return (sources.front().revents & (POLLHUP | POLLERR | POLLNVAL)) == 0;
}

// Returns the signal that ended it, if one did.
std::optional<int> runEvents(Explorer& explorer, Session& session, const SignalQueue& signals,
                             const Worker& worker, Terminal& terminal) {
  while (!explorer.hasQuit()) {
    draw(explorer.screen(), terminal);
    if (!awaitEvent(signals, worker)) return SIGHUP;
    while (const std::optional<int> signal = signals.next()) {
      if (*signal == SIGTSTP) {
        std::unique_lock<std::mutex> noPause;
        terminal.leaveDuring([&] {
          noPause = session.forbidPauses();
          SignalQueue::yieldTo(SIGTSTP);
        });
      } else if (*signal == SIGWINCH || *signal == SIGCONT) {
        terminal.reset();
      } else {
        return signal;
      }
    }
    explorer.catchUp();
    // What is typed after q is left for the shell.
    for (std::optional<Key> pressed; !explorer.hasQuit() && (pressed = terminal.readKey());)
      *pressed == key::control('l') ? terminal.reset() : explorer.press(*pressed);
  }
  return std::nullopt;
}

}  // namespace

void exploreAndExit(Session& session, Subject subject, bool showsContents, int exitStatus) {
  const SignalQueue signals;
  std::optional<Worker> worker;  // after an exception, it is joined once the terminal is restored
  std::optional<Terminal> terminal(std::in_place);
  Explorer explorer(session, worker.emplace(), std::move(subject), showsContents);
  const std::optional<int> signal = runEvents(explorer, session, signals, *worker, *terminal);
  terminal = std::nullopt;
  worker->cancel();
  const std::unique_lock noPause = session.forbidPauses();
  if (signal) SignalQueue::yieldTo(*signal);
  std::_Exit(exitStatus);
}

}  // namespace memwalk::explore
