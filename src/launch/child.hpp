#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"

namespace memwalk {

// For execvp. The result points into `arguments`.
std::vector<char*> asArgv(const std::vector<std::string>& arguments);

// The command could not be started. `status` is what a shell would exit with: 126 or 127.
class StartError : public Error {
 public:
  StartError(const std::string& program, int error);
  int status() const { return status_; }

 private:
  int status_;
};

// A child process that waits for start() before it executes the command, so that it can be traced
// from its first instruction. If start() is never called, it exits.
class Child {
 public:
  // `prepare` runs in the child, last of all, and returns 0 or an errno.
  Child(const std::vector<std::string>& arguments, const std::function<int()>& prepare);

  pid_t pid() const { return pid_; }
  void start();
  // Waits until the child has executed the command. Throws StartError if it could not.
  void awaitStart() const;
  // Once it has ended: throws StartError if it never became the command.
  void requireStarted() const;

 private:
  std::string program_;
  File channel_;
  pid_t pid_;
};

}  // namespace memwalk
