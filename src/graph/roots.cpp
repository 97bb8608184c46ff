#include "graph/roots.hpp"

#include <elf.h>

#include <map>

#include "graph/kept_blocks.hpp"
#include "graph/live_frames.hpp"
#include "symbols/module.hpp"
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

void addLenders(const Heap& heap, uint32_t zone, std::vector<Block>& lenders) {
  for (const Address anchor : heap.zones[zone].anchors) {
    for (uint32_t depth = 0; depth < heap.index.table().depths(); ++depth) {
      const Span* span = heap.index.table().find(anchor, depth);
      if (span == nullptr || !span->blocks.isCovered(anchor)) continue;
      if (span->zone == zone) break;
      lenders.push_back(
          Block::of(*span, span->blocks.numberAt(anchor), span->blocks.blockAt(anchor)));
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
void addEndedFirstThread(const Target& target, Address threadPointer, std::vector<Range>& dead) {
  const Region* stack = target.regionAt(target.initialStack);
  for (const Module& module : findModules(target, *target.image)) {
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
struct StackParts {
  std::vector<Range> live;
  std::vector<Range> dead;
};

void addEndedThread(const ThreadStack& stack, const Target& target, const Heap& heap,
                    StackParts& parts, Roots& roots) {
  const Image& image = *target.image;
  if (stack.threadPointer) {
    addEndedTls(image.pointer(stack.threadPointer + target.arch->tls.blockTable), image, heap.index,
                roots.endedTls);
  }
  if (stack.state == ThreadStack::State::Cached) return parts.dead.push_back(stack.range);
  if (stack.range.empty() && stack.threadPointer)
    return addEndedFirstThread(target, stack.threadPointer, parts.dead);
  parts.dead.push_back(stack.range.clippedTo({{}, stack.descriptor}));
  if (target.arch->tls.isAbove && stack.threadPointer)
    parts.dead.push_back({stack.threadPointer + 2 * image.wordBytes(), stack.range.end});
}

StackParts addThreads(const Target& target, const Heap& heap, Roots& roots) {
  StackParts parts;
  std::map<const Thread*, Range> ownStacks;
  for (const ThreadStack& stack : findThreadStacks(target, *target.image)) {
    // The thread's table of TLS blocks: glibc points into it, and keeps it with a cached stack.
    if (stack.threadPointer)
      roots.blocks.push_back(
          target.image->pointer(stack.threadPointer + target.arch->tls.blockTable));
    if (isOfUncopiedThread(stack, target)) continue;  // any part of its stack may be live
    // A thread that a fork left behind looks as if it had exited, and its stack is live.
    if (stack.state == ThreadStack::State::Cached ||
        (stack.state == ThreadStack::State::Exited && !target.missingThreads)) {
      addEndedThread(stack, target, heap, parts, roots);
    } else if (stack.thread != nullptr && stack.range.contains(stack.thread->stackPointer())) {
      // Otherwise it is on a signal or coroutine stack, and any part of its own may be live.
      ownStacks[stack.thread] = stack.range;
    }
  }
  std::ranges::sort(roots.endedTls);

  LiveFrames frames(target, heap.index);
  for (const Thread& thread : target.threads) {
    const Range stack = ownStacks[&thread];
    const LiveFrames::Words words = frames.of(thread, stack);
    std::ranges::copy(words.registers, std::back_inserter(roots.registers));
    roots.blocks.push_back(thread.stackPointer());
    roots.blocks.push_back(thread.threadPointer());
    if (stack.empty()) continue;
    // What it waits on may be in the middle of a block that only the skipped frames point to.
    if (words.lowest > thread.stackPointer() && !thread.isExiting())
      roots.blocks.push_back({thread.syscallArguments().front()});
    parts.live.push_back({words.lowest, stack.end});
    parts.dead.push_back({stack.start, words.lowest});
    std::ranges::copy(words.plainArrays, std::back_inserter(roots.plainArrays));
  }
  return parts;
}

}  // namespace

Roots findRoots(const Target& target, const Heap& heap) {
  const Image& image = *target.image;
  Roots roots;
  roots.intentional = findKeptBlocks(target, roots.caveats);
  for (const Address block : heap.heldBlocks) {
    const std::optional<Block> found = heap.index.find(block);
    if (found && found->range.start == block) roots.blocks.push_back(block);
  }
  addLoaderBlocks(target, roots.blocks);
  for (uint32_t zone = 0; zone < heap.zones.size(); ++zone) addLenders(heap, zone, roots.lenders);
  roots.inKernel = wordsInKernel(target);
  roots.unseen = UnseenPointers::of(target);
  roots.sleepersDeadFrames = findSleepersDeadFrames(target);

  auto [live, dead] = addThreads(target, heap, roots);
  const RangeSet all =
      image.written() - fileConstants(target) - heap.claimed() - RangeSet(std::move(dead));
  roots.stacks = all & RangeSet(std::move(live));
  roots.data = all - roots.stacks;
  return roots;
}

}  // namespace memwalk
