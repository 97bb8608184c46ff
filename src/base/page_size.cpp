#include "base/page_size.hpp"

#include <unistd.h>

namespace memwalk {

uint64_t hostPageBytes() {
  static const auto bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace memwalk
