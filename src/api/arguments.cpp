#include "api/arguments.hpp"

#include "allocators/plugin/plugin.hpp"
#include "api/boundary.hpp"
#include "base/page_size.hpp"
#include "base/versioned.hpp"
#include "base/zeros.hpp"
#include "target/reader_copy.hpp"

namespace memwalk::api {
namespace {

// Refuses a struct that sets fields which this version does not have.
template <class Struct>
Struct readStruct(const Struct* given, const char* name) {
  if (given == nullptr) return {};
  if (given->struct_size < sizeof given->struct_size || given->struct_size > 4 * kKiB)
    throw UsageError("set `struct_size` to sizeof({}).", name);
  const Bytes newer =
      slice({reinterpret_cast<const std::byte*>(given), given->struct_size}, sizeof(Struct));
  if (!isAllZero(newer))
    throw UsageError("{} sets a field that this libmemwalk lacks. Upgrade that.", name);
  return upgraded(given);
}

template <class Element>
std::span<const Element> readArray(const Element* first, size_t count, const char* name) {
  if (count != 0) requireGiven(first, name);
  return {first, count};
}

std::vector<std::byte> readRegisters(const void* first, size_t size) {
  const Bytes bytes = readArray(static_cast<const std::byte*>(first), size, "registers");
  return {bytes.begin(), bytes.end()};
}

Region readMapping(const memwalk_mapping& mapping, unsigned wordBytes) {
  const Range range = Range::sized({mapping.address}, mapping.size);
  if (range.empty() || !range.start.isAligned(hostPageBytes()) ||
      !range.end.isAligned(hostPageBytes()) || (wordBytes == 4 && range.end.value > 4 * kGiB)) {
    throw UsageError("the mapping at {} is not whole pages within the address space.",
                     hex(range.start));
  }
  return {.range = range,
          .readable = (mapping.flags & MEMWALK_MAPPING_READ) != 0,
          .writable = (mapping.flags & MEMWALK_MAPPING_WRITE) != 0,
          .executable = (mapping.flags & MEMWALK_MAPPING_EXECUTE) != 0,
          .shared = (mapping.flags & MEMWALK_MAPPING_SHARED) != 0,
          .name = mapping.name != nullptr ? mapping.name : "",
          .fileOffset = mapping.file_offset};
}

void addMappings(const memwalk_memory& memory, Target& target) {
  for (const memwalk_mapping& mapping :
       readArray(memory.mappings, memory.mapping_count, "mappings"))
    target.regions.push_back(readMapping(mapping, memory.word_size));
  if (target.regions.empty())
    throw UsageError("`mappings` is empty. List what the target has mapped.");
  sortByAddress(target.regions);
  target.entryPoint = {memory.entry_point};
  Address end;
  for (const Region& region : target.regions) {
    if (region.range.start < end)
      throw UsageError("two mappings overlap at {}.", hex(region.range.start));
    end = region.range.end;
    if (!target.entryPoint && region.executable && region.isFileBacked())
      target.entryPoint = region.range.start;
    if (region.name == "[stack]") target.initialStack = region.range.start;
  }
}

void addThreads(const memwalk_memory& memory, Target& target) {
  for (const memwalk_thread& thread : readArray(memory.threads, memory.thread_count, "threads")) {
    if (archOfRegisterSet(thread.registers_size) != target.arch) {
      throw UsageError("the registers of thread {} must be the {} bytes of {}'s user_regs_struct.",
                       thread.id, target.arch->registers.count * target.arch->wordBytes,
                       target.arch->name);
    }
    target.threads.emplace_back(
        thread.id, *target.arch,
        RegisterSets{readRegisters(thread.registers, thread.registers_size),
                     readRegisters(thread.vector_registers, thread.vector_registers_size)});
  }
  if (target.threads.empty()) target.missingThreads = "No thread's registers were given";
}

class CallersMemory final : public Memory {
 public:
  explicit CallersMemory(const memwalk_memory& memory)
      : Memory(memory.word_size), memory_(memory) {}

  bool read(Address from, std::span<std::byte> into) const override {
    if (memory_.read(memory_.context, from.value, into.data(), into.size()) == 0) return true;
    std::ranges::fill(into, std::byte{0});
    return false;
  }

 private:
  const memwalk_memory& memory_;
};

}  // namespace

AnalysisOptions readOptions(const memwalk_options* given) {
  const memwalk_options asked = readStruct(given, "memwalk_options");
  if ((asked.flags & ~uint64_t{MEMWALK_OPEN_READ_SWAPPED | MEMWALK_OPEN_FORK}) != 0)
    throw UsageError("`flags` has one that this libmemwalk lacks. Upgrade that.");
  AnalysisOptions options;
  options.walk.listFreeBlocks = true;
  options.copy.readSwapped = (asked.flags & MEMWALK_OPEN_READ_SWAPPED) != 0;
  options.pause.fork = (asked.flags & MEMWALK_OPEN_FORK) != 0;
  if (asked.max_pause_ns != 0) {
    constexpr std::chrono::nanoseconds kEndless = PauseOptions::kUnbounded;
    options.pause.longest =
        std::chrono::nanoseconds(std::min<uint64_t>(asked.max_pause_ns, kEndless.count()));
  }
  if (asked.sysroot != nullptr) options.core.sysroot = asked.sysroot;
  if (asked.tmpdir != nullptr)
    options.copy.scratchDirectory = options.core.scratchDirectory = asked.tmpdir;
  for (const char* const* path = asked.plugins; path != nullptr && *path != nullptr; ++path)
    addPlugin(Plugin::load(*path), options.walk);
  for (const auto* linked = asked.allocators; linked != nullptr && *linked != nullptr; ++linked)
    addPlugin(std::make_shared<Plugin>(*linked, "an entry of `allocators`"), options.walk);
  return options;
}

Target copyCallersMemory(const memwalk_memory* given, const CopyOptions& options) {
  requireGiven(given, "memory");
  const memwalk_memory memory = readStruct(given, "memwalk_memory");
  requireGiven(memory.read, "read");
  if (memory.word_size != 4 && memory.word_size != 8)
    throw UsageError("`word_size` must be 4 or 8, not {}.", memory.word_size);
  Target target{.pid = memory.pid, .arch = &nativeArch(memory.word_size)};
  addMappings(memory, target);
  addThreads(memory, target);
  copyThrough(CallersMemory(memory), {}, options.scratchDirectory, target);
  return target;
}

}  // namespace memwalk::api
