#include "target/live/calls/stop_effect.hpp"

#include <linux/io_uring.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>

#include "target/live/calls/descriptor.hpp"
#include "target/live/calls/sandbox.hpp"

namespace memwalk {
namespace {

using namespace std::chrono_literals;
using Transfer = StopEffect::Transfer;
using Timeout = std::optional<std::chrono::nanoseconds>;

Timeout unlessZero(Timeout time) { return time > 0ns ? time : std::nullopt; }

Timeout timeoutArgument(const BlockingCall& call, const Memory& memory) {
  const uint64_t argument = call.arguments.at(call.signature.timeout);
  if (call.signature.unit == BlockingCall::TimeUnit::Milliseconds)
    return unlessZero(std::chrono::milliseconds(static_cast<int32_t>(argument)));
  return unlessZero(TimeLayout(call.signature.unit, memory.wordBytes()).read({argument}, memory));
}

// A call that has submitted something returns that count when its wait is interrupted.
StopEffect effectOnRing(const BlockingCall& call, const Memory& memory) {
  constexpr uint64_t kAbsoluteTimer = 1 << 5;  // these two are newer than Debian 12's headers
  constexpr uint64_t kRegisteredArgument = 1 << 6;
  const auto [ring, toSubmit, least, flags, extension, size] = call.arguments;
  if ((flags & IORING_ENTER_GETEVENTS) == 0 || static_cast<uint32_t>(least) == 0) return {};
  if ((flags & kRegisteredArgument) != 0) return {Transfer::CutShort};
  StopEffect effect{
      .transfer = static_cast<uint32_t>(toSubmit) != 0 ? Transfer::Resumable : Transfer::Unharmed,
      .timedOutResult = -ETIME};
  if ((flags & (IORING_ENTER_EXT_ARG | kAbsoluteTimer)) == IORING_ENTER_EXT_ARG) {
    const Address time{
        memory.integer({extension + offsetof(io_uring_getevents_arg, ts)}, 8).value_or(0)};
    effect.timeout =
        unlessZero(TimeLayout(BlockingCall::TimeUnit::Timespec64, 8).read(time, memory));
  }
  return effect;
}

Transfer effectOnSocketTransfer(const BlockingCall& call, const Descriptor::Options& options) {
  if (call.signature.form == BlockingCall::Form::Connection) return Transfer::Unharmed;
  if (call.signature.form == BlockingCall::Form::Messages) {
    if (call.hasMessageFlag(MSG_WAITFORONE)) return Transfer::Unharmed;
    return options.isStream ? Transfer::CutShort : Transfer::Resumable;
  }
  if (!options.isStream) return Transfer::Unharmed;
  if (call.signature.direction == BlockingCall::Direction::Out || call.hasMessageFlag(MSG_WAITALL))
    return Transfer::Resumable;
  return options.awaitsMore ? Transfer::CutShort : Transfer::Unharmed;
}

StopEffect effectOnSocket(const BlockingCall& call, const Descriptor& socket) {
  if (call.hasMessageFlag(MSG_DONTWAIT)) return {};
  const bool sends = call.signature.direction == BlockingCall::Direction::Out;
  const bool connects = sends && call.signature.form == BlockingCall::Form::Connection;
  if (!socket.options) {
    // Whatever its options, only a stream sends a part of what it is given.
    const bool sendsBytes =
        sends && !connects && call.signature.form != BlockingCall::Form::Messages;
    return {sendsBytes ? Transfer::Resumable : Transfer::CutShort};
  }
  const Descriptor::Options& options = *socket.options;
  return {effectOnSocketTransfer(call, options),
          unlessZero(sends ? options.sendTimeout : options.receiveTimeout),
          connects && !options.isLocal ? -EINPROGRESS : -EAGAIN};
}

StopEffect::Readiness readinessOf(const BlockingCall& call, Descriptor::Kind kind) {
  const bool writes = call.signature.direction == BlockingCall::Direction::Out;
  if (kind == Descriptor::Kind::Pipe || kind == Descriptor::Kind::Terminal) return {POLLOUT, 0};
  if (kind != Descriptor::Kind::Socket) return {};
  if (writes) return {POLLOUT, POLLERR | POLLHUP};
  // An interrupted recvmmsg has left an error of its own, which must be read.
  return call.signature.form == BlockingCall::Form::Messages
             ? StopEffect::Readiness{POLLIN, 0}
             : StopEffect::Readiness{POLLIN, POLLERR};
}

StopEffect effectOnDescriptor(const BlockingCall& call, const Descriptor& descriptor) {
  const bool writes = call.signature.direction == BlockingCall::Direction::Out;
  const bool sendsFile = call.signature.form == BlockingCall::Form::SendFile;
  if (!descriptor.blocks && descriptor.kind != Descriptor::Kind::Generator) return {};
  switch (descriptor.kind) {
    case Descriptor::Kind::Other: return {sendsFile ? Transfer::Resumable : Transfer::Unharmed};
    case Descriptor::Kind::Pipe: {
      const bool isAtomic =
          call.signature.form == BlockingCall::Form::Buffer && call.arguments[2] <= PIPE_BUF;
      // sendfile fills the pipe once, and returns.
      return {writes && !isAtomic && !sendsFile ? Transfer::Resumable : Transfer::Unharmed};
    }
    case Descriptor::Kind::Socket: return effectOnSocket(call, descriptor);
    case Descriptor::Kind::Terminal:
      if (writes) return {Transfer::Resumable};
      if (!descriptor.options || descriptor.options->awaitsMore) return {Transfer::CutShort};
      return {.timeout = unlessZero(descriptor.options->receiveTimeout)};
    case Descriptor::Kind::Generator: return {Transfer::Resumable};
    case Descriptor::Kind::Device: return {Transfer::CutShort};
  }
  return {};
}

}  // namespace

TimeLayout::TimeLayout(BlockingCall::TimeUnit unit, unsigned wordBytes)
    : fieldBytes(unit == BlockingCall::TimeUnit::Timespec64 ? 8 : wordBytes),
      fraction(unit == BlockingCall::TimeUnit::Timeval ? 1000ns : 1ns) {}

Timeout TimeLayout::read(Address at, const Memory& memory) const {
  const std::optional<uint64_t> seconds = at ? memory.integer(at, fieldBytes) : std::nullopt;
  if (!seconds || *seconds >= INT32_MAX) return std::nullopt;
  return std::chrono::seconds(*seconds) +
         fraction * static_cast<int64_t>(memory.integer(at + fieldBytes, 4).value_or(0));
}

std::vector<std::byte> TimeLayout::encode(std::chrono::nanoseconds time) const {
  std::vector<std::byte> bytes(size_t{2} * fieldBytes);
  setField(bytes, 0, fieldBytes, time / 1s);
  setField(bytes, fieldBytes, fieldBytes, time % 1s / fraction);
  return bytes;
}

StopEffect effectOfStop(const BlockingCall& call, pid_t thread, const Memory& memory) {
  using enum BlockingCall::Form;
  switch (call.signature.form) {
    case Sleep:
      if (!mightBeKilledForRestart(thread)) return {};
      [[fallthrough]];
    case Wait:
      return {Transfer::Unharmed, timeoutArgument(call, memory), -call.signature.timedOutError};
    case AioEvents:
      return {call.arguments[1] > 1 ? Transfer::Resumable : Transfer::Unharmed,
              timeoutArgument(call, memory)};
    case RingEnter: return effectOnRing(call, memory);
    case Countdown: return {};  // see deductFromCountdown
    case Random:
    case CopyFileRange: return {Transfer::Resumable};
    case Opaque: return {Transfer::CutShort};
    default: break;
  }
  const Descriptor descriptor = Descriptor::describe(thread, call.descriptor());
  StopEffect effect = effectOnDescriptor(call, descriptor);
  effect.readiness = readinessOf(call, descriptor.kind);
  return effect;
}

}  // namespace memwalk
