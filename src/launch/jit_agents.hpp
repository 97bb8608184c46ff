#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.hpp"

namespace memwalk {

// The agents that JIT runtimes load in order to write a code log. They are embedded in memwalk, and
// offered through its descriptors in /proc: only to the same user, and only while this object
// lives.
class JitAgents {
 public:
  // Throws Error.
  JitAgents();
  JitAgents(const JitAgents&) = delete;
  JitAgents& operator=(const JitAgents&) = delete;
  ~JitAgents();

  // The log is in memory, until logTo() puts a file in its place.
  std::string logPath() const { return pathOf(log_); }
  void logTo(const File& file);

  // In a child that is about to become the command: has every runtime in it load its agent.
  void addToEnvironment() const;
  // `process` is traced, and has just called execve. Has it load Mono's agent.
  void injectIntoMono(pid_t process) const;

 private:
  // A variable that gets a word in front of the user's own value.
  struct Setting {
    std::string variable;
    std::string word;
    std::string separator;

    std::string before(std::string_view usersValue) const;
  };

  void unpack();
  void removeDirectory() const;
  std::string pathOf(const File& file) const;
  std::vector<Setting> monoSettings() const;

  pid_t owner_;
  File log_;
  std::string directoryName_;
  File directory_;
  std::vector<File> libraries_;
};

}  // namespace memwalk
