#pragma once

#include <functional>

#include "jit/timeline.hpp"

// A listing of code without times, such as a perf map, misleads where an address was reused. These
// functions find such addresses, and cut time into epochs that have none.
namespace memwalk::jit {

// A stretch of time in which no address had two names.
struct Epoch {
  Time from;
  Time until;        // kNever for the last
  uint64_t methods;  // at most
};

// The fewest epochs that cover the process's code.
std::vector<Epoch> cutEpochs(const Timeline& timeline, pid_t pid);

// Calls `visit` for each epoch in turn, with the methods alive at some time in it.
void forEachEpoch(const Timeline& timeline, pid_t pid, std::span<const Epoch> epochs,
                  const std::function<void(std::span<const MethodNumber>)>& visit);

struct Ambiguity {
  Range range;
  std::vector<std::string_view> names;
};

// The addresses that have had more than one name.
std::vector<Ambiguity> findAmbiguities(const Timeline& timeline);

}  // namespace memwalk::jit
