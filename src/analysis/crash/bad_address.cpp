#include "analysis/crash/bad_address.hpp"

#include <csignal>

#include "analysis/crash/suspects.hpp"
#include "base/saturating.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/symbolizer.hpp"
#include "heap/variables.hpp"
#include "recording/recorded_stacks.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

// The kernel maps nothing below this, by default.
constexpr Address kEndOfNull{64 * kKiB};

// The variable at `address`, or else its file.
std::optional<std::string> nameAt(const Analysis& analysis, Address address) {
  if (const Module* module = analysis.program().moduleAt(address)) {
    const std::optional<Variable> variable = analysis.symbolizer().variableAt(*module, address);
    return variable ? tidied(variable->name) : std::string(module->name());
  }
  const Region* region = analysis.target().regionAt(address);
  if (region == nullptr || !region->isFileBacked()) return std::nullopt;
  return std::string(region->path());
}

// A large block has a mapping of its own, which free unmaps. It began two words into a page.
std::optional<AddressReport> inUnmappedBlock(const Analysis& analysis, Address address) {
  constexpr uint64_t kFarthest = 64 * kMiB;
  const Target& target = analysis.target();
  const uint64_t word = target.arch->wordBytes;
  Range hole{{minus(address.value, kFarthest)}, address + word + 1};
  if (const auto below = overlapping(target.regions, {hole.start, address}); !below.empty())
    hole.start = below.back().range.end;

  if (const RecordedStacks* stacks = analysis.recorded()) {
    for (Address start = address.alignedDown(target.pageBytes) + 2 * word;
         start > hole.start && start >= kEndOfNull; start = start - target.pageBytes) {
      const auto record = stacks->recording().freedBlockAt(start);
      if (!record || start >= hole.end || address >= start + record->requested) continue;
      return AddressReport{AddressKind::FreedBlock, address, std::nullopt,
                           describeFreedBlock(analysis, Range::sized(start, record->requested))};
    }
    return std::nullopt;
  }
  Address start;
  forEachPointer(*target.image, target.image->written(), [&](Address /*place*/, Address value) {
    if (hole.contains(value) && value.value % target.pageBytes == 2 * word)
      start = std::max(start, value);
  });
  if (!start) return std::nullopt;
  SuspectReport block = describeFreedBlock(analysis, {start, start});
  if (block.dangling.empty()) return std::nullopt;
  return AddressReport{AddressKind::FreedBlock, address, std::nullopt, std::move(block), true};
}

std::optional<AddressReport> inHeap(const Analysis& analysis, Address address) {
  const Heap& heap = analysis.heap();
  const Range byte = Range::sized(address, 1);
  if (const std::optional<Block> block = heap.index.find(address)) {
    return AddressReport{
        address == block->range.start ? AddressKind::Block : AddressKind::InsideBlock, address,
        std::nullopt, describeUsedBlock(analysis, *block)};
  }
  if (RangeSet(heap.unread).contains(byte)) return AddressReport{AddressKind::DamagedHeap, address};
  if (const FreeBlock* free = freeBlockAt(analysis, address)) {
    // The block may have merged with its neighbours, or with the free space at the heap's end.
    const bool isWhole =
        free->range.start == address && heap.zones[free->zone].freeLists[free->list].name != "top";
    return AddressReport{
        AddressKind::FreedBlock, address, std::nullopt,
        describeFreedBlock(analysis, isWhole ? free->range : Range{address, address})};
  }
  if (std::ranges::any_of(heap.zones, [&](const Zone& zone) { return zone.memory.contains(byte); }))
    return AddressReport{AddressKind::BetweenBlocks, address};
  return std::nullopt;
}

bool isInStack(const Target& target, Address address) {
  return std::ranges::any_of(
      findThreadStacks(target, *target.image),
      [&](const ThreadStack& stack) { return stack.range.contains(address); });
}

bool isWritable(const Target& target, Address address) {
  const Region* region = target.regionAt(address);
  return region != nullptr && region->writable;
}

// The thread touched what lies below its stack: by a push, or in a frame that it had just made.
bool isBelowStack(const Target& target, Address address, Address top) {
  constexpr uint64_t kLongestProbe = 64 * kKiB;
  if (isWritable(target, address) || top < kEndOfNull) return false;
  if (address <= top) return top - address <= kLongestProbe;
  return address - top < kGiB &&
         std::ranges::none_of(overlapping(target.regions, {top, address}), &Region::writable);
}

