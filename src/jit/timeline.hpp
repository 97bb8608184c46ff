#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "jit/event.hpp"

namespace memwalk::jit {

using MethodNumber = uint32_t;
inline constexpr MethodNumber kNoMethod = UINT32_MAX;
// How long code may have run before it is announced late.
inline constexpr Time kLatestAnnouncement = 1'000'000'000;

// One body of code at one place. It is alive from `loaded` up to, but not including, `unloaded`.
struct Method {
  Range range;
  Time loaded = 0;
  Time unloaded = kNever;
  std::string_view name;
  std::string_view domain;
  std::string_view ended;  // why
  pid_t pid = 0;
  bool inferred = false;  // its end was not reported, but other code took its place
  bool late = false;

  bool isAliveAt(Time time) const { return loaded <= time && time < unloaded; }
};

// Code was put where other code had been, with nothing else there in between.
struct Reuse {
  MethodNumber earlier;
  MethodNumber later;
};

struct Sample {
  pid_t pid;
  Address address;
  Time time;
};

// The life of all JIT code in some processes. Its text points into what the events pointed into.
class Timeline {
 public:
  Timeline() = default;
  // Events of one time keep their order. Throws Error if they make more methods than the limit.
  explicit Timeline(std::vector<Event> events);

  std::span<const Method> methods() const { return methods_; }  // in the order of loading
  std::span<const Reuse> reuses() const { return reuses_; }     // by the later method
  std::vector<std::string_view> aliasesOf(MethodNumber method) const;
  const std::map<pid_t, std::vector<std::string_view>>& runtimesByPid() const { return runtimes_; }

  // The method that each sample ran in, or kNoMethod. A sample at an address with no live code goes
  // to the next code there, if that was announced late. Each call makes one pass over the timeline,
  // so ask for many at once.
  std::vector<MethodNumber> resolve(std::span<const Sample> samples) const;

  // The most code that was alive at once: in one process, or in all.
  uint64_t peakBytes(std::optional<pid_t> pid) const;

 private:
  class Builder;

  std::vector<Method> methods_;
  std::vector<Reuse> reuses_;
  std::multimap<MethodNumber, std::string_view> aliases_;
  std::map<pid_t, std::vector<std::string_view>> runtimes_;
};

}  // namespace memwalk::jit
