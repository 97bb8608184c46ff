#include "target/live/self/forked_child.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"

namespace memwalk {
namespace {

// A message's header, with room for one descriptor.
struct Envelope {
  Envelope(const std::byte* data, size_t bytes) : contents{const_cast<std::byte*>(data), bytes} {}

  iovec contents;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &contents,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

bool Channel::send(Bytes message, const File& attached) const {
  Envelope envelope(message.data(), message.size());
  if (const int descriptor = attached.descriptor(); attached) {
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  } else {
    envelope.header.msg_controllen = 0;
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket_.descriptor(), &envelope.header, MSG_NOSIGNAL)) >= 0;
}

Bytes Channel::receive(std::span<std::byte> into, File* attached) const {
  Envelope envelope(into.data(), into.size());
  const ssize_t got =
      TEMP_FAILURE_RETRY(recvmsg(socket_.descriptor(), &envelope.header, MSG_CMSG_CLOEXEC));
  if (got <= 0) return {};
  const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
  if (attached != nullptr && rights != nullptr && rights->cmsg_len == CMSG_LEN(sizeof(int)))
    *attached = File(load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights))));
  return into.first(got);
}

void Channel::hangUp() const { shutdown(socket_.descriptor(), SHUT_RDWR); }

bool ForkedChild::forkIsChild() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot make a socket for a helper process: {}.", errnoText(errno));
  File parentEnd(ends[0]);
  File childEnd(ends[1]);

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  pid_ = fork();
  const int error = errno;
  if (pid_ != 0) pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid_ < 0) {
    throw Error("cannot fork a helper process: {}. `memwalk why {}` shows the limits.",
                errnoText(error), getpid());
  }
  channel_ = Channel(std::move(pid_ == 0 ? childEnd : parentEnd));
  return pid_ == 0;
}

void ForkedChild::leave() { _exit(0); }

ForkedChild::~ForkedChild() {
  channel_.hangUp();
  // This fails if the program reaps all its children itself, which serves as well.
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace memwalk
