#include "questions/who/place.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/symbolizer.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

std::optional<Place> inAllocator(const Analysis& analysis, Address address) {
  const Range byte = Range::sized(address, 1);
  const Zone* owner = nullptr;
  for (const Zone& zone : analysis.heap().zones) {
    if (zone.ownMemory().contains(byte)) owner = &zone;
  }
  if (owner == nullptr) return std::nullopt;
  const Heap& heap = analysis.heapWithFreeBlocks();
  for (const auto& [range, zone, list] : heap.freeBlocks) {
    if (!range.contains(address)) continue;
    return Place{"free",
                 fmt::format("{} bytes into a free block of {} at {}, on the {} list of {} {}",
                             formatCount(address - range.start), formatBytes(range.size()),
                             hex(range.start), heap.zones[zone].freeLists[list].name,
                             heap.zones[zone].allocator, heap.zones[zone].name)};
  }
  return Place{"allocator",
               fmt::format("between the blocks of {} {}", owner->allocator, owner->name)};
}

std::optional<Place> inStack(const Target& target, Address address) {
  for (const ThreadStack& stack : findThreadStacks(target, *target.image)) {
    if (!stack.range.contains(address)) continue;
    if (stack.thread == nullptr) return Place{"stack", "in the stack of a thread that has ended"};
    const Address top = stack.thread->stackPointer();
    return Place{"stack", fmt::format("in the stack of thread {}{}", stack.thread->id(),
                                      stack.range.contains(top) && address < top
                                          ? ", below the part that is in use"
                                          : "")};
  }
  return std::nullopt;
}

std::optional<Place> inModule(const Analysis& analysis, const Region& region, Address address) {
  const Module* module = analysis.program().moduleAt(address);
  if (module == nullptr) return std::nullopt;
  std::optional<std::string> symbol;
  if (region.executable) {
    symbol = analysis.symbolizer().framesAt(address).back().function;
  } else if (const auto variable = analysis.symbolizer().variableAt(*module, address)) {
    symbol = variable->name;
  }
  const char* const kind = region.executable ? "code" : "data";
  return Place{
      kind, fmt::format("in {}the {} of {}, at {}", symbol ? tidied(*symbol) + ", in " : "", kind,
                        module->name(), hex(address.value - module->bias))};
}

Place inJitCode(Address address, const JitCode& code) {
  Frame frame{address};
  code.name(frame);
  return {"jit", frame.function ? "in the JIT code of " + *frame.function
                                : "in JIT code, which --jit-log could name"};
}

}  // namespace

Place describePlace(const Analysis& analysis, Address address, const JitCode& code) {
  const Target& target = analysis.target();
  const Region* region = target.regionAt(address);
  if (region == nullptr) return {"unmapped", "not mapped"};
  if (auto place = inAllocator(analysis, address)) return *place;
  if (auto place = inStack(target, address)) return *place;
  if (auto place = inModule(analysis, *region, address)) return *place;
  const bool isKernels = region->name.starts_with("[v");
  if (region->executable && !isKernels && (region->isAnonymous() || region->isSharedMemory()))
    return inJitCode(address, code);
  if (analysis.heap().bookkeeping().contains(Range::sized(address, 1)))
    return {"allocator", "in an allocator's bookkeeping"};
  return {"mapping", fmt::format("in a mapping of {} at {}: {}", formatBytes(region->range.size()),
                                 hex(region->range.start),
                                 region->name.empty() ? "anonymous memory" : region->name)};
}

}  // namespace memwalk
