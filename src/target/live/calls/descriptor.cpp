#include "target/live/calls/descriptor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

Descriptor::Kind kindOfDevice(unsigned major, unsigned minor) {
  enum : unsigned { Zero = 5, Full = 7, Random = 8, Urandom = 9 };
  if (major == MEM_MAJOR && (minor == Zero || minor == Full || minor == Random || minor == Urandom))
    return Descriptor::Kind::Generator;
  // Pseudoterminals are not in sysfs.
  const bool isTerminal = major == TTY_MAJOR || major == TTYAUX_MAJOR ||
                          major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT ||
                          readLink(fmt::format("/sys/dev/char/{}:{}/subsystem", major, minor))
                              .value_or("")
                              .ends_with("/tty");
  return isTerminal ? Descriptor::Kind::Terminal : Descriptor::Kind::Device;
}

Descriptor::Kind kindOfFile(const std::string& path) {
  // The file's server must not be asked: it may be the very process that we hold.
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
    return Descriptor::Kind::Other;
  switch (status.stx_mode & S_IFMT) {
    case S_IFIFO: return Descriptor::Kind::Pipe;
    case S_IFSOCK: return Descriptor::Kind::Socket;
    case S_IFCHR: return kindOfDevice(status.stx_rdev_major, status.stx_rdev_minor);
    default: return Descriptor::Kind::Other;
  }
}

std::string networkCgroupsOf(pid_t task) {
  const std::string all = readFile(procPath(task, "cgroup")).value_or("");
  std::string lines;
  for (std::string_view rest = all; !rest.empty();) {
    const std::string_view line = takeUntil(rest, '\n');
    if (line.substr(0, line.rfind(":/")).find("net_") != std::string_view::npos) lines += line;
  }
  return lines;
}

template <class Value>
Value socketOption(const File& socket, int name) {
  Value value{};
  socklen_t size = sizeof value;
  getsockopt(socket.descriptor(), SOL_SOCKET, name, &value, &size);
  return value;
}

std::optional<Descriptor::Options> optionsOfSocket(pid_t thread, int number) {
  // The kernel gives a socket the traffic class of whoever last received it.
  static const std::string ours = networkCgroupsOf(gettid());  // empty under cgroup v2
  if (!ours.empty() && networkCgroupsOf(thread) != ours) return std::nullopt;
  const File socket = duplicateFrom(thread, number);
  if (!socket) return std::nullopt;
  const auto timeout = [&](int name) {
    const auto time = socketOption<timeval>(socket, name);
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  };
  return Descriptor::Options{.isStream = socketOption<int>(socket, SO_TYPE) == SOCK_STREAM,
                             .isLocal = socketOption<int>(socket, SO_DOMAIN) == AF_UNIX,
                             .awaitsMore = socketOption<int>(socket, SO_RCVLOWAT) > 1,
                             .receiveTimeout = timeout(SO_RCVTIMEO),
                             .sendTimeout = timeout(SO_SNDTIMEO)};
}

std::optional<Descriptor::Options> optionsOfTerminal(pid_t thread, int number) {
  termios modes{};
  if (tcgetattr(duplicateFrom(thread, number).descriptor(), &modes) != 0) return std::nullopt;
  if ((modes.c_lflag & ICANON) != 0) return Descriptor::Options();
  const unsigned least = modes.c_cc[VMIN];
  return Descriptor::Options{
      .awaitsMore = least > 1,
      .receiveTimeout = std::chrono::milliseconds(least == 0 ? 100 * modes.c_cc[VTIME] : 0)};
}

}  // namespace

File duplicateFrom(pid_t thread, int number) {
  const File process(static_cast<int>(syscall(SYS_pidfd_open, processOf(thread), 0)));
  return File(static_cast<int>(syscall(SYS_pidfd_getfd, process.descriptor(), number, 0)));
}

Descriptor Descriptor::describe(pid_t thread, int number) {
  Descriptor descriptor{.kind = kindOfFile(procPath(thread, fmt::format("fd/{}", number)))};
  if (descriptor.kind == Kind::Other) return descriptor;
  const ProcFields details = ProcFields::read(procPath(thread, fmt::format("fdinfo/{}", number)));
  descriptor.blocks = (parseNumber(details.text("flags"), 8).value_or(0) & O_NONBLOCK) == 0;
  if (!descriptor.blocks) return descriptor;
  if (descriptor.kind == Kind::Socket) descriptor.options = optionsOfSocket(thread, number);
  if (descriptor.kind == Kind::Terminal) descriptor.options = optionsOfTerminal(thread, number);
  return descriptor;
}

}  // namespace memwalk
