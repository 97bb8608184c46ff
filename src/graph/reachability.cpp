#include "graph/reachability.hpp"

#include <atomic>

#include "base/cpu.hpp"
#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "graph/interior_offsets.hpp"
#include "graph/interior_pointers.hpp"
#include "graph/link_scanner.hpp"
#include "graph/quick_marker.hpp"
#include "graph/regular_offsets.hpp"
#include "graph/text_remnants.hpp"
#include "graph/unseen_holders.hpp"
#include "graph/work_pool.hpp"

namespace memwalk {
namespace {

enum class Mark : uint8_t {
  Unreached,
  Leader,    // lost, and so far no other lost block leads to it
  Touched,   // something reachable points into it; not scanned yet
  Indirect,  // from here on, a mark is final
  Garbage,
  Possible,
  Intentional,
  Reachable,
};

// Threads race for marks without locking. The worst outcome is a block that is scanned twice.
class Marks {
 public:
  // Few are written while the QuickMarker has its own, which is when memory peaks.
  explicit Marks(BlockNumber count) : marks_(count, Use::Sparse) {}

  Mark get(BlockNumber block) {
    return std::atomic_ref(marks_[block]).load(std::memory_order_relaxed);
  }
  void set(BlockNumber block, Mark mark) {
    std::atomic_ref(marks_[block]).store(mark, std::memory_order_relaxed);
  }
  void touch(BlockNumber block) {
    Mark expected = Mark::Unreached;
    std::atomic_ref(marks_[block])
        .compare_exchange_strong(expected, Mark::Touched, std::memory_order_relaxed);
  }

  // No other thread is marking.
  void makeReachable(QuickMarker::Run run) {
    for (Mark& mark : marks_.elements().subspan(run.first, run.end - run.first))
      mark = mark == Mark::Intentional ? mark : Mark::Reachable;
  }

  // Drops the pointers to blocks whose mark is final, with no branch to mispredict.
  std::span<Pointer> keepUndecided(std::span<Pointer> pointers) {
    for (const Pointer& pointer : pointers) prefetchLine(&marks_[pointer.block]);
    size_t kept = 0;
    for (const Pointer pointer : pointers) {
      pointers[kept] = pointer;
      kept += get(pointer.block) < Mark::Indirect ? 1 : 0;
    }
    for (const Pointer& pointer : pointers.first(kept))
      pointer.span->blocks.prefetchSize(pointer.block);
    return pointers.first(kept);
  }

  // Calls `visit` with each block that is not Reachable and its mark at that time, in order.
  template <class Visit>
  void forEachUnkept(Visit visit) {
    constexpr uint64_t kEightReachable =
        0x0101010101010101 * static_cast<uint64_t>(Mark::Reachable);
    const Bytes bytes = std::as_bytes(marks_.elements());
    for (BlockNumber block = 0; block < bytes.size(); ++block) {
      while (block + 8 < bytes.size() && load<uint64_t>(&bytes[block]) == kEightReachable)
        block += 8;
      if (marks_[block] != Mark::Reachable) visit(block, marks_[block]);
    }
  }

 private:
  ZeroedArray<Mark> marks_;
};

// Each of these marks what a batch of pointers leads to, and pushes the blocks newly reached.

// Returns the pointers into middles, which it leaves undecided.
MEMWALK_HOT std::span<Pointer> spreadReachable(std::span<Pointer> pointers, Marks& marks,
                                               Scanner& scanner) {
  size_t interior = 0;
  for (const Pointer& pointer : marks.keepUndecided(pointers)) {
    if (marks.get(pointer.block) == Mark::Reachable) continue;
    if (pointer.holdsBlock()) {
      marks.set(pointer.block, Mark::Reachable);
      scanner.pushBlockOf(pointer);
    } else {
      pointers[interior++] = pointer;
    }
  }
  return pointers.first(interior);
}

template <Mark Given>
[[gnu::flatten]] void spread(std::span<Pointer> pointers, Marks& marks, Scanner& scanner) {
  for (const Pointer& pointer : marks.keepUndecided(pointers)) {
    if (marks.get(pointer.block) == Given || !pointer.isInBlock()) continue;
    marks.set(pointer.block, Given);
    scanner.pushBlockOf(pointer);
  }
}

MEMWALK_HOT void spreadIndirect(std::span<Pointer> pointers, Marks& marks, Scanner& scanner,
                                BlockNumber leader) {
  for (const Pointer& pointer : marks.keepUndecided(pointers)) {
    const Mark mark = marks.get(pointer.block);
    if (mark == Mark::Indirect || pointer.block == leader || !pointer.isInBlock()) continue;
    marks.set(pointer.block, Mark::Indirect);
    if (mark != Mark::Leader) scanner.pushBlockOf(pointer);  // a leader has been scanned
  }
}

LeakKind kindOf(Mark mark) {
  switch (mark) {
    case Mark::Leader: return LeakKind::Definite;
    case Mark::Indirect: return LeakKind::Indirect;
    case Mark::Garbage: return LeakKind::Garbage;
    case Mark::Intentional: return LeakKind::Intentional;
    default: return LeakKind::Possible;
  }
}

class LeakScan {
 public:
  LeakScan(const Target& target, const BlockIndex& index, const AllocationStacks* stacks)
      : target_(target),
        stacks_(stacks),
        image_(*target.image),
        index_(index),
        marks_(index.size()),
        offsets_(index.size()),
        scanner_(image_, index) {}

