#include "base/file_stream.hpp"

#include <fcntl.h>

#include <cerrno>
#include <ext/stdio_filebuf.h>
#include <ostream>

#include "base/address.hpp"

namespace memwalk {

bool writeAsStream(const File& file, const StreamFiller& fill) {
  const int copy = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);  // for the buffer to close
  if (copy < 0) return false;
  __gnu_cxx::stdio_filebuf<char> buffer(copy, std::ios::out | std::ios::binary, 64 * kKiB);
  std::ostream out(&buffer);
  fill(out);
  const bool flushed = out.flush().good();
  const int error = errno;
  const bool closed = buffer.close() != nullptr;  // NFS reports a full disk only now
  if (!flushed) errno = error;
  return flushed && closed;
}

}  // namespace memwalk
