#include "allocators/pymalloc/activity.hpp"

#include "allocators/pymalloc/pool.hpp"

namespace memwalk::pymalloc {
namespace {

std::vector<Address> registersIfAwake(const Thread& thread) {
  std::vector<Address> values;
  if (!thread.isAwake()) return values;
  for (const unsigned position : thread.arch().registers.general) {
    values.push_back({thread.generalRegister(position)});
  }
  return values;
}

bool isUnbalancedPool(const Memory& memory, Address start, const Geometry& geometry) {
  if (!start || !start.isAligned(geometry.poolBytes)) return false;
  const std::optional<Pool> pool = readPool(memory, start, geometry);
  if (!pool) return false;
  std::vector<std::byte> bytes(pool->carved().end - start);
  memory.read(start, bytes);
  return !pool->balances(
      [&](Address block) { return Address{field(bytes, block - start, kWordBytes)}; });
}

// The arguments of a system call outlast it.
bool hasJustUnmappedArena(const Thread& thread, std::span<const Address> registers,
                          const Geometry& geometry) {
  return thread.syscall() == thread.arch().syscalls.munmap &&
         std::count(registers.begin(), registers.end(), Address{geometry.arenaBytes}) != 0;
}

}  // namespace

bool isMidUpdate(const Thread& thread, const Memory& memory) {
  const std::vector<Address> registers = registersIfAwake(thread);
  return std::any_of(kGeometries.begin(), kGeometries.end(), [&](const Geometry& geometry) {
    return hasJustUnmappedArena(thread, registers, geometry) ||
           std::any_of(registers.begin(), registers.end(),
                       [&](Address value) { return isUnbalancedPool(memory, value, geometry); });
  });
}

RangeSet bytesPointedAt(std::span<const Thread> threads) {
  std::vector<Range> bytes;
  for (const Thread& thread : threads) {
    for (const Address value : registersIfAwake(thread)) bytes.push_back(Range::sized(value, 1));
  }
  return RangeSet(std::move(bytes));
}

}  // namespace memwalk::pymalloc