  // These come first, so that the search from the roots stops at them.
  void setAside(const std::vector<Address>& intentional) {
    for (const Address address : intentional) {
      if (const std::optional<Block> block = index_.find(address))
        marks_.set(block->number, Mark::Intentional);
    }
  }

  void markReachable(const Roots& roots) {
    for (const BlockNumber block : roots.endedTls) marks_.set(block, Mark::Reachable);
    markFromThreads(roots);
    scanner_.push(Bytes(roots.inKernel));
    for (const Address address : roots.blocks) keep(address);
    for (const Block& block : roots.lenders) keep(block);
    for (const Span& span : index_.spans()) {
      if (span.traits.root) span.blocks.forEachBlock([&](Range block) { keep(block.start); });
    }
    pushRoots(roots.data, scanner_);
    if (index_.table().depths() == 1) {
      for (const QuickMarker::Run run : floodQuickly(roots)) marks_.makeReachable(run);
    } else {
      floodByFullRules();
    }
  }

  void markIntentional(const std::vector<Address>& intentional) {
    for (const Address address : intentional) {
      if (const std::optional<Block> block = index_.find(address)) scanner_.push(*block);
    }
    flood(spread<Mark::Intentional>);
  }

  void markPossible() {
    markFrom<Mark::Possible>(Mark::Touched,
                             [](const Block& block) { return !block.traits.collected; });
  }

  // What garbage alone holds is garbage: a finalizer may well free it.
  void markGarbage() {
    const auto isCollected = [](const auto& spanOrBlock) { return spanOrBlock.traits.collected; };
    if (std::any_of(index_.spans().begin(), index_.spans().end(), isCollected)) {
      markFrom<Mark::Garbage>(Mark::Touched, isCollected);
      markFrom<Mark::Garbage>(Mark::Unreached, isCollected);
    }
  }

  // As Valgrind does it: in address order, each claims all that it leads to, earlier leaders too.
  // So a lost cycle has exactly one leader.
  void groupLost() {
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      if (mark != Mark::Unreached) return;
      marks_.set(block, Mark::Leader);
      scanner_.push(cursor.seek(block));
      while (!scanner_.pending().empty())
        spreadIndirect(withinRequests(scanner_.scanBatch()), marks_, scanner_, block);
    });
  }

