#include "graph/roots.hpp"

#include "graph/kept_blocks.hpp"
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

// exit's frames lie where main's were, and their unused slots still hold main's pointers. All that
// is the program's in them is the registers that were saved first, just below the return to exit.
std::optional<Address> aboveExitFrames(const Target& target, const Thread& thread) {
  constexpr uint64_t kMostWords = 48;
  constexpr uint64_t kHandlerLoopBytes = 2 * kKiB;  // that function comes just before exit
  const Image& image = *target.image;
  for (const Module& module : findModules(target, image)) {
    const std::optional<Range> exit = module.exported("exit");
    if (!exit) continue;
    bool calledByExit = false;  // and not by a handler, whose frame would be live
    for (uint64_t slot = 0; slot < kMostWords; ++slot) {
      const Address at = thread.stackPointer() + slot * image.wordBytes();
      const Address code = image.pointer(at) - 1;
      calledByExit = calledByExit || exit->start - code < kHandlerLoopBytes;
      if (calledByExit && exit->contains(code)) {
        return at - thread.arch().registers.calleeSaved.size() * image.wordBytes();
      }
    }
  }
  return std::nullopt;
}

Address lowestLiveAddress(const Target& target, const Thread& thread) {
  const Address top = thread.stackPointer().alignedDown(target.arch->wordBytes);
  if (thread.isExiting()) return aboveExitFrames(target, thread).value_or(top);
  // Only a function that calls no other keeps data below the stack pointer, and libc's system call
  // wrappers keep none of the program's there.
  const Region* code = target.regionAt(thread.programCounter());
  return thread.isBlocked() && code != nullptr && code->isOfLibc()
             ? top
             : top - target.arch->redZoneBytes;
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

void addRegisters(const Thread& thread, std::vector<std::byte>& words) {
  const Arch& arch = thread.arch();
  const auto append = [&](Bytes bytes) {
    bytes = bytes.first(roundDown(bytes.size(), arch.wordBytes));
    words.insert(words.end(), bytes.begin(), bytes.end());
  };
  // Across the call to exit, only the registers that calls preserve mean anything.
  for (const unsigned position :
       thread.isExiting() ? arch.registers.calleeSaved : arch.registers.general) {
    append(slice(thread.registers().general, uint64_t{position} * arch.wordBytes, arch.wordBytes));
  }
  if (!thread.isExiting()) append(thread.registers().vector);
}

void addSleepers(const Target& target, Roots& roots) {
  constexpr uint64_t kDepthOfRecentCalls = 16 * kKiB;
  const auto isUnknown = [&](unsigned position) {
    return std::ranges::count(target.arch->syscalls.arguments, position) == 0;
  };
  std::vector<Range> dead;
  for (const Thread& thread : target.threads) {
    if (!std::ranges::binary_search(target.sleepers, thread.id())) continue;
    roots.unknownRegisters += std::ranges::count_if(target.arch->registers.calleeSaved, isUnknown);
    const Address top = thread.stackPointer().alignedDown(target.arch->wordBytes);
    dead.push_back({top - std::min(top.value, kDepthOfRecentCalls), top});
  }
  roots.sleepersDeadFrames = RangeSet(std::move(dead));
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
  for (const Thread& thread : target.threads) {
    addRegisters(thread, roots.registers);
    roots.blocks.push_back(thread.stackPointer());
    roots.blocks.push_back(thread.threadPointer());
  }

  addSleepers(target, roots);

  std::vector<Range> live;
  std::vector<Range> dead;
  for (const ThreadStack& stack : findThreadStacks(target, image)) {
    // The thread's table of TLS blocks: glibc points into it, and keeps it with a cached stack.
    if (stack.threadPointer)
      roots.blocks.push_back(image.pointer(stack.threadPointer + target.arch->tls.blockTable));
    if (isOfUncopiedThread(stack, target)) continue;  // any part of its stack may be live
    if (stack.state == ThreadStack::State::Cached) {
      dead.push_back(stack.range);
    } else if (stack.state == ThreadStack::State::Exited && !target.missingThreads) {
      // A thread that a fork left behind looks the same, and its stack is live.
      dead.push_back(stack.range.clippedTo({{}, stack.descriptor}));
      if (target.arch->tls.isAbove && stack.threadPointer)
        dead.push_back({stack.threadPointer + 2 * image.wordBytes(), stack.range.end});
    } else if (stack.thread != nullptr && stack.range.contains(stack.thread->stackPointer())) {
      // Otherwise it is on a signal or coroutine stack, and any part of its own may be live.
      const Address lowest = lowestLiveAddress(target, *stack.thread);
      dead.push_back({stack.range.start, lowest});
      live.push_back({lowest, stack.range.end});
    }
  }

  const RangeSet all =
      image.written() - fileConstants(target) - heap.claimed() - RangeSet(std::move(dead));
  roots.stacks = all & RangeSet(std::move(live));
  roots.data = all - roots.stacks;
  return roots;
}

}  // namespace memwalk
