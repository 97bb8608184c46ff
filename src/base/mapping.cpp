#include "base/mapping.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk {

Mapping::Mapping(uint64_t bytes, int protection, int flags, int descriptor) {
  if (bytes == 0) return;
  void* const memory = mmap(nullptr, bytes, protection, flags, descriptor, 0);
  if (memory == MAP_FAILED) {
    const int error = errno;
    if (error != ENOMEM) throw Error("cannot map {}: {}.", formatBytes(bytes), errnoText(error));
    throw Error(
        "out of memory for {} more. Raise memwalk's own limits (ulimit -v, ulimit -d), or the "
        "commit limit.",
        formatBytes(bytes));
  }
  memory_ = {static_cast<std::byte*>(memory), Unmap{bytes}};
}

void Mapping::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

Mapping Mapping::zeroed(uint64_t bytes, Use use) {
  Mapping mapping(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  madvise(mapping.bytes().data(), bytes, use == Use::Dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  // The target's secrets do not belong in a core file of ours.
  madvise(mapping.bytes().data(), bytes, MADV_DONTDUMP);
  return mapping;
}

Mapping Mapping::readOnly(const File& file, uint64_t bytes) {
  return {bytes, PROT_READ, MAP_PRIVATE, file.descriptor()};
}

Mapping Mapping::writable(const File& file, uint64_t bytes) {
  return {bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor()};
}

}  // namespace memwalk
