#include "target/thread_stacks.hpp"

#include <map>
#include <set>

#include "target/musl_threads.hpp"

namespace memwalk {
namespace {

// No release of glibc has a thread descriptor larger than this.
constexpr uint64_t kLargestDescriptor = 4 * kKiB;

class DescriptorReader {
 public:
  DescriptorReader(const Arch& arch, const Memory& memory)
      : layout_(arch.threadDescriptor),
        tlsIsAbove_(arch.tls.isAbove),
        tlsTable_(arch.tls.blockTable),
        word_(arch.wordBytes),
        memory_(memory) {}

  bool isDescriptor(Address at) const {
    return at && at.isAligned(kAlignment) &&
           std::ranges::all_of(layout_.selfPointers, [&](const auto& self) {
             return memory_.pointer(at + self.from) == at + self.to;
           });
  }

  // This tells a descriptor from an empty list, whose links also point at itself.
  bool hasTlsTable(Address at) const {
    const Address table = memory_.pointer(at + tlsTable_);
    return table && table != at;
  }

  // Null if the thread has none. A descriptor that lies below the thread pointer has a size that
  // varies by release.
  Address descriptorOf(const Thread& thread) const {
    const uint64_t farthest = tlsIsAbove_ ? kLargestDescriptor : 0;
    for (uint64_t distance = 0; distance <= farthest; distance += kAlignment) {
      if (isDescriptor(thread.threadPointer() - distance)) return thread.threadPointer() - distance;
    }
    return {};
  }

  // Adds the descriptors of the list that `link` is in, as far as they are new.
  void followList(Address link, std::set<Address>& found) const {
    for (; isDescriptor(link - layout_.list); link = memory_.pointer(link)) {
      if (!found.insert(link - layout_.list).second) return;
    }
  }

  pid_t threadId(Address descriptor) const {
    return static_cast<pid_t>(
        memory_.integer(descriptor + layout_.list + 2 * word_, 4).value_or(0));
  }

  bool hasExited(Address descriptor) const { return hasFlags(descriptor, 0x10); }
  bool isCached(Address descriptor) const { return hasFlags(descriptor, 0x30); }

  // The offset of the stack's address and size changes with every few releases. What stays is that
  // they are neighbours, and that only TLS can be above the descriptor in what they describe.
  Range stackOf(Address descriptor) const {
    const uint64_t mostAbove = tlsIsAbove_ ? kLargestStaticTls : 2 * kLargestDescriptor;
    std::vector<std::byte> fields(kLargestDescriptor);
    memory_.read(descriptor, fields);
    for (uint64_t offset = layout_.list; offset < fields.size(); offset += word_) {
      const Range block =
          Range::sized({field(fields, offset, word_)}, field(fields, offset + word_, word_));
      // Without these checks, a thread id and a pointer into the descriptor would pass for an
      // address and a size.
      const bool isPlausible =
          block.size() >= 16 * kKiB && block.size() < block.start.value && block.size() % 16 == 0;
      if (isPlausible && block.contains(descriptor + offset) &&
          block.end - descriptor <= mostAbove) {
        return block;
      }
    }
    return {};
  }

 private:
  static constexpr uint64_t kAlignment = 16;

  bool hasFlags(Address descriptor, uint64_t wanted) const {
    const auto saysSo = [&](uint64_t offset) {
      const uint64_t flags = memory_.integer(descriptor + offset, 4).value_or(0);
      return flags <= UINT8_MAX && (flags & wanted) == wanted;
    };
    // A release of glibc removed an int before the flags, which moved them where no padding took
    // its place.
    return saysSo(layout_.cancelFlags) || saysSo(layout_.cancelFlags - 4);
  }

