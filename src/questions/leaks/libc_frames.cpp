#include "questions/leaks/libc_frames.hpp"

#include "target/region.hpp"

namespace memwalk {

bool isOfLoader(const Frame& frame) {
  return Region{.name = frame.modulePath.value_or("")}.isOfLoader();
}

bool isOfLibcOrLoader(const Frame& frame) {
  // Most frames are ruled out with no copy of their path.
  const std::string_view name = frame.modulePath ? baseName(*frame.modulePath) : "";
  if (!name.starts_with("ld") && !name.starts_with("libc") && !name.starts_with("libpthread"))
    return false;
  const Region file{.name = frame.modulePath.value_or("")};
  return file.isOfLibc() || file.isOfLoader();
}

std::string_view libcStem(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('.'));  // as in .part.0
  for (const std::string_view prefix : {"GI_", "IO_", "libc_", "new_", ""}) {
    while (symbol.starts_with('_')) symbol.remove_prefix(1);
    if (symbol.starts_with(prefix)) symbol.remove_prefix(prefix.size());
  }
  if (symbol.ends_with("64")) symbol.remove_suffix(2);
  return symbol == "clone3" ? "clone" : symbol;  // Valgrind refuses that system call
}

}  // namespace memwalk
