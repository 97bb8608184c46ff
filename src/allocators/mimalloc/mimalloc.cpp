#include "allocators/mimalloc/mimalloc.hpp"

#include "allocators/mimalloc/activity.hpp"
#include "allocators/mimalloc/use.hpp"
#include "allocators/mimalloc/v3/walk.hpp"
#include "allocators/mimalloc/walk.hpp"

namespace memwalk::mimalloc {
namespace {

class Mimalloc final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    copies_.clear();
    inUse_.reset();
    copies3_.clear();
    libraries3_.clear();
    if (program.memory.wordBytes() != kWordBytes) return false;
    const bool readsAll = std::ranges::all_of(program.modules, [&](const Module& module) {
      return program.target.image ? readModule(program, module) : noteModule(program, module);
    });
    return readsAll && !(copies_.empty() && copies3_.empty() && libraries3_.empty());
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    for (const State& state : copies_) {
      for (const pid_t thread : threadsInside(state, threads, memory)) busy.push_back(thread);
    }
    for (const Range library : libraries3_) {
      for (const pid_t thread : threadsInLibrary(library, threads, memory)) busy.push_back(thread);
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    const auto used = std::ranges::count_if(
        copies3_, [](const v3::Copy& copy) { return !copy.pages.arenas.empty(); });
    for (const v3::Copy& copy : copies3_)
      v3::walkPages(target, copy, used > 1 ? copy.module + ": " : "", options, spans, facts);
    for (const Range library : libraries3_) {
      if (!threadsInLibrary(library, target.threads, *target.image).empty())
        facts.midUpdate = "A thread was inside mimalloc";
    }
    if (inUse_) walkSegments(target, inUse_->state, inUse_->segments, options, spans, facts);
  }

 private:
  struct Copy {
    State state;
    Segments segments;
  };

  // On a running process, only as much as busyThreads needs.
  bool noteModule(const Program& program, const Module& module) {
    if (std::optional<State> state = findState(program, module)) {
      copies_.push_back(std::move(*state));
    } else if (isLibrary(module)) {
      libraries3_.push_back(module.range());
    }
    return true;
  }

  // Returns false if the module has a copy that cannot be read.
  bool readModule(const Program& program, const Module& module) {
    const Image& image = *program.target.image;
    if (!namesMimalloc(program, module) && !mayHaveHeap(image, module)) return true;
    if (std::optional<State> state = findState(program, module))
      return readCopy(image, copies_.emplace_back(std::move(*state)));
    const std::optional<v3::PageMap> map = v3::findPageMap(program.target, module);
    if (!map) return !namesMimalloc(program, module) && !hasHeapWithPages(image, module);
    std::optional<v3::Pages> pages = v3::readPages(program.target, module, *map);
    if (!pages || (pages->sound.empty() && hasHeapWithPages(image, module))) return false;
    copies3_.push_back({std::string(module.name()), isCPython(module), std::move(*pages)});
    if (isLibrary(module)) libraries3_.push_back(module.range());
    return true;
  }

  // Every block is in a segment, so a copy without one is unused.
  bool readCopy(const Image& image, const State& state) {
    const std::vector<Address> headers =
        state.cookie != 0 ? findSegmentHeaders(image, state) : std::vector<Address>();
    if (headers.empty()) return image.word(state.mainHeap + state.heapLayout->pageCount) == 0;
    std::optional<Segments> segments = readSegments(image, state, headers);
    // With two copies in use, a thread's data could be either's.
    if (!segments || inUse_) return false;
    inUse_ = Copy{state, std::move(*segments)};
    return true;
  }

  std::vector<State> copies_;  // of 2.x
  std::optional<Copy> inUse_;
  std::vector<v3::Copy> copies3_;
  std::vector<Range> libraries3_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Mimalloc>(); }

}  // namespace memwalk::mimalloc
