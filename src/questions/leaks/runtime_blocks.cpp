#include "questions/leaks/runtime_blocks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "questions/leaks/libc_frames.hpp"

namespace memwalk {
namespace {

bool isRuntimeFile(std::string_view path) {
  const Region file{.name = std::string(path)};
  return file.isOfLibc() || file.isOfLoader() || baseName(path).starts_with("libstdc++.");
}

// The libraries may point to what these return, but it is for the program to release.
bool givesToCaller(std::string_view stem) {
  static const std::set<std::string_view> kCalls = {
      "fopen",       "fopen_internal", "fdopen",   "popen",     "tmpfile", "fmemopen",
      "fopencookie", "dlopen",         "dlmopen",  "strdup",    "strndup", "asprintf",
      "getdelim",    "getline",        "realpath", "vasprintf", "opendir", "open_memstream"};
  return kCalls.contains(stem);
}

// These keep their blocks in thread-local variables.
bool keepsForThread(std::string_view stem) {
  return stem.starts_with("strerror") || stem == "strsignal" || stem == "dlerror" ||
         stem == "dlsym" || stem == "dlvsym";
}

enum class Keeper {
  Program,
  Runtime,
  RuntimeIfItPointsThere,
};

Keeper keeperOf(std::span<const Frame> stack) {
  if (stack.size() < 2 || !stack.front().symbol) return Keeper::Program;
  const std::span<const Frame> callers = stack.subspan(1);
  const auto program = std::ranges::find_if_not(
      callers, [](const Frame& frame) { return isRuntimeFile(frame.modulePath.value_or("")); });
  if (program == callers.begin()) return Keeper::Program;
  // Only the loader has called libstdc++ then, to run its constructors.
  if (program == callers.end() && isOfLoader(callers.back())) return Keeper::Runtime;
  const std::string called = std::prev(program)->symbol.value_or("");
  if (givesToCaller(libcStem(called))) return Keeper::Program;
  return isOfLoader(callers.front()) || keepsForThread(libcStem(called))
             ? Keeper::Runtime
             : Keeper::RuntimeIfItPointsThere;
}

}  // namespace

std::vector<BlockNumber> findRuntimeBlocks(const LeakList& list) {
  const Analysis& analysis = list.analysis();
  const Heap& heap = analysis.heap();
  const Image& image = *analysis.target().image;
  std::set<BlockNumber> found;
  for (const Address address : heap.heldBlocks) {
    const std::optional<Block> block = heap.index.find(address);
    if (block && heap.zones[block->span->zone].allocator == "glibc" && !list.allocationOf(*block))
      found.insert(block->number);
  }

  std::vector<Range> pending;
  std::set<BlockNumber> candidates;
  std::map<uint32_t, Keeper> keepers;
  list.forEach([&](size_t /*position*/, const Leak& leak, const Block& block) {
    const auto allocation = list.allocationOf(block);
    if (leak.kind != LeakKind::Reachable || !allocation) return;
    const auto [keeper, isNew] = keepers.try_emplace(allocation->stack);
    if (isNew) keeper->second = keeperOf(list.framesOf(allocation->stack));
    if (keeper->second == Keeper::RuntimeIfItPointsThere) candidates.insert(block.number);
    if (keeper->second != Keeper::Runtime) return;
    found.insert(block.number);
    pending.push_back(block.range);
  });
  for (const Root& root : analysis.roots().list) {
    if (root.module != nullptr && isRuntimeFile(root.module->path()))
      pending.insert(pending.end(), root.memory.begin(), root.memory.end());
  }
  while (!pending.empty() && !candidates.empty()) {
    const Range range = pending.back();
    pending.pop_back();
    for (Address at = range.start.alignedUp(image.wordBytes()); at < range.end;
         at = at + image.wordBytes()) {
      const std::optional<Block> block = heap.index.find(image.pointer(at));
      if (!block || candidates.erase(block->number) == 0) continue;
      found.insert(block->number);
      pending.push_back(block->range);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace memwalk
