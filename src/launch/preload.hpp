#pragma once

#include <sys/types.h>

#include <array>

#include "base/file.hpp"
#include "target/region.hpp"

namespace memwalk {

// What memwalk run asks of the recorder.
struct RecorderOptions {
  std::string file;          // exists, and receives the recording; or is empty
  uint64_t sampleBytes = 0;  // 0 to record every block
  bool withPython = true;
};

// The preloaded library, which is embedded in memwalk, and the ways to load it into a program.
class Preload {
 public:
  // With `servesAnnotations`, it is the library that also has LeakSanitizer's interface and serves
  // Valgrind's client requests.
  explicit Preload(bool servesAnnotations = false);

  // `process` has just called execve. Adds the library to the environment on its stack, unless the
  // program is static, not glibc's, a sanitizer's, could not open it, or has a seccomp filter that
  // the command did not begin with. Returns whether it did.
  bool inject(pid_t process) const;
  // The same, and asks the library to record. Returns why not, in words that follow the program's
  // name.
  std::optional<std::string> injectRecorder(pid_t process) const;
  // For a leak check with no recording: the library then only turns GLib's slice allocator off, and
  // tells us of the exit.
  void injectForLeakCheck(pid_t process) const;

  // These are for the program that memwalk itself executes next.
  static std::optional<std::string> whyNotForExec();
  void recordAfterExec(unsigned wordBytes, const RecorderOptions& options) const;

  // The library, if that is what `region` maps.
  File openIfMapped(const Region& region) const;

 private:
  bool hasNewFilter(pid_t process) const;

  mutable std::optional<uint64_t> firstFilters_;  // the seccomp filters that the command began with
  std::array<File, 2> files_;                     // for words of 4 and 8 bytes
};

}  // namespace memwalk
