#include "jit/timeline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/units.hpp"
#include "jit/latest_method_map.hpp"

namespace memwalk::jit {
namespace {

constexpr size_t kMostMethods = 20'000'000;

// Nearly every look-up is for the same process as the last.
template <class State>
class ByPid {
 public:
  State& operator[](pid_t pid) {
    if (recent_ == nullptr || recent_->first != pid) recent_ = &*states_.try_emplace(pid).first;
    return recent_->second;
  }

 private:
  std::map<pid_t, State> states_;
  std::pair<const pid_t, State>* recent_ = nullptr;
};

struct NumberedSample : Sample {
  uint32_t position;  // among the samples that resolve() was given
};

// The samples in some stretch of addresses, and the methods that touch it in order of time.
struct Slice {
  std::vector<NumberedSample> samples;
  std::vector<MethodNumber> methods;
};

// The LatestMethodMap of one slice stays in the processor's cache.
std::vector<Slice> sliceByAddress(std::span<const Sample> samples,
                                  std::span<const Method> methods) {
  constexpr size_t kMostSlices = 32;
  std::vector<Address> cuts;
  const size_t stride = samples.size() / kMostSlices + 1;
  for (size_t i = stride; i < samples.size(); i += stride) cuts.push_back(samples[i].address);
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  const auto sliceOf = [&](Address address) -> size_t {
    return std::upper_bound(cuts.begin(), cuts.end(), address) - cuts.begin();
  };

  std::vector<Slice> slices(cuts.size() + 1);
  for (uint32_t position = 0; position < samples.size(); ++position)
    slices[sliceOf(samples[position].address)].samples.push_back({samples[position], position});
  for (MethodNumber number = 0; number < methods.size(); ++number) {
    const Range range = covered(methods[number].range);
    size_t slice = sliceOf(range.start);
    slices[slice].methods.push_back(number);
    while (slice < cuts.size() && cuts[slice] < range.end)
      slices[++slice].methods.push_back(number);
  }
  return slices;
}

void findAlive(const Slice& slice, std::span<const Method> methods, std::span<MethodNumber> found) {
  ByPid<LatestMethodMap> latest;
  auto next = slice.methods.begin();
  for (const NumberedSample& sample : slice.samples) {
    for (; next != slice.methods.end() && methods[*next].loaded <= sample.time; ++next)
      latest[methods[*next].pid].put(covered(methods[*next].range), *next);
    const MethodNumber method = latest[sample.pid].at(sample.address);
    if (method != kNoMethod && methods[method].isAliveAt(sample.time))
      found[sample.position] = method;
  }
}

void findAnnouncedLate(const Slice& slice, std::span<const Method> methods,
                       std::span<MethodNumber> found) {
  ByPid<LatestMethodMap> soonest;
  auto next = slice.methods.rbegin();
  for (auto sample = slice.samples.rbegin(); sample != slice.samples.rend(); ++sample) {
    if (found[sample->position] != kNoMethod) continue;
    for (; next != slice.methods.rend() && methods[*next].loaded > sample->time; ++next)
      soonest[methods[*next].pid].put(covered(methods[*next].range), *next);
    const MethodNumber method = soonest[sample->pid].at(sample->address);
    if (method != kNoMethod && methods[method].late &&
        methods[method].loaded - sample->time <= kLatestAnnouncement) {
      found[sample->position] = method;
    }
  }
}

}  // namespace

class Timeline::Builder {
 public:
  explicit Builder(Timeline& timeline) : timeline_(timeline), methods_(timeline.methods_) {}

  void apply(const Event& event) {
    Process& process = processes_[event.pid];
    switch (event.kind) {
      case Event::Kind::Start: return start(process, event);
      case Event::Kind::Load: return load(process, event);
      case Event::Kind::Move: return move(process, event);
      case Event::Kind::Unload: return unload(process, event);
    }
  }

 private:
  struct Process {
    std::optional<Address> image;  // changes with each execve
    LatestMethodMap latest;        // has all of each live method
    // Only forks and the unloading of ranges need the live methods in order, so that is put off.
    absl::btree_map<uint64_t, MethodNumber> live;
    std::vector<MethodNumber> unsorted;
  };

  bool isLive(MethodNumber method) const {
    return method != kNoMethod && methods_[method].unloaded == kNever;
  }

  MethodNumber startingAt(const Process& process, Address address) const {
    const MethodNumber method = process.latest.at(address);
    return isLive(method) && methods_[method].range.start == address ? method : kNoMethod;
  }

  const absl::btree_map<uint64_t, MethodNumber>& liveByAddress(Process& process) const {
    for (const MethodNumber method : process.unsorted) {
      if (isLive(method)) process.live.emplace(methods_[method].range.start.value, method);
    }
    process.unsorted.clear();
    return process.live;
  }

  void end(Process& process, MethodNumber number, Time time, std::string_view why) {
    Method& method = methods_[number];
    method.unloaded = time;
    method.ended = why;
    process.live.erase(method.range.start.value);
  }

  void endAllIn(Process& process, Range range, Time time, std::string_view why) {
    if (const MethodNumber first = process.latest.at(range.start); isLive(first))
      end(process, first, time, why);
    const auto& live = liveByAddress(process);
    for (auto next = live.lower_bound(range.start.value);
         next != live.end() && next->first < range.end.value;
         next = live.lower_bound(range.start.value)) {
      end(process, next->second, time, why);
    }
  }

