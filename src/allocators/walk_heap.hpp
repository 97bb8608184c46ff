#pragma once

#include "heap/heap.hpp"
#include "target/live/capture.hpp"

namespace memwalk {

// Has every allocator that `program` uses read its heap. Its memory is its image.
Heap walkHeap(const Program& program, const WalkOptions& options);

// Has a capture wait for a moment when no thread is inside an allocator, and walks the result.
class HeapCheck final : public ConsistencyCheck {
 public:
  explicit HeapCheck(WalkOptions options) : options_(std::move(options)) {}

  void prepare(const Target& outline, const Memory& memory) override;
  std::vector<pid_t> busyThreads(std::span<const Thread> threads, const Memory& memory) override;
  bool accepts(const Target& target) override;

  // The heap of the copy that the capture returned, if that had to be walked to be accepted.
  std::optional<Heap> takeHeap() { return std::move(heap_); }

 private:
  WalkOptions options_;
  std::vector<std::unique_ptr<Allocator>> allocators_;
  std::optional<Heap> heap_;  // of the last attempt, if that had to be walked
};

}  // namespace memwalk
