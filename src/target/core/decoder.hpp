#pragma once

#include <memory>
#include <string_view>

#include "base/bytes.hpp"

namespace memwalk {

// One interface to the compression libraries. A stream may be several frames end to end.
class Decoder {
 public:
  enum class State { MidFrame, BetweenFrames, Damaged };

  // Null if `head`, a file's first bytes, has no magic number that we know.
  static std::unique_ptr<Decoder> forMagic(Bytes head);

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes from the front of `input` and fills the front of `room`, shortening both.
  virtual State decode(Bytes& input, std::span<std::byte>& room) = 0;
};

}  // namespace memwalk
