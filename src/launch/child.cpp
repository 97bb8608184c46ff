#include "launch/child.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace memwalk {
namespace {

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

[[noreturn]] void becomeCommand(int channel, char* const* arguments,
                                const std::function<int()>& prepare) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
    int error = -prepare();
    if (error == 0 && execvp(arguments[0], arguments) != 0) error = errno;
    send(channel, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(kNotFound);
}

}  // namespace

std::vector<char*> asArgv(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

StartError::StartError(const std::string& program, int error)
    : Error("cannot run {}: {}.", program,
            error == ENOENT && program.find('/') == std::string::npos
                ? "it is not on the PATH. For a program in this directory, write ./" + program
                : errnoText(error)),
      status_(error == ENOENT ? kNotFound : kNotExecutable) {}

Child::Child(const std::vector<std::string>& arguments, const std::function<int()>& prepare)
    : program_(arguments.at(0)) {
  const std::vector<char*> pointers = asArgv(arguments);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw StartError(program_, errno);
  }
  channel_ = File(ends[0]);
  const File childEnd(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw StartError(program_, errno);
  if (pid_ == 0) {
    close(channel_.descriptor());
    becomeCommand(childEnd.descriptor(), pointers.data(), prepare);
  }
}

void Child::start() { send(channel_.descriptor(), "", 1, MSG_NOSIGNAL); }

void Child::awaitStart() const {
  char first = 0;
  TEMP_FAILURE_RETRY(recv(channel_.descriptor(), &first, 1, MSG_PEEK));
  requireStarted();
}

void Child::requireStarted() const {
  int error = 0;
  if (recv(channel_.descriptor(), &error, sizeof error, MSG_DONTWAIT) == sizeof error) {
    if (error < 0)
      throw Error("cannot watch the system calls of {}: {}. That needs seccomp filters.", program_,
                  errnoText(-error));
    throw StartError(program_, error);
  }
}

}  // namespace memwalk