  MethodNumber add(Process& process, Method method) {
    if (methods_.size() == kMostMethods) {
      throw Error("the log has more than {} methods, the most that memwalk reads. Record less.",
                  formatCount(kMostMethods));
    }
    const auto number = static_cast<MethodNumber>(methods_.size());
    process.latest.put(covered(method.range), number, [&](MethodNumber earlier) {
      timeline_.reuses_.push_back({earlier, number});
      if (!isLive(earlier)) return;
      end(process, earlier, method.loaded, "overwritten");
      methods_[earlier].inferred = true;
    });
    process.unsorted.push_back(number);
    methods_.push_back(method);
    return number;
  }

  void addCopy(Process& process, MethodNumber original, Address start, const Event& event) {
    const Method old = methods_[original];
    const MethodNumber copy = add(process, {.range = Range::sized(start, old.range.size()),
                                            .loaded = event.time,
                                            .name = old.name,
                                            .domain = old.domain,
                                            .pid = event.pid});
    for (const std::string_view alias : timeline_.aliasesOf(original))
      timeline_.aliases_.emplace(copy, alias);
  }

  void start(Process& process, const Event& event) {
    std::vector<std::string_view>& runtimes = timeline_.runtimes_[event.pid];
    if (std::find(runtimes.begin(), runtimes.end(), event.text) == runtimes.end())
      runtimes.push_back(event.text);
    const std::optional<Address> earlier = std::exchange(process.image, event.address);
    if (earlier == event.address) return;
    if (earlier) {
      endAllIn(process, kAllAddresses, event.time, "program replaced");
      process.latest = LatestMethodMap();
    }
    const auto parent = static_cast<pid_t>(event.extent);
    if (parent == 0 || parent == event.pid) return;
    for (const auto& [address, method] : liveByAddress(processes_[parent]))
      addCopy(process, method, {address}, event);
  }

  void load(Process& process, const Event& event) {
    const Range range = Range::sized(event.address, event.extent);
    if (range.start == kAllAddresses.end) return;
    const MethodNumber same = startingAt(process, range.start);
    if (same != kNoMethod && methods_[same].range == range) {
      if (methods_[same].name == event.text && methods_[same].domain == event.domain) return;
      if (event.mayBeAlias) return addAlias(same, event.text);
    }
    add(process, {.range = range,
                  .loaded = event.time,
                  .name = event.text,
                  .domain = event.domain,
                  .pid = event.pid,
                  .late = event.late});
  }

  void addAlias(MethodNumber method, std::string_view name) {
    constexpr size_t kMostAliases = 64;
    const std::vector<std::string_view> known = timeline_.aliasesOf(method);
    if (name != methods_[method].name && known.size() < kMostAliases &&
        std::find(known.begin(), known.end(), name) == known.end()) {
      timeline_.aliases_.emplace(method, name);
    }
  }

  void move(Process& process, const Event& event) {
    const MethodNumber method = startingAt(process, event.address);
    const Address to{event.extent};
    if (method == kNoMethod || to == event.address || to == kAllAddresses.end) return;
    end(process, method, event.time, "moved");
    addCopy(process, method, to, event);
  }

  void unload(Process& process, const Event& event) {
    const std::string_view why = event.text.empty() ? "unloaded" : event.text;
    if (event.extent != 0) {
      endAllIn(process, Range::sized(event.address, event.extent), event.time, why);
    } else if (const MethodNumber method = startingAt(process, event.address);
               method != kNoMethod) {
      end(process, method, event.time, why);
    }
  }

  Timeline& timeline_;
  std::vector<Method>& methods_;
  ByPid<Process> processes_;
};

Timeline::Timeline(std::vector<Event> events) {
  const auto earlier = [](const Event& a, const Event& b) { return a.time < b.time; };
  if (!std::is_sorted(events.begin(), events.end(), earlier))
    std::stable_sort(events.begin(), events.end(), earlier);
  methods_.reserve(std::min(events.size(), kMostMethods));
  Builder builder(*this);
  for (const Event& event : events) {
    runtimes_.try_emplace(event.pid);
    builder.apply(event);
  }
}

std::vector<std::string_view> Timeline::aliasesOf(MethodNumber method) const {
  std::vector<std::string_view> names;
  for (auto [alias, end] = aliases_.equal_range(method); alias != end; ++alias)
    names.push_back(alias->second);
  return names;
}

std::vector<MethodNumber> Timeline::resolve(std::span<const Sample> samples) const {
  std::vector<MethodNumber> found(samples.size(), kNoMethod);
  const bool anyLate = std::ranges::any_of(methods_, &Method::late);
  std::vector<Slice> slices = sliceByAddress(samples, methods_);
  parallelFor(slices.size(), [&](size_t position) {
    Slice& slice = slices[position];
    std::ranges::sort(slice.samples, {}, &Sample::time);
    findAlive(slice, methods_, found);
    if (anyLate) findAnnouncedLate(slice, methods_, found);
  });
  return found;
}

uint64_t Timeline::peakBytes(std::optional<pid_t> pid) const {
  const auto counts = [&](const Method& method) {
    return (!pid || method.pid == pid) && method.loaded < method.unloaded;
  };
  std::vector<std::pair<Time, uint64_t>> ends;
  for (const Method& method : methods_) {
    if (counts(method)) ends.emplace_back(method.unloaded, method.range.size());
  }
  std::sort(ends.begin(), ends.end());
  uint64_t alive = 0;
  uint64_t peak = 0;
  auto end = ends.begin();
  for (const Method& method : methods_) {
    if (!counts(method)) continue;
    for (; end->first <= method.loaded; ++end) alive -= end->second;
    peak = std::max(peak, alive += method.range.size());
  }
  return peak;
}

}  // namespace memwalk::jit