  Arch::ThreadDescriptor layout_;
  bool tlsIsAbove_;
  unsigned tlsTable_;
  unsigned word_;
  const Memory& memory_;
};

// The heads of glibc's thread lists are in the loader, in libpthread, or in a static program.
std::vector<Range> whereListHeadsMayBe(const Target& target) {
  const auto isThreadLibrary = [](const Region& region) {
    return region.isOfLoader() || region.isOfLibpthread();
  };
  const bool isStatic = std::none_of(target.regions.begin(), target.regions.end(), isThreadLibrary);
  const Region* main = target.regionAt(target.entryPoint);
  std::vector<Range> ranges;
  for (const Region& region : target.regions) {
    if (!region.writable || !region.isFileBacked()) continue;
    if (isStatic ? main == nullptr || main->name != region.name : !isThreadLibrary(region))
      continue;
    // The C library is linked last, so its part of a large .data or .bss is at the end.
    const auto tail = [](Range range) {
      return Range{range.end - std::min(range.size(), kMiB), range.end};
    };
    ranges.push_back(tail(region.range));
    const Region* bss = target.regionAt(region.range.end);
    if (bss != nullptr && bss->isAnonymous()) ranges.push_back(tail(bss->range));
  }
  return ranges;
}

std::set<Address> findDescriptors(const Target& target, const Memory& memory,
                                  const DescriptorReader& reader) {
  std::set<Address> found;
  const uint64_t list = target.arch->threadDescriptor.list;
  for (const Range range : whereListHeadsMayBe(target)) {
    std::vector<std::byte> data(range.size());
    memory.read(range.start, data);
    forEachWord(data, memory.wordBytes(), [&](size_t /*offset*/, uint64_t word) {
      if (word > list && target.regionAt({word}) != nullptr) reader.followList({word}, found);
    });
  }
  for (const Thread& thread : target.threads)
    reader.followList(reader.descriptorOf(thread) + list, found);
  return found;
}

std::vector<ThreadStack> findGlibcStacks(const Target& target, const Memory& memory) {
  std::map<Address, const Thread*> byDescriptor;
  std::map<pid_t, const Thread*> byId;  // gcore leaves out i386's thread pointers
  std::optional<uint64_t> toThreadPointer;
  if (!target.arch->tls.isAbove) toThreadPointer = 0;
  const DescriptorReader reader(*target.arch, memory);
  for (const Thread& thread : target.threads) {
    if (const Address descriptor = reader.descriptorOf(thread)) {
      byDescriptor[descriptor] = &thread;
      toThreadPointer = thread.threadPointer() - descriptor;
    } else if (!thread.threadPointer()) {
      byId[thread.id()] = &thread;
    }
  }

  std::vector<ThreadStack> stacks;
  for (const Address descriptor : findDescriptors(target, memory, reader)) {
    const pid_t id = reader.threadId(descriptor);
    ThreadStack stack{
        .thread = byDescriptor[descriptor] != nullptr ? byDescriptor[descriptor] : byId[id],
        .range = reader.stackOf(descriptor),
        .descriptor = descriptor,
        .threadPointer = toThreadPointer ? descriptor + *toThreadPointer : Address()};
    // The kernel clears the id when the thread is gone.
    if (stack.thread == nullptr && id <= 0) {
      stack.state =
          reader.isCached(descriptor) ? ThreadStack::State::Cached : ThreadStack::State::Exited;
      stack.isUnjoined = stack.state == ThreadStack::State::Exited && !stack.range.empty() &&
                         reader.hasExited(descriptor);
    }
    stacks.push_back(stack);
  }
  return stacks;
}

std::vector<ThreadStack> findMuslStacks(const Target& target, const Memory& memory) {
  std::vector<ThreadStack> stacks;
  for (const Thread& thread : target.threads) {
    const Range range = muslStackOf(thread, memory);
    if (!range.empty()) stacks.push_back({.thread = &thread, .range = range});
  }
  return stacks;
}

}  // namespace

void forEachThreadDescriptor(const Target& target,
                             const std::function<bool(Address, std::optional<pid_t>)>& visit) {
  const Image& image = *target.image;
  const DescriptorReader reader(*target.arch, image);
  const std::set<Address> listed = findDescriptors(target, image, reader);
  for (const Address descriptor : listed) {
    if (!visit(descriptor, reader.threadId(descriptor))) return;
  }
  if (!listed.empty()) return;

  // A descriptor starts with its own address, and lies near the end of a stack or of a mapping.
  bool goesOn = true;
  for (auto region = target.regions.rbegin(); goesOn && region != target.regions.rend(); ++region) {
    const Range end{region->range.end - std::min(region->range.size(), kMiB), region->range.end};
    for (const Extent& extent : image.extentsIn(region->writable ? end : Range())) {
      const Address start = extent.range.clippedTo(end).start;
      forEachWord(extent.bytes(end), image.wordBytes(), [&](size_t offset, uint64_t word) {
        const Address at = start + offset;
        if (word != at.value || !goesOn) return;
        if (const std::optional<pid_t> id = muslThreadId(at, image)) {
          goesOn = visit(at, id);
        } else if (reader.isDescriptor(at) && reader.hasTlsTable(at)) {
          goesOn = visit(at, std::nullopt);
        }
      });
    }
  }
}

Range ownStackOf(const Thread& thread, const Target& target, const Memory& memory) {
  if (isMuslThread(thread, memory)) return muslStackOf(thread, memory);
  const DescriptorReader reader(*target.arch, memory);
  const Address descriptor = reader.descriptorOf(thread);
  return descriptor ? reader.stackOf(descriptor) : Range();
}

std::vector<ThreadStack> findThreadStacks(const Target& target, const Memory& memory) {
  std::vector<ThreadStack> stacks = hasMuslThreads(target, memory)
                                        ? findMuslStacks(target, memory)
                                        : findGlibcStacks(target, memory);
  if (const Region* first = target.regionAt(target.initialStack)) {
    ThreadStack stack{.range = first->range};
    for (const Thread& thread : target.threads) {
      if (thread.id() == target.pid) stack.thread = &thread;
    }
    stacks.push_back(stack);
  }
  return stacks;
}

}  // namespace memwalk
