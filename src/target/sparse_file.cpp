#include "target/sparse_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/zeros.hpp"

namespace memwalk {
namespace {

// The smallest hole that is left: a block of most file systems.
constexpr uint64_t kHoleBytes = 4 * kKiB;

}  // namespace

bool writeSparsely(const File& file, uint64_t offset, Bytes bytes) {
  for (size_t start = 0; start < bytes.size();) {
    size_t end = start;
    while (end < bytes.size() && !isAllZero(slice(bytes, end, kHoleBytes))) end += kHoleBytes;
    // Taking a long run's blocks at once is quicker. Any trouble shows in the write.
    if (end - start >= kMiB)
      fallocate(file.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset + start),
                static_cast<off_t>(end - start));
    if (!file.writeAt(offset + start, slice(bytes, start, end - start))) return false;
    start = end + kHoleBytes;
  }
  return true;
}

RangeSet dataRanges(const File& file) {
  std::vector<Range> ranges;
  for (off_t offset = 0;;) {
    const off_t start = lseek(file.descriptor(), offset, SEEK_DATA);
    if (start < 0 && errno == ENXIO) return RangeSet(std::move(ranges));
    offset = start < 0 ? -1 : lseek(file.descriptor(), start, SEEK_HOLE);
    if (offset <= start) return RangeSet({Range::sized({}, file.size())});
    ranges.push_back({{static_cast<uint64_t>(start)}, {static_cast<uint64_t>(offset)}});
  }
}

}  // namespace memwalk
