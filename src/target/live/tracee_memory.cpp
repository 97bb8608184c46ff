#include "target/live/tracee_memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include "target/live/proc_fs.hpp"

namespace memwalk {

const File& TraceeMemory::file() const {
  if (!file_) file_ = File(open(procPath(thread_, "mem").c_str(), O_RDWR | O_CLOEXEC));
  return file_;
}

bool TraceeMemory::read(Address from, std::span<std::byte> into) const {
  const size_t known = file().readAt(from.value, into);
  std::ranges::fill(into.subspan(known), std::byte{0});
  return known == into.size();
}

bool TraceeMemory::writeData(Address at, Bytes bytes) const {
  const iovec local{const_cast<std::byte*>(bytes.data()), bytes.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the target's address so
  const iovec remote{reinterpret_cast<void*>(at.value), bytes.size()};
  return process_vm_writev(thread_, &local, 1, &remote, 1, 0) == std::ssize(bytes);
}

}  // namespace memwalk
