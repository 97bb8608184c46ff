#include "languages/python/line_table.hpp"

#include "layout/python_lines.h"

namespace memwalk::python {

uint64_t lineAt(uint64_t offset, Bytes table, int64_t firstLine, unsigned minor) {
  return memwalkPythonLineAt(offset, reinterpret_cast<const uint8_t*>(table.data()), table.size(),
                             firstLine, minor);
}

}  // namespace memwalk::python
