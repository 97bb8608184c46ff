#pragma once

#include <optional>

#include "base/tally.hpp"
#include "heap/allocator.hpp"
#include "launch/teardown.hpp"
#include "target/target.hpp"

namespace memwalk {

// Measures what a command's teardown hooks free, from its heap just before and after them. They
// may run in several rounds.
class TeardownMeter {
 public:
  // `target` is null if the command could not be copied.
  void record(const WalkOptions& options, TeardownStage stage, const Target* target);

  bool hooksRan() const { return hooksRan_; }
  bool isUnfinished() const { return running_; }
  // Less what was allocated meanwhile. Unknown unless the whole heap could be walked each time.
  std::optional<Tally> freed() const;

 private:
  Tally before_;
  Tally after_;
  bool hooksRan_ = false;
  bool running_ = false;
  bool exact_ = true;
};

}  // namespace memwalk
