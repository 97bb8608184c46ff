#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/caveats.hpp"
#include "base/file.hpp"
#include "base/page_size.hpp"
#include "target/arch.hpp"
#include "target/cgroup_memory.hpp"
#include "target/fork_parent.hpp"
#include "target/image.hpp"
#include "target/kernel_memory.hpp"
#include "target/kernel_pointers.hpp"
#include "target/limits.hpp"
#include "target/live/device_files.hpp"
#include "target/page_run.hpp"
#include "target/region.hpp"
#include "target/signal_origin.hpp"
#include "target/thread.hpp"

namespace memwalk {

// One instant of a process. Nothing above this layer knows whether a pid or a file is behind it.
struct Target {
  enum class Source { Process, Core, Command, Snapshot };

  Source source = Source::Process;
  pid_t pid = 0;  // 0 if a damaged core does not say
  std::string program;
  const Arch* arch = nullptr;
  uint64_t pageBytes = hostPageBytes();  // a core or a snapshot gives its own

  std::vector<Region> regions;  // sorted and disjoint
  std::vector<Thread> threads;
  std::optional<Image> image;
  // The state of its private and its writable pages, in address order. A plain core has none.
  std::optional<std::vector<PageRun>> pages;
  std::optional<CgroupMemory> cgroup;
  std::optional<Limits> limits;
  std::optional<KernelPointers> kernelPointers;  // a plain core has none
  std::optional<KernelMemory> kernelMemory;
  std::optional<ForkParent> forkParent;
  // The file that may be mapped at a region. Whether it is the same build is for the caller to
  // check.
  std::function<File(const Region&)> openFile;
  // Any other file that the target names is opened within this directory, by openInRoot.
  std::string root = "/";
  std::vector<std::byte> auxiliaryVector;
  DeviceFiles deviceFiles;  // what describeProcess has learnt of a live process so far

  Address entryPoint;    // lies in the main executable
  Address initialStack;  // lies in the stack that the process started on
  Address vdso;
  Address loader;

  std::optional<std::string> occasion;  // the failure at which a snapshot was taken
  int fatalSignal = 0;                  // that a core says its first thread died of
  std::optional<SignalOrigin> signalOrigin;

  std::optional<std::chrono::nanoseconds> pause;
  Caveats caveats;
  // Set if some thread's registers are unknown: only a leak check needs them. The text says why.
  std::optional<std::string> missingThreads;
  // Threads that were not stopped, as that would have harmed the calls that they sleep in. Of their
  // registers, only those that make up the call are known.
  std::vector<pid_t> sleepers;

  const Region* regionAt(Address address) const { return containing(regions, address); }

  // It died of a fault or an abort in its first thread, and not of a signal from elsewhere.
  bool hasCrashed() const;

  size_t countMappings() const;
  bool knowsUse() const { return !regions.empty() && regions.front().use; }

  // An entry of the auxiliary vector, such as AT_PAGESZ; 0 if there is none.
  uint64_t auxiliaryValue(uint64_t type) const;
  // Takes `entryPoint`, `initialStack`, `vdso` and `loader` from the kernel's auxiliary vector.
  void readAuxiliaryVector(Bytes vector);
};

}  // namespace memwalk
