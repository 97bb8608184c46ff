#pragma once

#include "target/target.hpp"

namespace memwalk {

// smaps also says how each region is used, but has to visit every page table.
enum class Detail { Maps, Smaps };

// Gives `target` the identity and regions of a live process. `task` is a living thread of it.
// Detail::Maps reads smaps too if a mapping that is new to `target` might be a device's. So
// describe the same Target once before a pause, and the call during the pause will be quick.
void describeProcess(pid_t task, Detail detail, Target& target);

// The same for a process whose `threads` are all stopped. It also drops the kernel's workers from
// those, and reads `kernelPointers`.
void describeStoppedProcess(pid_t task, Detail detail, Target& target);

// What /proc tells of a process as it runs: no threads and no image. Throws Error.
Target outlineProcess(pid_t pid, Detail detail);

// Gives `target`, which has its regions, its `limits` and its `cgroup`.
void addLimits(pid_t task, Target& target);

pid_t requireLivingThread(pid_t pid);

}  // namespace memwalk
