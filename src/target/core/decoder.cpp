#include "target/core/decoder.hpp"

#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <new>

#include "base/address.hpp"

namespace memwalk {
namespace {

using namespace std::string_view_literals;

void requireMemory(bool allocated) {
  if (!allocated) throw std::bad_alloc();
}

Decoder::State stateOf(bool failed, bool frameEnded) {
  if (failed) return Decoder::State::Damaged;
  return frameEnded ? Decoder::State::BetweenFrames : Decoder::State::MidFrame;
}

// zlib and liblzma name their stream fields alike.
template <class Stream, class Step>
auto runStream(Stream& stream, Bytes& input, std::span<std::byte>& room, Step step) {
  stream.next_in = reinterpret_cast<const uint8_t*>(input.data());
  stream.avail_in = static_cast<uint32_t>(input.size());
  stream.next_out = reinterpret_cast<uint8_t*>(room.data());
  stream.avail_out = static_cast<uint32_t>(room.size());
  const auto result = step();
  input = input.last(stream.avail_in);
  room = room.last(stream.avail_out);
  return result;
}

class Zstd final : public Decoder {
 public:
  Zstd() { requireMemory(context_ != nullptr); }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  State decode(Bytes& input, std::span<std::byte>& room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    input = input.subspan(from.pos);
    room = room.subspan(to.pos);
    requireMemory(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
    return stateOf(ZSTD_isError(result) != 0, result == 0);
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Lz4 final : public Decoder {
 public:
  Lz4() { requireMemory(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION) == 0); }
  ~Lz4() override { LZ4F_freeDecompressionContext(context_); }

  State decode(Bytes& input, std::span<std::byte>& room) override {
    size_t taken = input.size();
    size_t filled = room.size();
    const size_t result =
        LZ4F_decompress(context_, room.data(), &filled, input.data(), &taken, nullptr);
    input = input.subspan(taken);
    room = room.subspan(filled);
    requireMemory(LZ4F_getErrorName(result) != "ERROR_allocation_failed"sv);
    return stateOf(LZ4F_isError(result) != 0, result == 0);
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

class Xz final : public Decoder {
 public:
  Xz() { startFrame(); }
  ~Xz() override { lzma_end(&stream_); }

  State decode(Bytes& input, std::span<std::byte>& room) override {
    const lzma_ret result =
        runStream(stream_, input, room, [&] { return lzma_code(&stream_, LZMA_RUN); });
    requireMemory(result != LZMA_MEM_ERROR);
    if (result == LZMA_STREAM_END) startFrame();
    return stateOf(result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR,
                   result == LZMA_STREAM_END);
  }

 private:
  void startFrame() {
    constexpr uint64_t kMostMemory = 256 * kMiB;  // xz -9 needs 65
    requireMemory(lzma_stream_decoder(&stream_, kMostMemory, 0) == LZMA_OK);
  }

  lzma_stream stream_ = LZMA_STREAM_INIT;
};

class Gzip final : public Decoder {
 public:
  Gzip() {
    constexpr int kGzipHeader = 16;
    requireMemory(inflateInit2(&stream_, kGzipHeader + MAX_WBITS) == Z_OK);
  }
  ~Gzip() override { inflateEnd(&stream_); }

  State decode(Bytes& input, std::span<std::byte>& room) override {
    const int result =
        runStream(stream_, input, room, [&] { return inflate(&stream_, Z_NO_FLUSH); });
    requireMemory(result != Z_MEM_ERROR);
    if (result == Z_STREAM_END) inflateReset(&stream_);
    return stateOf(result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR,
                   result == Z_STREAM_END);
  }

 private:
  z_stream stream_{};
};

}  // namespace

std::unique_ptr<Decoder> Decoder::forMagic(Bytes head) {
  const std::string_view magic = asText(head);
  constexpr std::string_view kParallelZstd = "\x50\x2a\x4d\x18";  // opens with a skippable frame
  if (magic.starts_with("\x28\xb5\x2f\xfd") || magic.starts_with(kParallelZstd)) {
    return std::make_unique<Zstd>();
  }
  if (magic.starts_with("\x04\x22\x4d\x18")) return std::make_unique<Lz4>();
  if (magic.starts_with("\xfd\x37\x7a\x58\x5a\x00"sv)) return std::make_unique<Xz>();
  if (magic.starts_with("\x1f\x8b")) return std::make_unique<Gzip>();
  return nullptr;
}

}  // namespace memwalk
