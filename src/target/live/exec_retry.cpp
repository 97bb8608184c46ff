#include "target/live/exec_retry.hpp"

#include <thread>

#include "base/file.hpp"
#include "base/zeros.hpp"
#include "target/live/access.hpp"
#include "target/live/capture.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

// Each exec gives a new auxiliary vector, with other addresses in it. Nothing during an exec, when
// the vector has only its end.
std::optional<std::string> programIdentity(pid_t pid) {
  const pid_t task = livingThread(pid).value_or(pid);
  const std::optional<std::string> vector = readFile(procPath(task, "auxv"));
  if (vector && isAllZero(asBytes(*vector))) return std::nullopt;
  return vector.value_or("") + readLink(procPath(task, "exe")).value_or("");
}

// It changes while the loader maps a new program's libraries, which a look may have missed.
std::optional<uint64_t> libraryBytes(pid_t pid) {
  return ProcFields::statusOf(pid).number("VmLib");
}

}  // namespace

void retryAcrossExec(pid_t pid, const std::function<void()>& look) {
  constexpr int kMostLooks = 5;
  bool calledExec = false;
  for (int number = 1;; ++number) {
    const std::optional<std::string> before = programIdentity(pid);
    const std::optional<uint64_t> librariesBefore = libraryBytes(pid);
    try {
      return look();
    } catch (const PauseTooLong&) {
      throw;
    } catch (const Error&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // for an exec to finish
      const bool isAnother = !before || programIdentity(pid) != before;
      const bool isLoading = libraryBytes(pid) != librariesBefore;
      calledExec = calledExec || isAnother;
      if (!livingThread(pid)) failExited(pid);
      if (!(isAnother || isLoading) || (number == kMostLooks && !calledExec)) throw;
    }
    if (number == kMostLooks) {
      throw Error(
          "pid {} called exec each time that it was about to be copied. Try again once it runs "
          "the program that you want to see.",
          pid);
    }
  }
}

}  // namespace memwalk
