#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace memwalk {

// One end of a socket that carries whole messages, each perhaps with a descriptor.
class Channel {
 public:
  explicit Channel(File socket = {}) : socket_(std::move(socket)) {}

  // False if the other end has gone, or `message` is not readable memory.
  bool send(Bytes message, const File& attached = {}) const;
  // The part of `into` that was filled: empty if the other end has gone.
  Bytes receive(std::span<std::byte> into, File* attached = nullptr) const;
  // Unlike closing, this reaches the other end even if some fork has a copy of ours.
  void hangUp() const;

  template <class Value>
  bool sendValue(const Value& value) const {
    return send(std::as_bytes(std::span(&value, 1)));
  }
  template <class Value>
  bool receiveValue(Value& value) const {
    return receive(std::as_writable_bytes(std::span(&value, 1))).size() == sizeof value;
  }

 private:
  File socket_;
};

// A fork of this process, in which none of the program's signal or exit handlers runs. Making one
// allocates nothing, so the heap is as the program left it.
class ForkedChild {
 public:
  // `work` must end when its channel is hung up. Throws Error.
  template <class Work>
  explicit ForkedChild(Work work) {
    if (forkIsChild()) {
      try {
        work(channel_);
      } catch (...) {  // the parent takes the silence for failure
      }
      leave();
    }
  }
  ForkedChild(const ForkedChild&) = delete;
  ForkedChild& operator=(const ForkedChild&) = delete;
  ~ForkedChild();

  pid_t pid() const { return pid_; }
  const Channel& channel() const { return channel_; }

 private:
  bool forkIsChild();
  [[noreturn]] static void leave();

  pid_t pid_ = 0;
  Channel channel_;
};

}  // namespace memwalk
