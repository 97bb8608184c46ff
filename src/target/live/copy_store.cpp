#include "target/live/copy_store.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/page_size.hpp"
#include "base/parallel.hpp"
#include "base/units.hpp"
#include "target/live/memory_budget.hpp"
#include "target/scratch_file.hpp"

namespace memwalk {
namespace {

void faultIn(std::span<std::byte> memory) {
  constexpr uint64_t kShare = 32 * kMiB;
  parallelFor(roundUp(memory.size(), kShare) / kShare, [&](size_t share) {
    const auto part =
        memory.subspan(share * kShare, std::min(kShare, memory.size() - share * kShare));
    if (madvise(part.data(), part.size(), MADV_POPULATE_WRITE) == 0) return;
    const uint64_t pageBytes = hostPageBytes();
    for (size_t offset = 0; offset < part.size(); offset += pageBytes) part[offset] = {};
  });
}

// The copy is read through a mapping wherever it is. Better to say so before the pause than after.
void requireAddressSpace(uint64_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < bytes) {
    throw Error(
        "the target has {} to read, and memwalk may map only {}. Raise `ulimit -v`; "
        "`ulimit -d` bounds its memory instead.",
        formatBytes(bytes), formatBytes(limit.rlim_cur));
  }
}

}  // namespace

CopyStore::CopyStore(uint64_t expectedBytes, std::string scratchDirectory)
    : scratchDirectory_(std::move(scratchDirectory)) {
  allocate(expectedBytes + expectedBytes / 16 + 4 * kMiB);
  if (!isSpilled()) faultIn(memory_.bytes().first(roundUp(expectedBytes, hostPageBytes())));
}

void CopyStore::allocate(uint64_t bytes) {
  requireAddressSpace(bytes);
  memory_ = {};
  bytes_ = bytes;
  // Half is left for the index, and for the target itself.
  if (!isSpilled() && bytes <= memoryBudget() / 2) {
    memory_ = Mapping::zeroed(bytes);
    return;
  }
  if (!isSpilled()) file_ = createScratchFile(scratchDirectory_);
  const auto size = static_cast<off_t>(bytes);
  if (fallocate(file_.descriptor(), 0, 0, size) != 0 &&
      (errno != EOPNOTSUPP || ftruncate(file_.descriptor(), size) != 0)) {
    failScratchWrite(errno);
  }
}

void CopyStore::resize(uint64_t bytes) {
  if (bytes > bytes_) allocate(bytes);
  bytes_ = bytes;
}

void CopyStore::write(uint64_t offset, uint64_t bytes,
                      const std::function<void(std::byte*)>& fill) const {
  MEMWALK_CHECK(offset + bytes <= bytes_);
  if (!isSpilled()) return fill(memory_.bytes().data() + offset);
  std::vector<std::byte> buffer(bytes);
  fill(buffer.data());
  if (!file_.writeAt(offset, buffer)) failScratchWrite(errno);
}

Mapping CopyStore::finish() && {
  return isSpilled() ? Mapping::readOnly(file_, bytes_) : std::move(memory_);
}

}  // namespace memwalk
