#include "questions/why/why_question.hpp"

#include <csignal>

#include "analysis/analysis.hpp"
#include "analysis/crash/damage_diagnosis.hpp"
#include "analysis/crash/death.hpp"
#include "analysis/limit_list.hpp"
#include "analysis/report_header.hpp"
#include "analysis/target_code.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "questions/why/explanation.hpp"
#include "questions/why/recorded_failures.hpp"

namespace memwalk {
namespace {

RequestReport judgeRequest(uint64_t bytes, const Target& target) {
  RequestReport request{.bytes = bytes};
  if (!target.limits) return request;
  const Demand demand = demandOfBlock(bytes, target);
  Diagnosis refusal = diagnose(demand, *target.limits);
  request.wouldMap = refusal.cause == Cause::Unknown;
  if (*request.wouldMap)
    refusal = diagnoseTouch(demand.addressSpace, *target.limits, target.cgroup);
  request.wouldTouch = refusal.cause == Cause::Unknown;
  if (*request.wouldTouch) return request;
  request.cause = nameOf(refusal.cause);
  request.reason = explainRefusal(refusal, demand, *target.limits);
  return request;
}

std::vector<std::string> inferFromLayout(const Target& target) {
  constexpr uint64_t kUsualMostMappings = 65530;
  uint64_t reserved = 0;
  uint64_t data = 0;
  for (const Region& region : target.regions) {
    reserved += region.isVsyscall() ? 0 : region.range.size();
    data += countsAsData(region, target) ? region.range.size() : 0;
  }
  const uint64_t mappings = target.countMappings();
  const bool isAtLimit = mappings + 4 >= kUsualMostMappings && mappings <= kUsualMostMappings + 1;
  const RangeSet space = unmappedSpace(target);
  std::vector<std::string> inferences = {
      fmt::format("it had {}{}", counted(mappings, "mapping"),
                  isAtLimit ? ", which is the usual vm.max_map_count. That is the likely cause."
                            : "; vm.max_map_count is usually 65,530."),
      fmt::format("{} KiB counted against ulimit -v, and {} KiB against ulimit -d.",
                  formatCount(reserved / kKiB), formatCount(data / kKiB)),
      fmt::format("no request for more than {} could have fitted, of {} unmapped.",
                  formatBytes(largestOf(space)), formatBytes(space.bytes()))};
  const Region* stack = target.regionAt(target.initialStack);
  if (target.fatalSignal == SIGSEGV && stack != nullptr && !target.threads.empty() &&
      (stack->range.start + target.pageBytes) - target.threads.front().stackPointer() < kMiB) {
    inferences.insert(inferences.begin(), fmt::format("its stack overflowed, at {}.",
                                                      formatBytes(stack->range.size())));
  }
  return inferences;
}

}  // namespace

WhyReport answerWhy(const Target& target, std::optional<uint64_t> size) {
  WhyReport report{headerFor(target, {}), listLimits(target), largestOf(unmappedSpace(target))};
  if (size) report.request = judgeRequest(*size, target);
  if (size && target.limits && report.request->wouldTouch == true &&
      target.limits->groupHigh.refuses(*size)) {
    report.warn(
        fmt::format("Touching all of it would pass its cgroup's memory.high of {}, above which the "
                    "kernel slows the process down. Raise MemoryHigh= to avoid that.",
                    formatBytes(target.limits->groupHigh.max)));
  }
  if (!target.limits) {
    report.inferences = inferFromLayout(target);
    report.warn(
        "A core records neither limits nor failed calls. memwalk why -- COMMAND sees both.");
  }
  return report;
}

WhyReport answerWhy(const Analysis& analysis, std::optional<uint64_t> size, const JitCode& code) {
  const Target& target = analysis.target();
  WhyReport report = answerWhy(target, size);
  report.death = describeDeath(analysis);
  if (target.hasCrashed()) report.damage = diagnoseDamage(analysis, report.death);
  if (target.occasion && !target.threads.empty()) {
    report.occasion = {*target.occasion, static_cast<uint64_t>(target.threads.front().id()),
                       stackOfFirstThread(analysis, code)};
  }
  return report;
}

WhyReport answerWhyOfProcess(pid_t pid, std::optional<uint64_t> size,
                             const AnalysisOptions& options) {
  Target outline = outlineProcess(pid, Detail::Smaps);
  addLimits(requireLivingThread(pid), outline);
  outline.pause.emplace(0);
  WhyReport report = answerWhy(outline, size);
  addFailuresOfProcess(outline, options, report);
  return report;
}

WhyReport answerWhyOfCopy(const Analysis& analysis, std::optional<uint64_t> size,
                          const std::string& jitLog) {
  const Target& target = analysis.target();
  WhyReport report = answerWhy(analysis, size, findJitCode(target, jitLog));
  if (analysis.recorded() != nullptr) addFailures(*analysis.recorded(), target, report);
  if (analysis.hasLostStacks()) report.complete = false;  // its recorded failures are missing
  return report;
}

}  // namespace memwalk