// The used block that ends within a page below `address`.
std::optional<Block> blockJustBelow(const Analysis& analysis, Address address) {
  const uint64_t word = analysis.target().arch->wordBytes;
  for (uint64_t distance = 1; distance <= analysis.target().pageBytes + 2 * word;
       distance += word) {
    if (std::optional<Block> block = analysis.heap().index.find(address - distance)) return block;
  }
  return std::nullopt;
}

AddressReport describeJump(const Analysis& analysis, Address address, const JitCode& code) {
  if (const jit::Method* method = code.lastMethodAt(address))
    return {AddressKind::GoneCode, address, std::string(method->name)};
  if (address < kEndOfNull) return {AddressKind::NearNull, address};
  if (analysis.target().regionAt(address) == nullptr) return {AddressKind::Unmapped, address};
  return inHeap(analysis, address)
      .value_or(AddressReport{AddressKind::NotCode, address, nameAt(analysis, address)});
}

AddressReport describeAccess(const Analysis& analysis, Address address, Address stackPointer) {
  const Target& target = analysis.target();
  const Region* region = target.regionAt(address);
  if (address < kEndOfNull) return {AddressKind::NearNull, address};
  if (isBelowStack(target, address, stackPointer)) return {AddressKind::StackGuard, address};
  if (target.fatalSignal == SIGBUS && region != nullptr && region->isFileBacked())
    return {AddressKind::PastFile, address, std::string(region->path())};
  if (auto freed = region == nullptr ? inUnmappedBlock(analysis, address) : std::nullopt)
    return *freed;
  if (auto inside = inHeap(analysis, address)) return *inside;
  if (const auto block =
          isWritable(target, address) ? std::nullopt : blockJustBelow(analysis, address))
    return {AddressKind::PastBlock, address, std::nullopt, describeUsedBlock(analysis, *block)};
  const AddressKind kind = region == nullptr  ? AddressKind::Unmapped
                           : region->writable ? AddressKind::Mapping
                           : region->readable ? AddressKind::ReadOnly
                                              : AddressKind::NoAccess;
  return {kind, address, nameAt(analysis, address)};
}

}  // namespace

AddressReport describePointer(const Analysis& analysis, Address pointer) {
  const Target& target = analysis.target();
  if (pointer < kEndOfNull) return {AddressKind::NearNull, pointer};
  if (auto inside = inHeap(analysis, pointer)) return *inside;
  if (analysis.program().moduleAt(pointer) != nullptr)
    return {AddressKind::Global, pointer, nameAt(analysis, pointer)};
  if (target.regionAt(pointer) == nullptr)
    return inUnmappedBlock(analysis, pointer)
        .value_or(AddressReport{AddressKind::Unmapped, pointer});
  if (isInStack(target, pointer)) return {AddressKind::Stack, pointer};
  return {AddressKind::Mapping, pointer, nameAt(analysis, pointer)};
}

AddressReport describeFault(const Analysis& analysis, const MemoryFault& fault,
                            const JitCode& code) {
  if (!fault.address) return {};
  if (fault.address != fault.code)
    return describeAccess(analysis, *fault.address, fault.stackPointer);
  AddressReport report = describeJump(analysis, fault.code, code);
  report.isJump = true;
  return report;
}

std::optional<SuspectReport> findFreedSource(const Analysis& analysis, const MemoryFault& fault) {
  constexpr uint64_t kWordsTried = 8;
  constexpr uint64_t kLargestOffset = 4 * kKiB;
  const Target& target = analysis.target();
  const auto leadsToFault = [&](uint64_t word) {
    if (word == 0 || (std::ranges::count(fault.registers, word) == 0 && word != fault.code.value))
      return false;
    return fault.address ? fault.address->value - word < kLargestOffset : word > Arch::kAddressMask;
  };
  for (const uint64_t value : fault.registers) {
    const Address block{value};
    for (uint64_t slot = 0; slot < kWordsTried; ++slot) {
      const Address place = block + slot * target.arch->wordBytes;
      const FreeBlock* free =
          leadsToFault(target.image->word(place)) ? freeBlockAt(analysis, block) : nullptr;
      if (free != nullptr && free->range.contains(place))
        return describeFreedBlock(analysis,
                                  block == free->range.start ? free->range : Range{block, block});
    }
  }
  return std::nullopt;
}

}  // namespace memwalk
