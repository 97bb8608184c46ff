#include "graph/roots.hpp"

#include <elf.h>

#include <map>

#include "debuginfo/module.hpp"
#include "graph/kept_blocks.hpp"
#include "graph/live_frames.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"
#include "target/thread_stacks.hpp"
#include "target/uncopied_threads.hpp"

namespace memwalk {
namespace {

// A core may have a file's code and constants, whose bytes point at the heap only by chance.
// Of what is read-only now, the loader wrote the part just before a module's data.
RangeSet fileConstants(const Target& target) {
  std::vector<Range> constants;
  if (target.source != Target::Source::Core) return {};
  for (const FileRegions& file : groupByFile(target.regions)) {
    for (size_t i = 0; i < file.size(); ++i) {
      const bool relocated =
          i > 0 && i + 1 < file.size() && file[i + 1]->writable && !file[i]->executable;
      const bool isModule = ElfView::hasMagic(target.image->view(file.front()->range));
      if (!file[i]->writable && !relocated && isModule) constants.push_back(file[i]->range);
    }
  }
  return RangeSet(std::move(constants));
}

// The loader aligns some of its blocks by hand, and keeps a pointer into them.
void addLoaderBlocks(const Target& target, std::vector<Address>& blocks) {
  for (const Region& region : target.regions) {
    if (!region.writable || !region.isOfLoader()) continue;
    for (const Extent& extent : target.image->extentsIn(region.range)) {
      forEachWord(extent.bytes(region.range), target.arch->wordBytes,
                  [&](size_t /*offset*/, uint64_t word) {
                    constexpr uint64_t kCacheLine = 64;
                    if (word != 0 && word % kCacheLine == 0) blocks.push_back({word});
                  });
    }
  }
}

// The blocks that an allocator has made its own heap of.
void addLenders(const Heap& heap, uint32_t zone, std::vector<BlockNumber>& lenders) {
  for (const Address anchor : heap.zones[zone].anchors) {
    for (uint32_t depth = 0; depth < heap.index.table().depths(); ++depth) {
      const Span* span = heap.index.table().find(anchor, depth);
      if (span == nullptr || !span->blocks.isCovered(anchor)) continue;
      if (span->zone == zone) break;
      lenders.push_back(span->blocks.numberAt(anchor));
    }
  }
}

RangeSet findSleepersDeadFrames(const Target& target) {
  constexpr uint64_t kDepthOfRecentCalls = 16 * kKiB;
  std::vector<Range> dead;
  for (const Thread& thread : target.threads) {
    if (!std::ranges::binary_search(target.sleepers, thread.id())) continue;
    const Address top = thread.stackPointer().alignedDown(target.arch->wordBytes);
    dead.push_back({top - std::min(top.value, kDepthOfRecentCalls), top});
  }
  return RangeSet(std::move(dead));
}

std::vector<std::byte> wordsInKernel(const Target& target) {
  if (!target.kernelPointers) return {};
  // On i386, a pointer is the low half of each.
  const Bytes words = std::as_bytes(std::span(target.kernelPointers->values));
  return {words.begin(), words.end()};
}

// glibc's table has its length in the entry before the first, and two words for each module.
void addEndedTls(Address table, const Image& image, const BlockIndex& index,
                 std::vector<BlockNumber>& blocks) {
  constexpr uint64_t kMostModules = 1 << 16;
  const uint64_t entryBytes = uint64_t{2} * image.wordBytes();
  const uint64_t modules = std::min(image.word(table - entryBytes), kMostModules);
  for (uint64_t module = 1; module <= modules; ++module) {
    const Address entry = table + module * entryBytes;
    // Static TLS, which has nothing to free, may lie in a block that served as a stack.
    const std::optional<Block> block = index.find(image.pointer(entry));
    if (block && image.word(entry + image.wordBytes()) != 0) blocks.push_back(block->number);
  }
}

// The first thread's frames end below the arguments and the environment. Its TLS is not on its
// stack, and the program's own part of that is next to the thread pointer.
void addEndedFirstThread(const Program& program, Address threadPointer, std::vector<Range>& dead) {
  const Target& target = program.target;
  const Region* stack = target.regionAt(target.initialStack);
  for (const Module& module : program.modules) {
    // A static program's TLS has libc's variables too.
    const std::optional<Range> tls = module.isMain ? module.segment(PT_TLS) : std::nullopt;
    if (tls && module.segment(PT_INTERP) && !target.arch->tls.isAbove)
      dead.push_back({threadPointer - tls->size(), threadPointer});
    const std::optional<Range> end = module.exported("__libc_stack_end");
    if (end && stack != nullptr)
      dead.push_back(stack->range.clippedTo({{}, target.image->pointer(end->start)}));
  }
}

// Where threads have kept pointers that they cannot use any more, and where they still can.
struct ThreadMemory {
  struct LiveStack {
    pid_t thread;
    Range range;
    std::vector<PlainArray> plainArrays;
  };
  std::vector<LiveStack> live;
  std::vector<Range> dead;
  std::vector<std::byte> registers;
  std::vector<Address> blocks;  // in use whatever points at them
  std::vector<BlockNumber> endedTls;
};

void addEndedThread(const ThreadStack& stack, const Program& program, const Heap& heap,
                    ThreadMemory& parts) {
  const Target& target = program.target;
  const Image& image = *target.image;
  if (stack.threadPointer) {
    addEndedTls(image.pointer(stack.threadPointer + target.arch->tls.blockTable), image, heap.index,
                parts.endedTls);
  }
  if (stack.state == ThreadStack::State::Cached) return parts.dead.push_back(stack.range);
  if (stack.range.empty() && stack.threadPointer)
    return addEndedFirstThread(program, stack.threadPointer, parts.dead);
  parts.dead.push_back(stack.range.clippedTo({{}, stack.descriptor}));
  if (target.arch->tls.isAbove && stack.threadPointer)
    parts.dead.push_back({stack.threadPointer + 2 * image.wordBytes(), stack.range.end});
}

// A thread that has asked for a leak check has none of the program's frames below `liveStack`.
ThreadMemory findThreadMemory(const Program& program, const Heap& heap, Unwinder& unwinder,
                              Address liveStack) {
  const Target& target = program.target;
  ThreadMemory parts;
  std::map<const Thread*, Range> ownStacks;
  for (const ThreadStack& stack : findThreadStacks(target, *target.image)) {
    // The thread's table of TLS blocks: glibc points into it, and keeps it with a cached stack.
    if (stack.threadPointer)
      parts.blocks.push_back(
          target.image->pointer(stack.threadPointer + target.arch->tls.blockTable));
    if (isOfUncopiedThread(stack, target)) continue;  // any part of its stack may be live
    // A thread that a fork left behind looks as if it had exited, and its stack is live.
    if (stack.state == ThreadStack::State::Cached ||
        (stack.state == ThreadStack::State::Exited && !target.missingThreads)) {
      addEndedThread(stack, program, heap, parts);
    } else if (stack.thread != nullptr && stack.range.contains(stack.thread->stackPointer())) {
      // Otherwise it is on a signal or coroutine stack, and any part of its own may be live.
      ownStacks[stack.thread] = stack.range;
    }
  }
  std::ranges::sort(parts.endedTls);

  LiveFrames frames(program, heap.index, unwinder);
  for (const Thread& thread : target.threads) {
    const Range stack = ownStacks[&thread];
    LiveFrames::Words words = frames.of(thread, stack);
    if (stack.contains(liveStack)) words.lowest = liveStack;
    std::ranges::copy(words.registers, std::back_inserter(parts.registers));
    parts.blocks.push_back(thread.stackPointer());
    parts.blocks.push_back(thread.threadPointer());
    if (stack.empty()) continue;
    // What it waits on may be in the middle of a block that only the skipped frames point to.
    if (words.lowest > thread.stackPointer() && !thread.isExiting())
      parts.blocks.push_back({thread.syscallArguments().front()});
    parts.live.push_back({thread.id(), {words.lowest, stack.end}, words.plainArrays});
    parts.dead.push_back({stack.start, words.lowest});
  }
  return parts;
}

RangeSet within(const RangeSet& memory, const RangeSet& bounds) {
  std::vector<Range> parts;
  for (const Range bound : bounds) {
    for (const Range range : memory.near(bound)) parts.push_back(range.clippedTo(bound));
  }
  return RangeSet(std::move(parts));
}

// Divides `memory` among the stacks, the modules, the runtimes' heaps and the other mappings.
void addMemory(const Program& program, const ThreadMemory& threads,
               std::span<const RuntimeHeap> runtimeHeaps, std::span<const RuntimeArea> areas,
               RangeSet memory, std::vector<Root>& roots) {
  const auto removeListed = [&] {
    std::vector<Range> listed;
    for (const Root& root : roots)
      listed.insert(listed.end(), root.memory.begin(), root.memory.end());
    memory = memory - RangeSet(std::move(listed));
  };
  for (const auto& [thread, range, arrays] : threads.live) {
    RangeSet stack = within(memory, RangeSet({range}));
    for (const auto& [array, callSite] : arrays) {
      roots.push_back({.kind = Root::Kind::Stack,
                       .thread = thread,
                       .callSite = callSite,
                       .memory = RangeSet({array})});
      stack = stack - RangeSet({array});
    }
    roots.push_back({.kind = Root::Kind::Stack, .thread = thread, .memory = std::move(stack)});
  }
  removeListed();
  for (const Module& module : program.modules) {
    // Not all of its range: node maps its code a second time, terabytes away.
    std::vector<Range> mapped;
    for (const Region* region : module.regions) mapped.push_back(region->range);
    roots.push_back({.kind = Root::Kind::Data,
                     .name = std::string(module.name()),
                     .module = &module,
                     .memory = within(memory, module.data() | RangeSet(std::move(mapped)))});
  }
  removeListed();
  for (const auto& [runtime, ranges] : runtimeHeaps) {
    roots.push_back({.kind = Root::Kind::Mapping,
                     .name = std::string(heapNameOf(runtime)),
                     .memory = within(memory, ranges)});
    removeListed();
  }
  for (const RuntimeArea& area : areas) {
    roots.push_back(
        {.kind = Root::Kind::Mapping, .name = area.name, .memory = within(memory, area.memory)});
    removeListed();
  }
  std::map<std::string, std::vector<Range>> byName;
  for (const Region& region : program.target.regions) {
    for (const Range range : memory.near(region.range))
      byName[region.name.empty() ? "anonymous memory" : region.name].push_back(
          range.clippedTo(region.range));
  }
  for (auto& [name, ranges] : byName)
    roots.push_back(
        {.kind = Root::Kind::Mapping, .name = name, .memory = RangeSet(std::move(ranges))});
}

// A root for `blocks`, and for those that `addresses` lie in.
Root holdBlocks(Root::Kind kind, std::vector<BlockNumber> blocks,
                const std::vector<Address>& addresses, const BlockIndex& index) {
  for (const Address address : addresses) {
    if (const std::optional<Block> block = index.find(address)) blocks.push_back(block->number);
  }
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return {.kind = kind, .blocks = std::move(blocks)};
}

Root findLibraryBlocks(const Target& target, const Heap& heap, const ThreadMemory& threads) {
  std::vector<BlockNumber> blocks = threads.endedTls;
  for (uint32_t zone = 0; zone < heap.zones.size(); ++zone) addLenders(heap, zone, blocks);
  std::vector<Address> addresses = threads.blocks;
  std::ranges::copy_if(heap.heldBlocks, std::back_inserter(addresses), [&](Address block) {
    return heap.index.spanOfBlockStartingAt(block) != nullptr;
  });
  addLoaderBlocks(target, addresses);
  return holdBlocks(Root::Kind::Library, std::move(blocks), addresses, heap.index);
}

Root findUncollectableBlocks(const BlockIndex& index) {
  Root root{Root::Kind::Uncollectable};
  for (const Span& span : index.spans()) {
    if (span.traits.root)
      span.blocks.forEachBlock(
          [&](Range block) { root.blocks.push_back(span.blocks.numberAt(block.start)); });
  }
  return root;
}

// With a malloc that has no headers, one range may lie in several blocks.
void addBlocksAround(Range range, const Heap& heap, std::vector<BlockNumber>& blocks) {
  for (Address next = range.start; next < range.end;) {
    const Span* span = heap.index.table().find(next);
    if (span == nullptr || heap.zones[span->zone].owner || !span->blocks.isCovered(next)) return;
    blocks.push_back(span->blocks.numberAt(next));
    const Address end = span->blocks.blockAt(next).end;
    if (end <= std::exchange(next, end)) return;
  }
}

std::vector<OwnedBlocks> findOwnedBlocks(const Heap& heap) {
  const auto numbersOf = [&](const std::vector<Address>& addresses) {
    return holdBlocks(Root::Kind::Library, {}, addresses, heap.index).blocks;
  };
  std::vector<OwnedBlocks> owned;
  for (const BlockOwner& owner : heap.owners)
    owned.push_back({&owner, numbersOf(owner.records), {}, numbersOf(owner.parts)});
  if (owned.empty()) return owned;
  for (const Zone& zone : heap.zones) {
    if (!zone.owner || zone.depth == 0) continue;
    for (const Range range : zone.memory) addBlocksAround(range, heap, owned[*zone.owner].inZone);
  }
  for (const Span& span : heap.index.spans()) {
    const std::optional<uint32_t> owner = heap.zones[span.zone].owner;
    const std::span<const BlockMap::Cell> cells = span.blocks.cells();
    for (BlockNumber block = cells.front().blocksBefore; owner && block < cells.back().blocksBefore;
         ++block)
      owned[*owner].inZone.push_back(block);
  }
  return owned;
}

}  // namespace

Roots findRoots(const Program& program, const Heap& heap, Unwinder& unwinder,
                const Annotations& annotations, std::span<const RuntimeHeap> runtimeHeaps) {
  const Target& target = program.target;
  const ThreadMemory threads = findThreadMemory(program, heap, unwinder, annotations.liveStack);
  Roots roots{.owned = findOwnedBlocks(heap),
              .endedTls = threads.endedTls,
              .unseen = UnseenPointers::of(target),
              .sleepersDeadFrames = findSleepersDeadFrames(target)};
  addMemory(
      program, threads, runtimeHeaps, heap.areas,
      target.image->written() - fileConstants(target) - heap.claimed() - RangeSet(threads.dead),
      roots.list);
  roots.list.push_back({.kind = Root::Kind::Registers, .words = threads.registers});
  roots.list.push_back({.kind = Root::Kind::Kernel, .words = wordsInKernel(target)});
  roots.list.push_back(findLibraryBlocks(target, heap, threads));
  roots.list.push_back(findUncollectableBlocks(heap.index));
  std::vector<Address> kept = findKeptBlocks(target, roots.caveats);
  kept.insert(kept.end(), annotations.ignored.begin(), annotations.ignored.end());
  roots.list.push_back(holdBlocks(Root::Kind::Intentional, {}, kept, heap.index));
  if (!annotations.rootRegions.empty()) {
    roots.list.push_back({.kind = Root::Kind::Mapping,
                          .name = "root region",
                          .memory = target.image->written() & RangeSet(annotations.rootRegions)});
  }
  if (annotations.anyIsMissing) {
    roots.caveats.incomplete(
        "Some of what it told LeakSanitizer or Valgrind could not be recorded, for want of memory, "
        "or because a signal handler said it or a thread was suspended while it did.");
  }
  return roots;
}

}  // namespace memwalk
