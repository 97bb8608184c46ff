#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace memwalk {

// The roots and then the blocks, with their pointers. There may be a hundred million, so they are
// handed over one at a time.
class ObjectGraph {
 public:
  struct Object {
    uint32_t name;  // its position in names()
    uint64_t bytes;
    uint64_t pointers;
  };
  struct Pointer {
    uint64_t from;
    uint64_t to;
    bool holds;                    // false if a more certain path leads to that block
    std::optional<uint32_t> name;  // of its field, in names()
  };

  virtual ~ObjectGraph() = default;

  virtual std::vector<std::string> names() const = 0;
  virtual uint64_t rootCount() const = 0;
  virtual void forEachObject(const std::function<void(const Object&)>& visit) const = 0;
  // In the order of the objects that have them.
  virtual void forEachPointer(const std::function<void(const Pointer&)>& visit) const = 0;
};

// For Chrome DevTools.
void writeHeapSnapshot(const ObjectGraph& graph, std::ostream& out);

}  // namespace memwalk
