#include "target/code_references.hpp"

#include <elf.h>

namespace memwalk {

std::vector<Address> findReferences(const Arch& arch, const Memory& memory, Range code,
                                    Range data) {
  std::vector<std::byte> bytes(code.size());
  memory.read(code.start, bytes);
  return arch.code.findReferences(bytes, code.start, data);
}

}  // namespace memwalk
