#pragma once

#include <mutex>
#include <unordered_map>

#include "debuginfo/jit_code.hpp"
#include "debuginfo/module_symbols.hpp"
#include "heap/allocation_stacks.hpp"
#include "recording/recording.hpp"

namespace memwalk {

// A recording, with names for its frames. They are looked up as they are needed, by one thread.
class RecordedStacks final : public AllocationStacks {
 public:
  // `target` must outlive it. `code` is all the JIT code that the process ever had.
  RecordedStacks(Recording recording, const Target& target, JitCode code);

  const Recording& recording() const { return recording_; }

  std::optional<Allocation> allocationAt(Address block) const override;
  // The recorder's number for the stack. If the stack's addresses held other JIT code when this
  // block was allocated, it gets a new number.
  uint32_t stackOf(const Recording::Record& record) const;
  // The frames end at main.
  std::vector<Frame> framesOf(uint32_t stack) const override;
  // The function of one site, after any that were inlined there.
  const std::vector<Frame>& framesAt(uint32_t site) const;
  bool isKnownToLack(uint32_t stack, Address callSite) const override;

  // Up to now. Of a target that is a file, up to the last allocation.
  uint64_t elapsedNanoseconds() const { return elapsedNanoseconds_; }
  uint64_t ageNanoseconds(uint32_t time) const;

 private:
  using Moment = std::pair<uint32_t, uint32_t>;  // the recorder's stack, and a time

  std::string methodsAt(const MemwalkRecordedStack& stack, uint32_t time) const;
  ModuleSymbols* sourceOf(const MemwalkRecordedModule& module, const std::string& path) const;
  File openModule(const MemwalkRecordedModule& module, const std::string& path) const;
  void nameJitCode(Frame& frame, uint32_t time) const;

  Recording recording_;
  const Target& target_;
  uint64_t elapsedNanoseconds_;
  JitCode code_;
  mutable std::mutex variantsLock_;
  mutable std::vector<Moment> variants_;
  mutable std::map<Moment, uint32_t> numberByMoment_;
  mutable std::map<std::pair<uint32_t, std::string>, uint32_t> numberByMethods_;
  mutable std::unordered_map<uint32_t, std::vector<Frame>> sites_;
  mutable std::map<std::string, std::unique_ptr<ModuleSymbols>> sources_;  // by path and build id
};

}  // namespace memwalk
