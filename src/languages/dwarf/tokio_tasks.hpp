#pragma once

#include <map>

#include "languages/dwarf/pointer_follower.hpp"

namespace memwalk::dwarf {

// Tokio knows a task only by its header, whose vtable has functions that were made for the task's
// own type. Running tasks are roots of their own, by their futures: the pointers that do lead to
// them are the scheduler's, and tell the program's author nothing.
class TokioTasks {
 public:
  explicit TokioTasks(Walker& walker);

  bool isPresent() const { return vtableOffset_.has_value(); }
  // Names the block if it is a task.
  void examine(const Block& block);
  // Once all that the tasks lead to has been visited.
  void addRoots();

 private:
  struct Kind {
    const Layout* layout = nullptr;
    std::string future;
    std::vector<Address> running;
  };

  Kind readKind(Address vtable);
  void addSharedState();

  Walker& walker_;
  std::optional<uint64_t> vtableOffset_;
  uint64_t stateOffset_ = 0;
  uint64_t pollOffset_ = 0;
  std::map<Address, Kind> byVtable_;
};

}  // namespace memwalk::dwarf
