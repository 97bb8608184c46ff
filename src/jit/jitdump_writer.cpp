#include "jit/jitdump_writer.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "jit/jitdump_layout.hpp"
#include "target/arch.hpp"

namespace memwalk::jit {
namespace {

// When each method may first have run: never while other code was known to be there.
std::vector<Time> earliestRuns(const Timeline& timeline) {
  const std::span<const Method> methods = timeline.methods();
  std::vector<Time> times;
  std::map<pid_t, Time> firstLoads;  // earlier, perf may not know the process yet
  for (const Method& method : methods) {
    const Time first = firstLoads.try_emplace(method.pid, method.loaded).first->second;
    const Time lead = method.late ? std::min(method.loaded - first, kLatestAnnouncement) : 0;
    times.push_back(method.loaded - lead);
  }
  for (const auto [earlier, later] : timeline.reuses())
    times[later] =
        std::max(times[later], std::min(methods[earlier].unloaded, methods[later].loaded));
  return times;
}

}  // namespace

std::map<pid_t, JitdumpPlan> planJitdumps(const Timeline& timeline) {
  const std::vector<Time> times = earliestRuns(timeline);
  std::map<pid_t, JitdumpPlan> plans;
  for (MethodNumber number = 0; number < times.size(); ++number) {
    const Method& method = timeline.methods()[number];
    if (method.range.size() > kGiB || method.name.size() > kMiB) {
      ++plans[method.pid].leftOut;
    } else if (!method.range.empty()) {
      plans[method.pid].loads.push_back({times[number], &method});
    }
  }
  for (auto& [pid, plan] : plans) {
    std::stable_sort(plan.loads.begin(), plan.loads.end(),
                     [](const auto& a, const auto& b) { return a.time < b.time; });
  }
  return plans;
}

void writeJitdump(pid_t pid, const JitdumpPlan& plan, const NewFile& into) {
  uint64_t end = 0;
  const auto append = [&](Bytes bytes) {
    if (!into.file().writeAt(end, bytes)) into.fail(errno);
    end += bytes.size();
  };
  const auto process = static_cast<uint32_t>(pid);
  const jitdump::FileHeader header{.magic = jitdump::kMagic,
                                   .version = jitdump::kVersion,
                                   .bytes = sizeof(jitdump::FileHeader),
                                   .machine = nativeArch(sizeof(void*)).elfMachine,
                                   .pid = process};
  append(std::as_bytes(std::span(&header, 1)));
  uint64_t index = 0;
  for (const auto& [time, method] : plan.loads) {
    const std::string name = (method->name.empty() ? "(unnamed)" : printable(method->name)) + '\0';
    const uint64_t bytes = sizeof(jitdump::Load) + name.size() + method->range.size();
    const jitdump::Load record{.header = {jitdump::kLoad, static_cast<uint32_t>(bytes), time},
                               .pid = process,
                               .thread = process,
                               .mappedAt = method->range.start.value,
                               .address = method->range.start.value,
                               .bytes = method->range.size(),
                               .index = index++};
    append(std::as_bytes(std::span(&record, 1)));
    append(asBytes(name));
    end += method->range.size();
  }
  if (ftruncate(into.file().descriptor(), static_cast<off_t>(end)) != 0) into.fail(errno);
}

}  // namespace memwalk::jit
