#include "allocators/boehm/boehm.hpp"

#include "allocators/boehm/activity.hpp"
#include "allocators/boehm/bookkeeping.hpp"
#include "allocators/boehm/damage.hpp"
#include "allocators/boehm/thread_lists.hpp"
#include "base/error.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::boehm {
namespace {

constexpr const char* kAllocator = "boehm";

enum List : uint32_t { ThreadLocal, Global, Unswept, FreeBlocks, Unmapped };
constexpr std::array kListNames = {"thread-local", "global", "unswept", "free blocks", "unmapped"};

// The steps of reading the heap as a zone, in the order of run().
class HeapWalk {
 public:
  HeapWalk(const Target& target, const State& state, const Activity& activity, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        state_(state),
        activity_(activity),
        facts_(facts),
        zone_(static_cast<uint32_t>(facts.zones.size())),
        threadLists_(findThreadLists(target, state)) {}

  void run(const WalkOptions& options, std::vector<Span>& spans) {
    addZone();
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    if (isMidUpdate()) facts_.midUpdate = "A thread was inside the Boehm collector";
    reportDamage(heap);
    heap.releaseChains(chains());
    releaseUnswept(heap, judgeMarks());
    for (const HeapBlock& block : state_.table.blocks) {
      if (block.isFree())
        heap.addFree(block.range, zone_, {block.unmapped ? Unmapped : FreeBlocks});
    }
    holdBlocksOfPointerFreeObjects(heap);
    std::move(heap).finish(spans);
  }

 private:
  void addZone() {
    const RangeSet bookkeeping = findBookkeeping(target_, state_);
    Zone zone{.allocator = kAllocator,
              .name = "GC heap",
              .memory = state_.table.memory,
              .bookkeeping = {bookkeeping.begin(), bookkeeping.end()}};
    for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
    facts_.zones.push_back(std::move(zone));
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    for (const HeapBlock& block : state_.table.blocks) {
      if (block.isFree()) continue;
      const SpanTraits traits{.pointerFree = block.pointerFree,
                              .root = block.isUncollectable(),
                              .collected = !block.isUncollectable(),
                              .interiorPointers = state_.interiorPointers};
      slabs.push_back({block.range.start, block.objectBytes, block.objects(), zone_, traits});
    }
    return slabs;
  }

  // A block that is left out is in no zone, and so is scanned as a root.
  void reportDamage(SlabHeap& heap) const {
    const BlockTable& table = state_.table;
    for (const Address index : table.badIndices) {
      heap.reportDamage(badIndex(index));
    }
    for (const Address block : table.badBlocks) {
      heap.reportDamage(badBlockHeader(block));
    }
    const uint64_t expected = image_.word(state_.arrays.start);
    if (table.badIndices.empty() && table.badBlocks.empty() && table.memory.bytes() != expected) {
      heap.reportDamage(wrongHeapSize(state_.arrays.start, expected, table.memory.bytes()));
    }
  }

  std::vector<Chain> chains() const {
    const KindLayout& layout = state_.layout->kind;
    std::vector<Chain> chains;
    for (const KindLists& kind : readKinds(image_, state_)) {
      for (uint64_t size = 1; size < layout.lists(); ++size) {
        chains.push_back({image_.pointer(kind.free + size * kWordBytes),
                          {Global},
                          size * layout.granuleBytes,
                          "the Boehm collector"});
      }
    }
    for (const auto& [thread, heads] : threadLists_) {
      for (const Address head : heads) {
        chains.push_back({head, {ThreadLocal, thread}, 0, "a thread in the Boehm collector"});
      }
    }
    return chains;
  }

  bool awaitsSweep(const HeapBlock& block) const {
    return !block.isFree() && state_.collections &&
           block.sweptIn != static_cast<uint16_t>(*state_.collections);
  }

  // Whether no object in the block is marked. A collection ends by freeing each such block.
  bool isWhollyDead(const HeapBlock& block) const {
    if (!awaitsSweep(block) || block.isUncollectable()) return false;
    // The collector goes by this count where it has one, and parallel markers leave it too high.
    if (const std::optional<uint64_t> count = state_.layout->header.markCount) {
      return image_.word(block.header + *count) == 0;
    }
    const Marks marks(image_, *state_.layout, block);
    for (uint64_t i = 0; i < block.objects(); ++i) {
      if (marks.isSet(i * block.objectBytes)) return false;
    }
    return true;
  }

  // With fewer than two threads registered, the collector takes no lock.
  bool isRunningUnlocked() const {
    return threadLists_.size() < 2 &&
           std::any_of(target_.threads.begin(), target_.threads.end(),
                       [&](const Thread& thread) { return activity_.isRunning(thread, image_); });
  }

  // Marking changes no list.
  bool isMidUpdate() const {
    return !state_.isMarking &&
           (isRunningUnlocked() || !activity_.busyThreads(target_.threads, image_).empty());
  }

  // Returns whether an unmarked object is sure to be dead. During a collection it is not.
  bool judgeMarks() {
    const std::vector<HeapBlock>& blocks = state_.table.blocks;
    const auto anyBlock = [&](auto condition) {
      return std::any_of(blocks.begin(), blocks.end(), std::bind_front(condition, this));
    };
    const bool inside = state_.mayBeMarking || isRunningUnlocked() ||
                        !activity_.lockHolders(target_.threads, image_).empty();
    if (!state_.collections) {
      facts_.caveats.warn(
          "Without the Boehm collector's symbols, dead objects that it has yet to sweep count as "
          "used, and as garbage.");
      return false;
    }
    const bool collecting = state_.isMarking || anyBlock(&HeapWalk::isWhollyDead);
    if ((inside || collecting) && anyBlock(&HeapWalk::awaitsSweep)) {
      facts_.caveats.warn(
          fmt::format("The Boehm collector {} in the middle of a collection, so dead objects that "
                      "it has yet to sweep count as used, and as garbage.",
                      collecting ? "was" : "may have been"));
    }
    return !inside && !collecting;
  }

  // An uncollectable object stays marked, even through a collection, until it is freed.
  void releaseUnswept(SlabHeap& heap, bool marksAreFinal) const {
    for (const HeapBlock& block : state_.table.blocks) {
      if (block.isFree() || block.isLarge()) continue;
      if (!block.isUncollectable() && !(marksAreFinal && awaitsSweep(block))) continue;
      const Marks marks(image_, *state_.layout, block);
      for (uint64_t at = 0; at + block.objectBytes <= kBlockBytes; at += block.objectBytes) {
        if (!marks.isSet(at)) heap.release(block.range.start + at, {Unswept});
      }
    }
  }

  // To the collector, "pointer-free" means only that it holds none of the collector's objects.
  // Guile keeps malloc blocks there, such as compiled regular expressions, and a finalizer frees
  // them.
  void holdBlocksOfPointerFreeObjects(const SlabHeap& heap) {
    const RangeSet& own = state_.table.memory;
    for (const HeapBlock& block : state_.table.blocks) {
      if (block.isFree() || !block.pointerFree) continue;
      forEachPointer(image_, RangeSet({block.range}), [&](Address at, Address value) {
        if (!value.isAligned(kWordBytes) || image_.extentAt(value) == nullptr ||
            own.contains(Range::sized(value, 1))) {
          return;
        }
        const Address object = at - (at - block.range.start) % block.objectBytes;
        if (!heap.usedSlotAt(object).empty()) facts_.heldBlocks.push_back(value);
      });
    }
  }

  const Target& target_;
  const Image& image_;
  const State& state_;
  const Activity& activity_;
  HeapFacts& facts_;
  uint32_t zone_;
  std::vector<ThreadLists> threadLists_;
};

class Boehm final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    if (program.memory.wordBytes() != kWordBytes) return false;
    const Module* module = findCollector(program);
    activity_ = module != nullptr ? Activity(*module) : Activity();
    if (!program.target.image) return module != nullptr;
    if (module == nullptr) module = program.mainModule();  // it may be linked in, and stripped
    if (module == nullptr) return false;
    state_ = findState(program, *module);
    return state_ || isUnused(*program.target.image, *module);
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    return activity_.busyThreads(threads, memory);
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (state_) HeapWalk(target, *state_, activity_, facts).run(options, spans);
  }

 private:
  Activity activity_;
  std::optional<State> state_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Boehm>(); }

}  // namespace memwalk::boehm
