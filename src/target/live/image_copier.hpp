#pragma once

#include <functional>
#include <stop_token>

#include "base/error.hpp"
#include "target/live/copy_store.hpp"
#include "target/live/outline.hpp"
#include "target/target.hpp"

namespace memwalk {

struct CopyOptions {
  Detail detail = Detail::Maps;
  // No malloc keeps its heap in shared memory, but a pointer may be kept there.
  bool sharedMemory = true;
  // Reading a swapped page brings it back into the target's RAM.
  bool readSwapped = false;
  std::string scratchDirectory;
};

// About how much there is to copy. Throws Error if too much of that is swapped out.
uint64_t expectedCopyBytes(pid_t task, const CopyOptions& options);

// Copies the pages that a process has written. It works in three steps so that only the middle
// one needs the process to stand still.
class ImageCopier {
 public:
  using RegionFilter = std::function<bool(const Region&)>;

  ImageCopier(uint64_t expectedBytes, const CopyOptions& options);

  // Copies the chosen regions of `target`, as `task` has them now, in place of any earlier copy. If
  // `stop` is requested, the copy is unusable.
  void copy(pid_t task, const Target& target, const RegionFilter& chosen = {},
            const std::stop_token& stop = {});

  // Gives `target` its image and its pages: what the copiers have, and the modules' files.
  static void assemble(pid_t task, std::span<ImageCopier> copiers, Target& target);

 private:
  std::vector<PageRun> findRunsToCopy(const std::vector<const Region*>& regions);
  void handOver(Image::Parts& image);

  bool sharedMemory_;
  CopyStore store_;
  std::vector<PageRun> pages_;
  std::vector<Range> copied_;  // end to end in the store
  std::vector<Gap> gaps_;
};

}  // namespace memwalk
