#include "questions/jit/jit_questions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/report_header.hpp"
#include "base/range_set.hpp"
#include "jit/latest_method_map.hpp"
#include "jit/overlaps.hpp"

namespace memwalk {
namespace {

std::optional<uint64_t> knownPid(pid_t pid) {
  return pid == 0 ? std::nullopt : std::optional<uint64_t>(pid);
}

JitMethod describeMethod(const jit::CodeLog& log, jit::MethodNumber number) {
  const jit::Method& method = log.timeline.methods()[number];
  JitMethod row{.name = std::string(method.name),
                .pid = knownPid(method.pid),
                .address = method.range.start,
                .bytes = method.range.size()};
  for (const std::string_view alias : log.timeline.aliasesOf(number))
    row.aliases.emplace_back(alias);
  if (!method.domain.empty()) row.domain = method.domain;
  if (log.hasTimes()) row.loaded = method.loaded;
  if (log.hasTimes() && method.unloaded != jit::kNever) {
    row.unloaded = method.unloaded;
    row.ended = method.ended;
    row.inferred = method.inferred;
  }
  return row;
}

JitReuse describeReuse(const jit::Method& earlier, const jit::Method& later) {
  return {knownPid(later.pid),
          std::max(earlier.range.start, later.range.start),
          later.loaded,
          std::string(earlier.name),
          std::string(later.name),
          std::string(earlier.ended),
          earlier.inferred};
}

std::vector<JitAmbiguity> describeAmbiguities(const jit::Timeline& timeline) {
  std::vector<JitAmbiguity> rows;
  for (const auto& [range, names] : jit::findAmbiguities(timeline))
    rows.push_back({range.start, range.size(), {names.begin(), names.end()}});
  return rows;
}

void addLifetimes(const jit::Timeline& timeline, std::optional<pid_t> pid, bool withReuses,
                  JitListReport& report) {
  report.peakBytes = timeline.peakBytes(pid);
  report.liveBytes = report.reuseCount = 0;
  for (const JitMethod& method : report.methods)
    *report.liveBytes += method.unloaded ? 0 : method.bytes;
  if (withReuses) report.reuses.emplace();
  for (const auto [earlier, later] : timeline.reuses()) {
    const std::span<const jit::Method> methods = timeline.methods();
    if (pid && methods[later].pid != pid) continue;
    ++*report.reuseCount;
    if (withReuses) report.reuses->push_back(describeReuse(methods[earlier], methods[later]));
  }
}

// In a perf map, all code is there all the time.
void resolveWithoutTimes(const jit::Timeline& timeline, std::vector<JitSample>& rows) {
  constexpr size_t kMostCandidates = 8;
  const std::vector<jit::Ambiguity> ambiguities = jit::findAmbiguities(timeline);
  jit::LatestMethodMap latest;
  for (jit::MethodNumber number = 0; number < timeline.methods().size(); ++number)
    latest.put(jit::covered(timeline.methods()[number].range), number);
  for (JitSample& row : rows) {
    if (const jit::Ambiguity* place = containing(ambiguities, row.address)) {
      const auto names =
          std::span(place->names).first(std::min(place->names.size(), kMostCandidates));
      row.candidates.emplace(names.begin(), names.end());
    } else if (const jit::MethodNumber number = latest.at(row.address); number != jit::kNoMethod) {
      row.name = timeline.methods()[number].name;
    }
  }
}

// Most likely they are of another clock, or in another unit.
void warnIfAllTooEarly(const jit::Timeline& timeline, std::span<const jit::Sample> samples,
                       JitResolveReport& report) {
  if (samples.empty() || timeline.methods().empty()) return;
  const jit::Time first = timeline.methods().front().loaded;
  if (std::ranges::max(samples, {}, &jit::Sample::time).time >= first) return;
  report.warn(fmt::format(
      "The log's first code comes only later, at {}. Times are CLOCK_MONOTONIC nanoseconds, or "
      "seconds as in 123.456789s.",
      first));
}

}  // namespace

JitHeader headerFor(const jit::CodeLog& log) {
  return {log.caveats, log.path, std::string(log.formatName())};
}

JitListReport answerJitList(const jit::CodeLog& log, std::optional<pid_t> pid, bool withReuses) {
  JitListReport report{headerFor(log)};
  std::map<pid_t, uint64_t> counts;
  for (jit::MethodNumber number = 0; number < log.timeline.methods().size(); ++number) {
    const pid_t owner = log.timeline.methods()[number].pid;
    if (pid && owner != pid) continue;
    ++counts[owner];
    report.methods.push_back(describeMethod(log, number));
  }
  for (const auto& [each, runtimes] : log.timeline.runtimesByPid()) {
    if (!pid || each == pid)
      report.processes.push_back(
          {knownPid(each), {runtimes.begin(), runtimes.end()}, counts[each]});
  }
  if (log.hasTimes()) {
    addLifetimes(log.timeline, pid, withReuses, report);
  } else {
    report.ambiguous = describeAmbiguities(log.timeline);
  }
  if (log.format == jit::CodeLog::Format::Jitdump)
    report.warn("A jitdump has no unloads, so code counts as alive until other code replaces it.");
  return report;
}

JitResolveReport answerJitResolve(const jit::CodeLog& log, std::optional<pid_t> pid,
                                  Address address, std::optional<jit::Time> time) {
  JitResolveReport report{headerFor(log), address, time};
  const std::span<const jit::Method> methods = log.timeline.methods();
  if (time && log.hasTimes()) {
    std::vector<jit::Sample> samples;
    for (const auto& process : log.timeline.runtimesByPid()) {
      if (!pid || process.first == pid) samples.push_back({process.first, address, *time});
    }
    for (const jit::MethodNumber number : log.timeline.resolve(samples)) {
      if (number == jit::kNoMethod) continue;
      report.methods.push_back(describeMethod(log, number));
      if (!methods[number].isAliveAt(*time))
        report.warn("That code was announced only later, as this runtime's often is.");
    }
    if (report.methods.empty()) warnIfAllTooEarly(log.timeline, samples, report);
    if (report.methods.size() > 1) report.warn("Each is in another process. Choose with --pid.");
    return report;
  }
  std::set<std::string_view> names;
  for (jit::MethodNumber number = 0; number < methods.size(); ++number) {
    if ((pid && methods[number].pid != pid) ||
        !jit::covered(methods[number].range).contains(address))
      continue;
    report.methods.push_back(describeMethod(log, number));
    names.insert(methods[number].name);
  }
  if (!log.hasTimes() && names.size() > 1)
    report.warn("The address is ambiguous: a perf map has no times to tell these apart.");
  return report;
}

JitResolveReport answerJitResolve(const jit::CodeLog& log, std::span<const jit::Sample> samples) {
  JitResolveReport report{headerFor(log)};
  std::vector<JitSample>& rows = report.samples.emplace();
  rows.reserve(samples.size());
  for (const jit::Sample& sample : samples) rows.push_back({sample.address, sample.time});
  if (!log.hasTimes()) {
    resolveWithoutTimes(log.timeline, rows);
    return report;
  }
  const std::vector<jit::MethodNumber> found = log.timeline.resolve(samples);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (found[i] != jit::kNoMethod) rows[i].name = log.timeline.methods()[found[i]].name;
  }
  warnIfAllTooEarly(log.timeline, samples, report);
  return report;
}

}  // namespace memwalk