  // The possibly lost are searched again, with each group's own offset as good as a start.
  void keepRegularGroups() {
    if (offsets_.empty()) return;
    if (!regular_.emplace(findRegularOffsets()).decide()) return regular_.reset();
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber number, Mark mark) {
      if (mark != Mark::Possible) return;
      marks_.set(number, offsets_.hasAny(number) ? Mark::Touched : Mark::Unreached);
      const Block block = cursor.seek(number);
      if (regular_->holds(block.bytes, offsets_.lowest(number))) keep(block);
    });
    floodByFullRules();
    markPossible();
    groupLost();
  }

  // The lost blocks are sorted again, once some of them count as possibly held.
  void allowForUnseenPointers(const Roots& roots) {
    std::vector<BlockNumber> leaders;
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      if (mark == Mark::Leader) leaders.push_back(block);
      if (mark == Mark::Leader || mark == Mark::Indirect) marks_.set(block, Mark::Unreached);
    });
    heldUnseen_ = chooseHeldUnseen(leaders, target_, index_, roots, stacks_);
    std::ranges::sort(heldUnseen_);
    for (const BlockNumber block : heldUnseen_) marks_.touch(block);
    markPossible();
    groupLost();
  }

  std::vector<Leak> leaks() {
    std::vector<Leak> found;
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      const bool mayBeHeldUnseen = std::ranges::binary_search(heldUnseen_, block);
      const bool isHead = mark == Mark::Leader || mayBeHeldUnseen ||
                          (mark == Mark::Possible && offsets_.hasAny(block));
      found.push_back({block, kindOf(mark), isHead, mayBeHeldUnseen});
    });
    notePointersAmongPossible(offsets_);
    for (Leak& leak : found) {
      if (leak.kind == LeakKind::Possible) leak.offset = offsets_.of(leak.block);
    }
    return found;
  }

 private:
  std::span<Pointer> withinRequests(std::span<Pointer> pointers) {
    if (stacks_ == nullptr) return pointers;
    return {pointers.begin(),
            std::remove_if(pointers.begin(), pointers.end(), [&](const Pointer& pointer) {
              return marks_.get(pointer.block) != Mark::Reachable &&
                     isPastRequest(pointer, stacks_);
            })};
  }

  // Pointers into middles come last, as most of their blocks have been reached by then.
  void reach(std::span<Pointer> pointers, Scanner& scanner) {
    for (const Pointer& pointer : spreadReachable(pointers, marks_, scanner)) {
      if (marks_.get(pointer.block) == Mark::Reachable || !pointer.isInBlock()) continue;
      if (isUsualInteriorPointer(pointer, target_, stacks_) || isAtRegularOffset(pointer)) {
        marks_.set(pointer.block, Mark::Reachable);
        scanner.pushBlockOf(pointer);
      } else if (marks_.get(pointer.block) == Mark::Touched ||
                 !isOnlyEndOfText(pointer.address, scanner.batch(), image_)) {
        marks_.touch(pointer.block);
        offsets_.note(pointer);
      }
    }
  }

  bool isAtRegularOffset(const Pointer& pointer) const {
    if (!regular_) return false;
    const Range block = pointer.span->blocks.blockAt(pointer.address);
    return regular_->holds(Block::of(*pointer.span, pointer.block, block).bytes,
                           pointer.address - block.start);
  }

  // The nodes of a list are held by each other.
  void notePointersAmongPossible(InteriorOffsets& offsets) {
    LinkScanner scanner(image_, index_, [&](std::span<const Link> links) {
      for (const auto& [source, pointer] : links) {
        if (pointer.block != source && marks_.get(pointer.block) == Mark::Possible &&
            !pointer.holdsBlock())
          offsets.note(pointer);
      }
    });
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      if (mark == Mark::Possible) scanner.scan(cursor.seek(block));
    });
    scanner.finish();
  }

  RegularOffsets findRegularOffsets() {
    InteriorOffsets amongPossible(index_.size());
    notePointersAmongPossible(amongPossible);
    RegularOffsets regular(image_);
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      const uint16_t offset =
          offsets_.hasAny(block) ? offsets_.lowest(block) : amongPossible.lowest(block);
      if (mark == Mark::Leader || (mark == Mark::Possible && offset != 0))
        regular.count(cursor.seek(block), offset);
    });
    return regular;
  }

  void keep(Address address) { keep(index_.find(address)); }
  void keep(const std::optional<Block>& block) {
    if (!block || marks_.get(block->number) >= Mark::Intentional) return;
    marks_.set(block->number, Mark::Reachable);
    scanner_.push(*block);
  }

  // Gives a final mark to the chosen blocks that have the mark `from`, and to all they lead to.
  template <Mark Given, class Choose>
  void markFrom(Mark from, Choose choose) {
    constexpr size_t kMostPending = 64 * kKiB;  // bounds our memory when there are millions
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber number, Mark mark) {
      if (mark != from) return;
      const Block block = cursor.seek(number);
      if (!choose(block)) return;
      marks_.set(number, Given);
      scanner_.push(block);
      if (scanner_.pending().size() >= kMostPending) flood(spread<Given>);
    });
    flood(spread<Given>);
  }

  void pushRoots(const RangeSet& ranges, Scanner& scanner) const {
    for (Range range : ranges) {
      range.start = range.start.alignedUp(image_.wordBytes());
      if (!range.empty()) scanner.push(range);
    }
  }

  bool isFromOutsideCall(const Pointer& pointer, Address callSite) const {
    const auto allocation =
        findAllocation(stacks_, *pointer.span, pointer.span->blocks.blockAt(pointer.address).start);
    return allocation && stacks_->isKnownToLack(allocation->stack, callSite);
  }

  // malloc leaves pointers to chunk headers all over stacks and registers. They look like pointers
  // to the last word of the block before, and must not make a lost block possibly lost.
  void markFromThreads(const Roots& roots) {
    Scanner threads(image_, index_);
    threads.push(Bytes(roots.registers));
    std::vector<Range> arrays;
    for (const PlainArray& array : roots.plainArrays) arrays.push_back(array.range);
    pushRoots(roots.stacks - RangeSet(std::move(arrays)), threads);
    followFromThreads(threads, {});
    for (const PlainArray& array : roots.plainArrays) {
      pushRoots(RangeSet({array.range}), threads);
      followFromThreads(threads, array.callSite);
    }
  }

  // With a `callSite`, a block counts only if it may have been allocated during that call.
  void followFromThreads(Scanner& threads, Address callSite) {
    while (!threads.pending().empty()) {
      const std::span<Pointer> pointers = withinRequests(threads.scanBatch());
      // A collector honours any pointer into an object from here, however it is configured.
      for (const Pointer& pointer : pointers) {
        if (pointer.span->traits.collected && pointer.isInBlock()) keep(pointer.address);
      }
      const auto end =
          std::remove_if(pointers.begin(), pointers.end(), [&](const Pointer& pointer) {
            return pointer.mayBeNextHeader(image_.wordBytes()) ||
                   (callSite && isFromOutsideCall(pointer, callSite));
          });
      reach({pointers.begin(), end}, scanner_);
    }
  }

  // Has every core scan from what is pending until nothing is. Each gets its step from `makeStep`.
  template <class MakeStep>
  void scanOnEveryCore(MakeStep makeStep) {
    if (scanner_.pending().empty()) return;
    WorkPool pool(std::exchange(scanner_.pending(), {}));
    parallelFor(workerCount(), [&](size_t /*worker*/) {
      Scanner scanner(image_, index_);
      auto step = makeStep(scanner);
      pool.work(scanner.pending(), [&] {
        while (!scanner.pending().empty()) {
          step();
          pool.offer(scanner.pending());
        }
      });
    });
  }

  template <class Spread>
  void flood(Spread mark) {
    scanOnEveryCore([&](Scanner& scanner) {
      return [&] { mark(withinRequests(scanner.scanBatch()), marks_, scanner); };
    });
  }

  void floodByFullRules() {
    flood([&](std::span<Pointer> pointers, Marks& /*marks*/, Scanner& scanner) {
      reach(pointers, scanner);
    });
  }

  // Returns the blocks that are reached and not yet marked so.
  std::vector<QuickMarker::Run> floodQuickly(const Roots& roots) {
    QuickMarker marker(image_, index_);
    for (const Address address : roots.intentional) {
      if (const std::optional<Block> block = index_.find(address))
        marker.stopAt(block->range.start);
    }
    for (const BlockNumber block : roots.endedTls) marker.stopAt(index_[block].range.start);
    scanOnEveryCore([&](Scanner& scanner) {
      return [&, quick = QuickMarker::Worker(marker, scanner)]() mutable {
        reach(withinRequests(scanner.resolve(quick.mark(scanner.filterBatch()))), scanner);
      };
    });
    return marker.reached();
  }

  const Target& target_;
  const AllocationStacks* stacks_;
  const Image& image_;
  const BlockIndex& index_;
  Marks marks_;
  InteriorOffsets offsets_;
  Scanner scanner_;
  std::optional<RegularOffsets> regular_;
  std::vector<BlockNumber> heldUnseen_;
};

}  // namespace

std::vector<Leak> findLeaks(const Target& target, const BlockIndex& index, const Roots& roots,
                            const AllocationStacks* stacks) {
  if (index.size() == 0) return {};
  Progress::begin("following pointers");
  LeakScan scan(target, index, stacks);
  scan.setAside(roots.intentional);
  scan.markReachable(roots);
  scan.markIntentional(roots.intentional);
  scan.markPossible();
  scan.markGarbage();
  scan.groupLost();
  scan.keepRegularGroups();
  if (roots.unseen.count() != 0) scan.allowForUnseenPointers(roots);
  return scan.leaks();
}

}  // namespace memwalk
