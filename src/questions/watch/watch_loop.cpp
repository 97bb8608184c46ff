#include "questions/watch/watch_loop.hpp"

#include <charconv>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"

namespace memwalk::cli {
namespace {

volatile std::sig_atomic_t interruptArrived = 0;

double pauseBudgetOf(const Invocation& invocation) {
  constexpr double kLeastPercent = 0.001;
  const std::string given = invocation.text("--pause-budget", "1");
  std::string_view text = trimmed(given);
  if (text.ends_with('%')) text.remove_suffix(1);
  double percent = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, percent).ptr == end && percent >= kLeastPercent &&
      percent <= 100) {
    return percent / 100;
  }
  throw UsageError("--pause-budget takes a percentage from {} to 100, not '{}'.", kLeastPercent,
                   given);
}

}  // namespace

SamplingSchedule scheduleOf(const Invocation& invocation, std::chrono::nanoseconds usualInterval) {
  return {invocation.duration("--interval").value_or(usualInterval), pauseBudgetOf(invocation)};
}

void endWatchOnInterrupt() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interruptArrived = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool isWatchInterrupted() { return interruptArrived != 0; }

}  // namespace memwalk::cli
