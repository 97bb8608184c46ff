#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/error.hpp"
#include "cli/parser.hpp"
#include "cli/valgrind_flags.hpp"
#include "cli/verbs.hpp"
#include "launch/signal_relay.hpp"
#include "verb/output.hpp"

namespace memwalk::cli {
namespace {

void onMappedFileLost(int /*signal*/) {
  constexpr std::string_view kMessage =
      "memwalk: a file was cut short, or its disk failed, while it was being read. Try again.\n";
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kNoAnswer);
}

void prepareProcess() {
  std::ios::sync_with_stdio(false);
  // Each further arena would take 64 MiB of a `ulimit -v` that may be tight.
  mallopt(M_ARENA_MAX, 1);
  std::signal(SIGBUS, onMappedFileLost);
  // Past `ulimit -f` a write should fail, not kill. A command would inherit SIG_IGN.
  if (std::signal(SIGXFSZ, [](int /*signal*/) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace
}  // namespace memwalk::cli

int main(int argc, char** argv) {
  using namespace memwalk;
  using namespace memwalk::cli;
  try {
    prepareProcess();
    const int status = dispatch(
        programVerbs(),
        withoutValgrindFlags(argc > 0 ? *argv : "", {argv + std::min(argc, 1), argv + argc}));
    SignalRelay::dieOfInterruptIfCommandDid(status);
    return status;
  } catch (const UsageError& error) {
    complain(error.what());
    return kUsageError;
  } catch (const Error& error) {
    complain(error.what());
  } catch (const std::bad_alloc&) {
    complain("out of memory. Raise memwalk's own limits (ulimit -v, ulimit -d).");
  } catch (const std::exception& error) {
    complain(fmt::format("internal error: {}. Please report it.", error.what()));
  }
  return kNoAnswer;
}
