#include "launch/preload.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "launch/inherited_filter.hpp"
#include "launch/preloadable.hpp"
#include "launch/startup_stack.hpp"
#include "layout/preload.h"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/module_files.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {

// clang-format off
asm(".pushsection .rodata\n"
    "kPreload32: .incbin \"" MEMWALK_RUNTIME "/preload32.so\"\n"
    "kPreload64: .incbin \"" MEMWALK_RUNTIME "/preload64.so\"\n"
    "kLeakCheck32: .incbin \"" MEMWALK_RUNTIME "/leak_check32.so\"\n"
    "kLeakCheck64: .incbin \"" MEMWALK_RUNTIME "/leak_check64.so\"\n"
    "kPreloadEnd: .popsection");
// clang-format on
extern "C" const std::byte kPreload32, kPreload64, kLeakCheck32, kLeakCheck64, kPreloadEnd;

namespace {

constexpr std::string_view kPreloadVariable = "LD_PRELOAD=";

// Only a leak check at exit is worth changing what a new block holds.
constexpr int kLeavesBlocks = 0;
constexpr int kWipesBlocks = 1;

constexpr const char* kForbiddenBySeccomp =
    "runs under a seccomp filter that may forbid the recorder's system calls";

std::string displacedPreload() {
  const char* const value = std::getenv("LD_PRELOAD");
  return value != nullptr ? value : "";
}

File fileInMemory(const std::byte* start, const std::byte* end) {
  File file(memfd_create(MEMWALK_PRELOAD_NAME, MFD_CLOEXEC));
  return file && file.writeAt(0, {start, end}) ? std::move(file) : File();
}

// The process may have changed its user, its root or its namespaces. If it cannot open the library,
// the loader prints an error.
bool canOpen(pid_t process, const std::string& path, const File& file) {
  struct stat ours {};
  struct stat theirs {};
  const ProcFields status = ProcFields::statusOf(process);
  const ProcFields own = ProcFields::statusOf(getpid());
  return status.text("Uid") == own.text("Uid") && status.text("Gid") == own.text("Gid") &&
         status.text("CapEff") == own.text("CapEff") &&
         readLink(procPath(process, "ns/user")) == readLink("/proc/self/ns/user") &&
         fstat(file.descriptor(), &ours) == 0 &&
         stat((procPath(process, "root") + path).c_str(), &theirs) == 0 &&
         std::tie(ours.st_dev, ours.st_ino) == std::tie(theirs.st_dev, theirs.st_ino);
}

bool addPreload(StartupStack stack, const std::string& path) {
  const std::string displaced(stack.variable(kPreloadVariable));
  if (namesSanitizer(displaced)) return false;
  const std::string others =
      displaced.empty() ? "" : ":" + displaced.substr(kPreloadVariable.size());
  return stack.setVariable(kPreloadVariable, fmt::format("{}{}{}", kPreloadVariable, path, others) +
                                                 '\0' + displaced + '\0');
}

}  // namespace

Preload::Preload(bool servesAnnotations) {
  if (servesAnnotations) {
    files_ = {fileInMemory(&kLeakCheck32, &kLeakCheck64),
              fileInMemory(&kLeakCheck64, &kPreloadEnd)};
  } else {
    files_ = {fileInMemory(&kPreload32, &kPreload64), fileInMemory(&kPreload64, &kLeakCheck32)};
  }
}

// The library learns of a filter as it is installed, and so knows of none from before the exec.
bool Preload::hasNewFilter(pid_t process) const {
  const ProcFields status = ProcFields::statusOf(process);
  // Before Linux 5.9 only the mode is shown.
  const uint64_t filters =
      status.number("Seccomp_filters").value_or(status.number("Seccomp").value_or(0));
  if (!firstFilters_) firstFilters_ = filters;
  return filters > *firstFilters_;
}

bool Preload::inject(pid_t process) const {
  if (hasNewFilter(process)) return false;
  std::optional<Thread> thread = glanceAtStoppedThread(process);
  if (!thread || whyNoPreload(openRegular(procPath(process, "exe")))) return false;
  const File& file = files_[thread->arch().wordBytes / 8];
  const std::string path = procPath(getpid(), fmt::format("fd/{}", file.descriptor()));
  return canOpen(process, path, file) && addPreload(StartupStack(std::move(*thread)), path);
}

std::optional<std::string> Preload::injectRecorder(pid_t process) const {
  static const bool isAllowed = inheritedFiltersAllowRecorder(true);
  if (hasNewFilter(process) || !isAllowed) return kForbiddenBySeccomp;
  if (auto reason = whyNoRecording(openRegular(procPath(process, "exe")))) return reason;
  const std::string request = fmt::format("{}{},,,", MEMWALK_RECORD_VARIABLE, kWipesBlocks) + '\0';
  std::optional<Thread> thread = inject(process) ? glanceAtStoppedThread(process) : std::nullopt;
  if (thread && StartupStack(std::move(*thread)).setVariable(MEMWALK_RECORD_VARIABLE, request))
    return std::nullopt;
  return "could not be given the recorder";
}

void Preload::injectForLeakCheck(pid_t process) const {
  static const bool isAllowed = inheritedFiltersAllowRecorder(true);
  if (isAllowed) inject(process);
}

std::optional<std::string> Preload::whyNotForExec() {
  if (namesSanitizer(displacedPreload())) return "has a sanitizer preloaded";
  if (access(procPath(getpid(), "fd").c_str(), X_OK) != 0)
    return "has no /proc to load the recorder from";
  if (!inheritedFiltersAllowRecorder(false)) return kForbiddenBySeccomp;
  return std::nullopt;
}

void Preload::recordAfterExec(unsigned wordBytes, const RecorderOptions& options) const {
  // These outlive the exec, and must not stand in for a closed standard stream.
  const int narrow = fcntl(files_[0].descriptor(), F_DUPFD, STDERR_FILENO + 1);
  const int wide = fcntl(files_[1].descriptor(), F_DUPFD, STDERR_FILENO + 1);
  if (narrow < 0 || wide < 0) throw Error("cannot prepare the recorder: {}.", errnoText(errno));
  const std::string displaced = displacedPreload();
  const std::string library =
      procPath(getpid(), fmt::format("fd/{}", wordBytes == 8 ? wide : narrow));
  setenv("LD_PRELOAD", (displaced.empty() ? library : library + ":" + displaced).c_str(), 1);
  const std::string_view variable = MEMWALK_RECORD_VARIABLE;
  setenv(std::string(variable.substr(0, variable.find('='))).c_str(),
         fmt::format("{}:{:d}:{},{},{},{}", kLeavesBlocks, options.withPython, options.sampleBytes,
                     narrow, wide, options.file)
             .c_str(),
         1);
}

File Preload::openIfMapped(const Region& region) const {
  if (!isOfPreloadedLibrary(region)) return {};
  return File(
      fcntl(files_[region.range.end.value > 4 * kGiB ? 1 : 0].descriptor(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace memwalk
