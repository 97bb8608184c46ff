#pragma once

#include <memory>
#include <optional>

#include "analysis/teardown_meter.hpp"
#include "debuginfo/program.hpp"
#include "heap/allocation_stacks.hpp"
#include "heap/heap.hpp"
#include "heap/object_model.hpp"

namespace memwalk {

struct Annotations;
class BlockTypes;
class HeapGraph;
class RecordedStacks;
class Symbolizer;
class Unwinder;
struct Ownership;
struct Reachability;
struct Residency;
struct TypeHints;
struct TypingOptions;
struct Roots;

// One instant of a target, and every fact that is derived from it. Each fact is worked out when it
// is first asked for, and then kept, so no two questions can disagree. One thread asks at a time.
class Analysis {
 public:
  // `heap` is the target's, if it has been walked already.
  explicit Analysis(std::shared_ptr<const Target> target, WalkOptions walk = {},
                    std::optional<Heap> heap = {});
  explicit Analysis(Target target, WalkOptions walk = {}, std::optional<Heap> heap = {});
  ~Analysis();

  // These come before any question.
  void setStacks(std::shared_ptr<const AllocationStacks> stacks) { stacks_ = std::move(stacks); }
  void setTypeHints(std::shared_ptr<const TypeHints> hints) { hints_ = std::move(hints); }
  void setJitLog(std::string path) { jitLog_ = std::move(path); }
  void setTeardown(const TeardownMeter& meter) { teardown_ = meter; }

  const Target& target() const { return *target_; }
  const TeardownMeter& teardown() const { return teardown_; }
  const std::string& jitLog() const { return jitLog_; }  // empty if the user named none
  // It is a recording's file alone, and has no memory, regions or zones.
  bool isRecording() const { return !target().image; }

  // Null unless they were recorded.
  const AllocationStacks* stacks() const { return stacks_.get(); }
  // The same, with all that a recording tells.
  const RecordedStacks* recorded() const;
  // The target began to record them, but they cannot be had.
  bool hasLostStacks() const;

  const Program& program() const;
  Symbolizer& symbolizer() const;
  Unwinder& unwinder() const;
  const Annotations& annotations() const;
  const Heap& heap() const;
  // The allocator that the process uses could not be read at all.
  bool isHeapUnknown() const { return heap().zones.empty() && !heap().caveats.complete; }

  // With each free block listed, which few questions need.
  const Heap& heapWithFreeBlocks() const;

  const Roots& roots() const;
  const ObjectModels& models() const;
  // What has kept them from naming blocks, if they have been asked to.
  Caveats modelCaveats() const;
  const BlockTypes& types() const;
  // Types that are not kept: those of a few blocks, or with their holders' names.
  BlockTypes findTypes(const TypingOptions& options) const;

  // What is lost, possibly lost or garbage. Every question goes by this verdict.
  const Reachability& reachability() const;
  // Who points at whom, and the holder of each block. Throws Error if there is no room for it.
  const HeapGraph& graph() const;
  // Null if there is room for the graph, and else why there is none.
  const std::string* whyNoGraph() const;

  // Who owns each page.
  const Ownership& ownership() const;
  // Null for a plain core.
  const Residency* residency() const;

 private:
  struct Facts;

  Reachability& scan() const;
  bool countsReferences() const;

  std::shared_ptr<const Target> target_;
  WalkOptions walk_;
  TeardownMeter teardown_;
  std::string jitLog_;
  std::shared_ptr<const AllocationStacks> stacks_;
  std::shared_ptr<const TypeHints> hints_;
  std::unique_ptr<Facts> facts_;
};

}  // namespace memwalk
