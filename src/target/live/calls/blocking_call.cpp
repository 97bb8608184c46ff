#include "target/live/calls/blocking_call.hpp"

#include <linux/futex.h>
#include <linux/net.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

namespace memwalk {
namespace {

using Signature = BlockingCall::Signature;
using enum BlockingCall::Form;
using enum BlockingCall::Direction;
using enum BlockingCall::TimeUnit;

constexpr unsigned kNoFlags = BlockingCall::kNoArgument;

// clang-format off
constexpr auto kSignatures = std::to_array<Signature>({
    {"epoll_wait",      232, 256, Wait,      Neither, kNoFlags, 3, Milliseconds},
    {"epoll_pwait",     281, 319, Wait,      Neither, kNoFlags, 3, Milliseconds},
    {"epoll_pwait2",    441, 441, Wait,      Neither, kNoFlags, 3, Timespec64},
    {"sigtimedwait",    128, 177, Wait,      Neither, kNoFlags, 2, Timespec, EAGAIN},
    {"sigtimedwait",     -1, 421, Wait,      Neither, kNoFlags, 2, Timespec64, EAGAIN},
    {"semtimedop",      220,  -1, Wait,      Neither, kNoFlags, 3, Timespec, EAGAIN},
    {"semtimedop",       -1, 420, Wait,      Neither, kNoFlags, 3, Timespec64, EAGAIN},
    {"io_getevents",    208, 247, AioEvents, Neither, kNoFlags, 4, Timespec},
    {"io_pgetevents",   333, 385, AioEvents, Neither, kNoFlags, 4, Timespec},
    {"io_pgetevents",    -1, 416, AioEvents, Neither, kNoFlags, 4, Timespec64},
    {"select",           23, 142, Countdown, Neither, kNoFlags, 4, Timeval},
    {"pselect",         270, 308, Countdown, Neither, kNoFlags, 4, Timespec},
    {"pselect",          -1, 413, Countdown, Neither, kNoFlags, 4, Timespec64},
    {"ppoll",           271, 309, Countdown, Neither, kNoFlags, 2, Timespec},
    {"ppoll",            -1, 414, Countdown, Neither, kNoFlags, 2, Timespec64},
    {"poll",              7, 168, Sleep,     Neither, kNoFlags, 2, Milliseconds},
    {"nanosleep",        35, 162, Sleep,     Neither, kNoFlags, 0, Timespec},
    {"clock_nanosleep", 230, 267, Sleep,     Neither, kNoFlags, 2, Timespec},
    {"clock_nanosleep",  -1, 407, Sleep,     Neither, kNoFlags, 2, Timespec64},
    {"futex",           202, 240, Sleep,     Neither, kNoFlags, 3, Timespec, ETIMEDOUT},
    {"futex",            -1, 422, Sleep,     Neither, kNoFlags, 3, Timespec64, ETIMEDOUT},
    {"io_uring_enter",  426, 426, RingEnter},
    {"accept",           43,  -1, Connection, In},
    {"accept4",         288, 364, Connection, In},
    {"connect",          42, 362, Connection, Out},
    {"read",              0,   3, Buffer,   In},
    {"write",             1,   4, Buffer,   Out},
    {"recvfrom",         45, 371, Buffer,   In,  3},
    {"sendto",           44, 369, Buffer,   Out, 3},
    {"readv",            19, 145, Vector,   In},
    {"writev",           20, 146, Vector,   Out},
    {"preadv2",         327, 378, Vector,   In},
    {"pwritev2",        328, 379, Vector,   Out},
    {"recvmsg",          47, 372, Message,  In,  2},
    {"sendmsg",          46, 370, Message,  Out, 2},
    {"recvmmsg",        299, 337, Messages, In,  3},
    {"recvmmsg",         -1, 417, Messages, In,  3},
    {"sendmmsg",        307, 345, Messages, Out, 3},
    {"getrandom",       318, 355, Random},
    {"sendfile",         40, 187, SendFile, Out},
    {"sendfile",         -1, 239, SendFile, Out},
    {"copy_file_range", 326, 377, CopyFileRange},
    {"splice",          275, 313, Opaque},
    {"close",             3,   6, Opaque},  // with SO_LINGER
    {"ioctl",            16,  54, Opaque},
});
// clang-format on

constexpr int64_t kSocketcall = 102;
constexpr int64_t kIpc = 117;

struct SocketOperation {
  uint64_t operation;
  std::string_view name;
  unsigned arguments;
};

constexpr auto kSocketOperations = std::to_array<SocketOperation>({
    {SYS_CONNECT, "connect", 3},
    {SYS_ACCEPT, "accept4", 3},
    {SYS_ACCEPT4, "accept4", 4},
    {SYS_SEND, "sendto", 4},
    {SYS_SENDTO, "sendto", 6},
    {SYS_RECV, "recvfrom", 4},
    {SYS_RECVFROM, "recvfrom", 6},
    {SYS_SENDMSG, "sendmsg", 3},
    {SYS_RECVMSG, "recvmsg", 3},
    {SYS_SENDMMSG, "sendmmsg", 4},
    {SYS_RECVMMSG, "recvmmsg", 5},
});

BlockingCall i386CallNamed(std::string_view name, std::array<uint64_t, 6> arguments) {
  const Signature& signature = *std::ranges::find(kSignatures, name, &Signature::name);
  return {signature, signature.i386, arguments};
}

std::optional<BlockingCall> decodeSocketcall(uint64_t operation, Address list,
                                             const Memory& memory) {
  const auto* known = std::ranges::find(kSocketOperations, operation, &SocketOperation::operation);
  if (known == kSocketOperations.end()) return std::nullopt;
  std::array<uint64_t, 6> arguments{};
  for (unsigned i = 0; i < known->arguments; ++i) arguments.at(i) = memory.word(list + 4 * i);
  return i386CallNamed(known->name, arguments);
}

// A sleep with no timeout, or with an absolute one, can simply be made again.
bool hasRelativeTimeout(const BlockingCall& sleep) {
  const uint64_t operation = sleep.arguments[1];
  if (sleep.signature.name == "futex")
    return (operation & FUTEX_CMD_MASK) == FUTEX_WAIT && sleep.arguments[3] != 0;
  return sleep.signature.name != "clock_nanosleep" || (operation & TIMER_ABSTIME) == 0;
}

}  // namespace

std::optional<BlockingCall> BlockingCall::of(const Thread& thread, const Memory& memory) {
  const std::optional<int64_t> number = thread.syscall();
  if (!number) return std::nullopt;
  const std::array<uint64_t, 6> given = thread.syscallArguments();
  const bool isI386 = thread.arch().wordBytes == 4;
  if (isI386 && number == kSocketcall) return decodeSocketcall(given[0], {given[1]}, memory);
  constexpr uint16_t kSemtimedop = 4;
  if (isI386 && number == kIpc && static_cast<uint16_t>(given[0]) == kSemtimedop)
    return i386CallNamed("semtimedop", {given[1], given[4], given[2], given[5]});

  const auto* known =
      std::ranges::find(kSignatures, *number, isI386 ? &Signature::i386 : &Signature::amd64);
  if (known == kSignatures.end()) return std::nullopt;
  const BlockingCall call{*known, *number, given};
  return known->form != Sleep || hasRelativeTimeout(call) ? std::optional(call) : std::nullopt;
}

}  // namespace memwalk
