#include "target/live/calls/remainder.hpp"

#include <linux/aio_abi.h>
#include <sys/socket.h>
#include <sys/uio.h>

namespace memwalk {
namespace {

constexpr uint64_t kMostMovedByOneCall = 0x7ffff000;  // the kernel's MAX_RW_COUNT

enum MessageWord : unsigned { Name, NameBytes, Buffers, BufferCount, Control, ControlBytes, Flags };
constexpr unsigned kMessageWords = Flags + 1;

// Takes `done` off the size in one argument.
std::optional<Remainder> lessDone(const BlockingCall& call, unsigned size, uint64_t done) {
  const uint64_t wanted = std::min(call.arguments.at(size), kMostMovedByOneCall);
  if (done >= wanted) return std::nullopt;
  Remainder rest{call.arguments};
  rest.arguments.at(size) = wanted - done;
  return rest;
}

// The same for an array, whose address comes just before its length.
std::optional<Remainder> restOfArray(const BlockingCall& call, unsigned address, uint64_t done,
                                     uint64_t elementBytes = 1) {
  std::optional<Remainder> rest = lessDone(call, address + 1, done);
  if (rest) rest->arguments.at(address) += done * elementBytes;
  return rest;
}

// The rest of the buffer that was being moved, and the iovecs after it.
struct BufferSplit {
  Range partial;
  Address later;
  uint64_t laterCount;
};

std::optional<BufferSplit> splitBuffers(Address list, uint64_t count, uint64_t done,
                                        const Memory& memory) {
  const unsigned word = memory.wordBytes();
  std::vector<std::byte> entries(std::min<uint64_t>(count, UIO_MAXIOV) * 2 * word);
  if (done >= kMostMovedByOneCall || !memory.read(list, entries)) return std::nullopt;
  for (uint64_t offset = 0; offset < entries.size(); offset += 2 * word) {
    const Range buffer =
        Range::sized({field(entries, offset, word)}, field(entries, offset + word, word));
    --count;
    if (done < buffer.size())
      return BufferSplit{{buffer.start + done, buffer.end}, list + offset + 2 * word, count};
    done -= buffer.size();
  }
  return std::nullopt;
}

std::optional<Remainder> restOfVector(const BlockingCall& call, uint64_t done, Address scratch,
                                      const Memory& memory) {
  const auto split = splitBuffers({call.arguments[1]}, call.arguments[2], done, memory);
  if (!split) return std::nullopt;
  Remainder rest{.arguments = call.arguments,
                 .scratch = {split->partial.start.value, split->partial.size()}};
  rest.arguments[1] = scratch.value;
  rest.arguments[2] = 1;
  if (split->laterCount != 0)
    rest.secondCall = {split->partial.size(), split->later.value, split->laterCount};
  return rest;
}

std::optional<Remainder> restOfMessage(const BlockingCall& call, uint64_t done, Address scratch,
                                       const Memory& memory) {
  const unsigned word = memory.wordBytes();
  const auto given = [&](MessageWord which) {
    return memory.word({call.arguments[1] + which * word});
  };
  // Ancillary data is sent with the first byte. A receiver's call rightly ends there, even if it is
  // short.
  if (call.signature.direction == BlockingCall::Direction::In && given(Control) != 0)
    return std::nullopt;
  const auto split = splitBuffers({given(Buffers)}, given(BufferCount), done, memory);
  if (!split) return std::nullopt;

  Remainder rest{.arguments = call.arguments,
                 .scratch = {split->partial.start.value, split->partial.size()}};
  const auto addMessage = [&](Address buffers, uint64_t count) {
    const size_t first = rest.scratch.size();
    rest.scratch.resize(first + kMessageWords);
    rest.scratch[first + Buffers] = buffers.value;
    rest.scratch[first + BufferCount] = count;
    return scratch.value + first * word;
  };
  rest.arguments[1] = addMessage(scratch, 1);
  if (split->laterCount != 0) {
    rest.secondCall = {split->partial.size(), addMessage(split->later, split->laterCount),
                       call.arguments[2]};
  }
  return rest;
}

std::optional<Remainder> restOfEvents(const BlockingCall& call, uint64_t done) {
  std::optional<Remainder> rest = lessDone(call, 1, done);
  if (!rest) return std::nullopt;
  rest->arguments[2] -= done;
  rest->arguments[3] += done * sizeof(io_event);
  return rest;
}

// The kernel waits only once everything is submitted. If the wait was over, this one ends at once.
std::optional<Remainder> restOfRingWait(const BlockingCall& call, uint64_t done) {
  if (done != static_cast<uint32_t>(call.arguments[1])) return std::nullopt;
  Remainder rest{call.arguments};
  rest.arguments[1] = 0;
  return rest;
}

}  // namespace

std::optional<Remainder> Remainder::of(const BlockingCall& call, uint64_t done, Address scratch,
                                       const Memory& memory) {
  if (call.hasMessageFlag(MSG_PEEK | MSG_OOB | MSG_ZEROCOPY | MSG_FASTOPEN)) return std::nullopt;
  using enum BlockingCall::Form;
  switch (call.signature.form) {
    case Buffer: return restOfArray(call, 1, done);
    case Random: return restOfArray(call, 0, done);
    case Vector: return restOfVector(call, done, scratch, memory);
    case Message: return restOfMessage(call, done, scratch, memory);
    case Messages: {
      BlockingCall batch = call;
      batch.arguments[2] = std::min<uint32_t>(static_cast<uint32_t>(call.arguments[2]), UIO_MAXIOV);
      return restOfArray(batch, 1, done, uint64_t{kMessageWords + 1} * memory.wordBytes());
    }
    case SendFile: return lessDone(call, 3, done);  // the kernel has moved the offsets on
    case CopyFileRange: return lessDone(call, 4, done);
    case AioEvents: return restOfEvents(call, done);
    case RingEnter: return restOfRingWait(call, done);
    default: return std::nullopt;
  }
}

}  // namespace memwalk
