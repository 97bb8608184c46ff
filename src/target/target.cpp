#include "target/target.hpp"

#include <elf.h>

namespace memwalk {

size_t Target::countMappings() const {
  return regions.size() - (!regions.empty() && regions.back().isVsyscall() ? 1 : 0);
}

void Target::readAuxiliaryVector(Bytes vector) {
  auxiliaryVector.assign(vector.begin(), vector.end());
  const unsigned word = arch->wordBytes;
  for (size_t offset = 0; offset < vector.size(); offset += size_t{2} * word) {
    const uint64_t type = field(vector, offset, word);
    const Address value{field(vector, offset + word, word)};
    if (type == AT_NULL) break;
    if (type == AT_ENTRY) entryPoint = value;
    if (type == AT_SYSINFO_EHDR) vdso = value;
    if (type == AT_BASE) loader = value;
    if (type == AT_RANDOM) initialStack = value;
  }
}

}  // namespace memwalk
