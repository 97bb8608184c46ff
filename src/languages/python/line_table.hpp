#pragma once

#include "base/bytes.hpp"

namespace memwalk::python {

// The line of the instruction that is `offset` bytes into some code, or 0 if it has none. `table`
// is the code's, in the format of release 3.`minor`.
uint64_t lineAt(uint64_t offset, Bytes table, int64_t firstLine, unsigned minor);

}  // namespace memwalk::python
