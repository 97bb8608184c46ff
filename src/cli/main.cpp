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

void complainOfBug(const std::exception& error) {
  complain(fmt::format("internal error: {}. Please report it.", error.what()));
}

void onMappedFileLost(int /*signal*/) {
  constexpr std::string_view kMessage =
      "memwalk: a file was cut short, or its disk failed, while it was being read. Try again.\n";
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kNoAnswer);
}

// A destructor or a library's callback cannot pass an exception on, and some of those allocate.
// Nothing needs cleaning up: the kernel releases the target, and an unfinished file has no name.
[[noreturn]] void onTerminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    complainOfMemory();
    _exit(kNoAnswer);
  } catch (const std::exception& error) {
    complainOfBug(error);
  }
  std::abort();
}

void prepareProcess() {
  std::set_terminate(onTerminate);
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
    complainOfMemory();
  } catch (const std::exception& error) {
    complainOfBug(error);
  }
  return kNoAnswer;
}
