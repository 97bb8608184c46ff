#include "allocators/tcmalloc/tcmalloc.hpp"

#include <elf.h>

#include "allocators/tcmalloc/activity.hpp"
#include "allocators/tcmalloc/walk.hpp"

namespace memwalk::tcmalloc {
namespace {

// Few modules have variables as large as the page heap, and that costs nothing to see.
bool mayHoldState(const Module& module, const Program& program) {
  constexpr uint64_t kMostProbedLive = 16 * kMiB;
  const uint64_t bytes = module.data().bytes();
  if (bytes < PageHeap::kBytes) return false;
  if (module.name().starts_with(kLibraryPrefix)) return true;
  if (program.target.image) return module.isMain || module.exported("tc_malloc");
  // On a running process, a miss only costs a second capture.
  const bool isStatic = module.isMain && !module.segment(PT_INTERP);
  return bytes <= kMostProbedLive && (isStatic || module.exported("malloc"));
}

// The debug build wraps each block in a header and delays frees, so its spans do not show what the
// program has.
bool isDebugBuild(const Module& module) {
  return (module.name().starts_with(kLibraryPrefix) &&
          module.name().find("_debug") != std::string_view::npos) ||
         module.exported("_ZN11MallocBlock10alloc_map_E");
}

bool hasTakenNothing(const Module& module, const Memory& memory) {
  const std::optional<Range> taken = module.exported("TCMalloc_SystemTaken");
  return taken && memory.integer(taken->start, kWordBytes) == 0;
}

RangeSet dataToSearch(const Module& module, const Program& program) {
  if (program.target.image) return module.data() & program.target.image->written();
  std::vector<Range> writable;
  for (const Region& region : program.target.regions) {
    if (region.writable && !region.isOffLimits()) writable.push_back(region.range);
  }
  return module.data() & RangeSet(std::move(writable));
}

class Tcmalloc final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    instance_.reset();
    if (program.memory.wordBytes() != kWordBytes) return false;
    bool isUnused = false;
    for (const Module& module : program.modules) {
      if (!mayHoldState(module, program)) continue;
      if (isDebugBuild(module)) return false;
      std::optional<State> state = findState(program.memory, module, dataToSearch(module, program));
      if (state && program.memory.word(state->pageHeap.start + PageHeap::kSystemBytes) != 0) {
        if (instance_) return false;  // with two copies in use, a thread cache could be either's
        instance_ = Instance{.state = std::move(*state)};
      } else {
        isUnused = isUnused || hasTakenNothing(module, program.memory);
      }
    }
    if (!instance_) return isUnused;
    return !program.target.image || findRest(program, *instance_);
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    return instance_ ? threadsInside(instance_->state, threads, memory) : std::vector<pid_t>();
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (instance_) walkInstance(target, *instance_, options, spans, facts);
  }

 private:
  static bool findRest(const Program& program, Instance& instance) {
    std::optional<SizeClasses> sizes = findSizeClasses(*program.target.image, instance.state);
    if (!sizes) return false;
    instance.sizes = std::move(*sizes);
    instance.caches = findThreadCaches(program, instance.state, instance.sizes.classes);
    // tcmalloc makes a thread cache as it starts, so if none is found, their layout is not one that
    // memwalk knows.
    return !instance.caches.empty();
  }

  std::optional<Instance> instance_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Tcmalloc>(); }

}  // namespace memwalk::tcmalloc
