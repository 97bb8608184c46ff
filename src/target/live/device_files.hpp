#pragma once

#include <map>
#include <string>
#include <vector>

#include "target/region.hpp"

namespace memwalk {

// Remembers which of a process's mapped files are device memory. Only smaps has the flags that
// say so, and it is too slow to read during a pause. What is learnt before the pause serves for the
// plain maps that are read during it.
class DeviceFiles {
 public:
  // `regions` are from smaps.
  void learn(const std::vector<Region>& regions);

  // Sets `hasDeviceFlags` in `regions`, which are from maps. A file that is new is looked up under
  // `root`. Returns false if one of them might be a device, which only smaps can settle.
  [[nodiscard]] bool mark(std::vector<Region>& regions, const std::string& root);

 private:
  std::map<uint64_t, std::map<std::string, bool>> isDevice_;  // by inode and name
};

}  // namespace memwalk
