#include "graph/reachability.hpp"

#include <atomic>

#include "base/cpu.hpp"
#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "graph/interior_offsets.hpp"
#include "graph/link_scanner.hpp"
#include "graph/quick_marker.hpp"
#include "graph/regular_offsets.hpp"
#include "graph/subgraph.hpp"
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

  size_t countUnkept() {
    size_t count = 0;
    forEachUnkept([&](BlockNumber /*block*/, Mark /*mark*/) { ++count; });
    return count;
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
    // A collector's object is kept or is garbage, and is never lost.
    if (Given == Mark::Possible && pointer.span->traits.collected) continue;
    marks.set(pointer.block, Given);
    scanner.pushBlockOf(pointer);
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
  LeakScan(const BlockIndex& index, const EdgeRule& rule)
      : rule_(rule),
        image_(*rule.target().image),
        index_(index),
        marks_(index.size()),
        offsets_(index.size()),
        scanner_(image_, index) {}

  void markReachable(const Roots& roots) {
    // These are marked first, so that the search stops at them.
    std::vector<Address> stops;
    const auto stopAt = [&](const Block& block, Mark mark) {
      marks_.set(block.number, mark);
      stops.push_back(block.range.start);
    };
    forEachIntentional(roots, [&](const Block& block) { stopAt(block, Mark::Intentional); });
    for (const BlockNumber block : roots.endedTls) stopAt(index_[block], Mark::Reachable);

    Scanner threads(image_, index_);
    for (const Root& root : roots.list) {
      if (root.isOfThread()) markFromThread(root, threads);
    }
    for (const Root& root : roots.list) {
      if (root.isOfThread() || root.kind == Root::Kind::Intentional) continue;
      BlockIndex::Cursor cursor(index_);
      for (const BlockNumber block : root.blocks) keep(cursor.seek(block));
      push(root, scanner_);
    }
    for (const OwnedBlocks& owned : roots.owned) {
      BlockIndex::Cursor cursor(index_);
      for (const BlockNumber block : owned.inZone) keep(cursor.seek(block));
    }
    if (index_.table().depths() == 1) {
      for (const QuickMarker::Run run : floodQuickly(stops)) marks_.makeReachable(run);
    } else {
      floodByFullRules();
    }
  }

  void markIntentional(const Roots& roots) {
    forEachIntentional(roots, [&](const Block& block) { scanner_.push(block); });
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
    std::vector<BlockNumber> blocks;
    std::vector<Mark> marks;
    blocks.reserve(marks_.countUnkept());
    marks.reserve(blocks.capacity());
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      if (mark != Mark::Unreached && mark != Mark::Leader) return;
      blocks.push_back(block);
      marks.push_back(mark);
    });
    Subgraph lost(index_, rule_, blocks);
    for (Subgraph::Member leader = 0; leader < blocks.size(); ++leader) {
      if (marks[leader] != Mark::Unreached) continue;
      marks[leader] = Mark::Leader;
      lost.follow(leader, [&](Subgraph::Member member) {
        // An earlier leader has claimed all that it leads to.
        return member != leader && std::exchange(marks[member], Mark::Indirect) == Mark::Unreached;
      });
    }
    for (size_t member = 0; member < blocks.size(); ++member)
      marks_.set(blocks[member], marks[member]);
  }

  // The possibly lost are searched again, with each group's own offset as good as a start.
  void keepRegularGroups() {
    if (offsets_.empty()) return;
    if (!regular_.emplace(findRegularOffsets()).decide()) return regular_.reset();
    BlockIndex::Cursor cursor(index_);
    marks_.forEachUnkept([&](BlockNumber number, Mark mark) {
      if (mark != Mark::Possible && mark != Mark::Garbage) return;
      marks_.set(number, offsets_.hasAny(number) ? Mark::Touched : Mark::Unreached);
      const Block block = cursor.seek(number);
      if (!block.traits.collected && regular_->holds(block.bytes, offsets_.lowest(number)))
        keep(block);
    });
    floodByFullRules();
    markPossible();
    markGarbage();
    groupLost();
  }

  // The lost blocks are sorted again, once some of them count as possibly held.
  void allowForUnseenPointers(const Roots& roots) {
    std::vector<BlockNumber> leaders;
    marks_.forEachUnkept([&](BlockNumber block, Mark mark) {
      if (mark == Mark::Leader) leaders.push_back(block);
      if (mark == Mark::Leader || mark == Mark::Indirect) marks_.set(block, Mark::Unreached);
    });
    heldUnseen_ = chooseHeldUnseen(leaders, rule_.target(), index_, roots, rule_.stacks());
    std::ranges::sort(heldUnseen_);
    for (const BlockNumber block : heldUnseen_) marks_.touch(block);
    markPossible();
    groupLost();
  }

  std::vector<Leak> leaks() {
    std::vector<Leak> found;
    found.reserve(marks_.countUnkept());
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
  std::span<Pointer> withoutStale(std::span<Pointer> pointers) {
    if (rule_.stacks() == nullptr) return pointers;
    return {pointers.begin(),
            std::remove_if(pointers.begin(), pointers.end(), [&](const Pointer& pointer) {
              return marks_.get(pointer.block) != Mark::Reachable && rule_.isStale(pointer);
            })};
  }

  // Pointers into middles come last, as most of their blocks have been reached by then.
  void reach(std::span<Pointer> pointers, Scanner& scanner) {
    for (const Pointer& pointer : spreadReachable(pointers, marks_, scanner)) {
      if (marks_.get(pointer.block) == Mark::Reachable || !pointer.isInBlock()) continue;
      if (rule_.holds(pointer) || isAtRegularOffset(pointer)) {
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
    if (!regular_ || pointer.span->traits.collected) return false;
    const Range block = pointer.span->blocks.blockAt(pointer.address);
    return regular_->holds(Block::of(*pointer.span, pointer.block, block).bytes,
                           pointer.address - block.start);
  }

  // The nodes of a list are held by each other.
  void notePointersAmongPossible(InteriorOffsets& offsets) {
    LinkScanner scanner(image_, index_, [&](std::span<const Link> links) {
      for (const auto& [source, pointer, offset] : links) {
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

  template <class Visit>
  void forEachIntentional(const Roots& roots, Visit visit) const {
    for (const Root& root : roots.list) {
      if (root.kind != Root::Kind::Intentional) continue;
      BlockIndex::Cursor cursor(index_);
      for (const BlockNumber block : root.blocks) visit(cursor.seek(block));
    }
  }

  void push(const Root& root, Scanner& scanner) const {
    scanner.push(Bytes(root.words));
    for (Range range : root.memory) {
      range.start = range.start.alignedUp(image_.wordBytes());
      if (!range.empty()) scanner.push(range);
    }
  }

  // The rule is stricter with these roots, so their words do not go through the common search.
  void markFromThread(const Root& root, Scanner& threads) {
    push(root, threads);
    while (!threads.pending().empty()) {
      const std::span<Pointer> pointers = threads.scanBatch();
      const auto end =
          std::remove_if(pointers.begin(), pointers.end(),
                         [&](const Pointer& pointer) { return rule_.isStale(pointer, root); });
      for (const Pointer& pointer : std::span(pointers.begin(), end)) {
        if (EdgeRule::alwaysHolds(pointer, root)) keep(index_.find(pointer.address));
      }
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
      return [&] { mark(withoutStale(scanner.scanBatch()), marks_, scanner); };
    });
  }

  void floodByFullRules() {
    flood([&](std::span<Pointer> pointers, Marks& /*marks*/, Scanner& scanner) {
      reach(pointers, scanner);
    });
  }

  // Returns the blocks that are reached and not yet marked so.
  std::vector<QuickMarker::Run> floodQuickly(const std::vector<Address>& stops) {
    QuickMarker marker(image_, index_);
    for (const Address start : stops) marker.stopAt(start);
    scanOnEveryCore([&](Scanner& scanner) {
      return [&, quick = QuickMarker::Worker(marker, scanner)]() mutable {
        reach(withoutStale(scanner.resolve(quick.mark(scanner.filterBatch()))), scanner);
      };
    });
    return marker.reached();
  }

  const EdgeRule& rule_;
  const Image& image_;
  const BlockIndex& index_;
  Marks marks_;
  InteriorOffsets offsets_;
  Scanner scanner_;
  std::optional<RegularOffsets> regular_;
  std::vector<BlockNumber> heldUnseen_;
};

}  // namespace

std::vector<Leak> findLeaks(const BlockIndex& index, const Roots& roots, const EdgeRule& rule) {
  if (index.size() == 0) return {};
  Progress::begin("following pointers");
  LeakScan scan(index, rule);
  scan.markReachable(roots);
  scan.markIntentional(roots);
  scan.markPossible();
  scan.markGarbage();
  scan.groupLost();
  scan.keepRegularGroups();
  if (roots.unseen.count() != 0) scan.allowForUnseenPointers(roots);
  return scan.leaks();
}

LeakKind Reachability::kindOf(BlockNumber block) const {
  const auto found = std::ranges::lower_bound(leaks, block, {}, &Leak::block);
  return found != leaks.end() && found->block == block ? found->kind : LeakKind::Reachable;
}

}  // namespace memwalk
