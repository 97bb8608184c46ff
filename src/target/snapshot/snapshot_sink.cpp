#include "target/snapshot/snapshot_sink.hpp"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <vector>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "target/sparse_file.hpp"

namespace memwalk {
namespace {

class SparseSink final : public SnapshotSink {
 public:
  explicit SparseSink(const NewFile& file) : file_(file) {}

  void write(uint64_t offset, Bytes bytes) override {
    if (!writeSparsely(file_.file(), offset, bytes)) file_.fail(errno);
  }
  void finish(uint64_t size) override {
    if (ftruncate(file_.file().descriptor(), static_cast<off_t>(size)) != 0) file_.fail(errno);
  }

 private:
  const NewFile& file_;
};

// A compressed stream has no holes, so what is skipped is written as zeros.
class CompressingSink : public SnapshotSink {
 public:
  explicit CompressingSink(const NewFile& file) : file_(file) {}

  void write(uint64_t offset, Bytes bytes) final {
    static constexpr std::array<std::byte, 4 * kKiB> kZeros{};
    while (taken_ < offset) take(slice(kZeros, 0, offset - taken_));
    for (; !bytes.empty(); bytes = slice(bytes, kGiB)) take(slice(bytes, 0, kGiB));
  }
  void finish(uint64_t size) final {
    write(size, {});
    compress({}, true);
  }

 protected:
  // It is given at most a gigabyte, and calls emit() each time that it has filled buffer().
  virtual void compress(Bytes bytes, bool isLast) = 0;

  std::span<std::byte> buffer() { return buffer_; }
  void emit(size_t count) {
    if (!file_.file().writeAt(written_, slice(buffer_, 0, count))) file_.fail(errno);
    written_ += count;
  }
  [[noreturn]] void fail(const char* why) const {
    throw Error("cannot compress {}: {}.", file_.path(), why);
  }

 private:
  void take(Bytes bytes) {
    compress(bytes, false);
    taken_ += bytes.size();
  }

  const NewFile& file_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kMiB);
  uint64_t taken_ = 0;
  uint64_t written_ = 0;
};

class ZstdSink final : public CompressingSink {
 public:
  explicit ZstdSink(const NewFile& file) : CompressingSink(file) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
    // A library built without threads declines this.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, static_cast<int>(workerCount()));
  }

 private:
  void compress(Bytes bytes, bool isLast) override {
    ZSTD_inBuffer from{bytes.data(), bytes.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer to{buffer().data(), buffer().size(), 0};
      const size_t left =
          ZSTD_compressStream2(context_.get(), &to, &from, isLast ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      if (ZSTD_isError(left) != 0) fail(ZSTD_getErrorName(left));
      emit(to.pos);
      more = isLast ? left != 0 : from.pos < from.size;
    }
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

class GzipSink final : public CompressingSink {
 public:
  explicit GzipSink(const NewFile& file) : CompressingSink(file) {
    constexpr int kWithGzipHeader = 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kWithGzipHeader + MAX_WBITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  GzipSink(const GzipSink&) = delete;
  GzipSink& operator=(const GzipSink&) = delete;
  ~GzipSink() override { deflateEnd(&stream_); }

 private:
  void compress(Bytes bytes, bool isLast) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    for (bool more = true; more;) {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer().data());
      stream_.avail_out = static_cast<uInt>(buffer().size());
      const int result = deflate(&stream_, isLast ? Z_FINISH : Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END) fail(zError(result));
      emit(buffer().size() - stream_.avail_out);
      more = isLast ? result != Z_STREAM_END : stream_.avail_in != 0;
    }
  }

  z_stream stream_{};
};

bool namesZstd(std::string_view path) {
  return lowercase(path).ends_with(".zst") || lowercase(path).ends_with(".zstd");
}

bool namesGzip(std::string_view path) { return lowercase(path).ends_with(".gz"); }

}  // namespace

bool SnapshotSink::isCompressed(std::string_view path) {
  return namesZstd(path) || namesGzip(path);
}

std::unique_ptr<SnapshotSink> SnapshotSink::open(const NewFile& file) {
  if (namesZstd(file.path())) return std::make_unique<ZstdSink>(file);
  if (namesGzip(file.path())) return std::make_unique<GzipSink>(file);
  return std::make_unique<SparseSink>(file);
}

}  // namespace memwalk
