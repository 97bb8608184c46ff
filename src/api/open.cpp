#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "allocators/walk_heap.hpp"
#include "api/arguments.hpp"
#include "api/boundary.hpp"
#include "api/handle.hpp"
#include "target/live/self/capture_self.hpp"

namespace memwalk::api {
namespace {

// `open` makes the handle, from the options.
template <class Open>
int openInto(memwalk_heap** heap, const memwalk_options* options, Open open) {
  return guarded([&] {
    requireGiven(heap, "heap");
    *heap = nullptr;
    *heap = open(readOptions(options)).release();
    return 0;
  });
}

std::unique_ptr<memwalk_heap> handleOf(Target target, const WalkOptions& walk,
                                       std::optional<Heap> heap = {}) {
  return std::make_unique<memwalk_heap>(
      std::make_shared<Analysis>(std::move(target), walk, std::move(heap)));
}

std::unique_ptr<memwalk_heap> examined(const TargetSpec& spec, const AnalysisOptions& options) {
  std::optional<int> noCommand;
  return std::make_unique<memwalk_heap>(examine(spec, options, noCommand));
}

// Our frames are about to reuse the program's dead stack. A slot that we never write would still
// hold one of the program's old pointers, and hide a leak.
[[gnu::noinline]] void clearDeadStack() {
  std::array<std::byte, 8 * kKiB> dead;
  explicit_bzero(dead.data(), dead.size());
}

[[gnu::noinline]] int openSelf(const memwalk_options* given, memwalk_heap** heap) {
  return openInto(heap, given, [](const AnalysisOptions& options) {
    const bool othersAreOpen = memwalk_heap::openCount != 0;
    HeapCheck check(options.walk);
    Target target = captureSelf(options.copy, check);
    std::unique_ptr<memwalk_heap> handle =
        handleOf(std::move(target), options.walk, check.takeHeap());
    handle->othersWereOpen = othersAreOpen;
    return handle;
  });
}

[[gnu::noinline]] int openOther(pid_t pid, const memwalk_options* given, memwalk_heap** heap) {
  return openInto(heap, given, [&](const AnalysisOptions& options) {
    if (pid <= 0) throw UsageError("{} is not a pid.", pid);
    return examined(ProcessSpec{pid}, options);
  });
}

}  // namespace
}  // namespace memwalk::api

using namespace memwalk;
using namespace memwalk::api;

int memwalk_heap_open_self(const memwalk_options* options, memwalk_heap** heap) {
  clearDeadStack();
  return openSelf(options, heap);
}

int memwalk_heap_open_pid(int pid, const memwalk_options* options, memwalk_heap** heap) {
  const bool isOurThread = pid > 0 && tgkill(getpid(), pid, 0) == 0;
  return isOurThread ? memwalk_heap_open_self(options, heap) : openOther(pid, options, heap);
}

int memwalk_heap_open_core(const char* path, const memwalk_options* options, memwalk_heap** heap) {
  return openInto(heap, options, [&](const AnalysisOptions& checked) {
    requireGiven(path, "path");
    return examined(CoreSpec{path}, checked);
  });
}

int memwalk_heap_open_memory(const memwalk_memory* memory, const memwalk_options* options,
                             memwalk_heap** heap) {
  return openInto(heap, options, [&](const AnalysisOptions& checked) {
    return handleOf(copyCallersMemory(memory, checked.copy), checked.walk);
  });
}
