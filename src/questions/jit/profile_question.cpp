#include "questions/jit/profile_question.hpp"

#include <fmt/core.h>

#include "analysis/report_header.hpp"
#include "base/lines.hpp"
#include "base/progress.hpp"
#include "base/units.hpp"
#include "jit/perf_data.hpp"
#include "launch/perf_tool.hpp"
#include "questions/jit/frame_names.hpp"
#include "questions/jit/jit_questions.hpp"

namespace memwalk {
namespace {

using FunctionChain = std::vector<uint32_t>;  // innermost first

void readScript(const jit::PerfData& data, std::optional<pid_t> pid, jit::PerfScript& script,
                Caveats& caveats) {
  std::vector<std::string> options(jit::PerfScript::kOptions.begin(),
                                   jit::PerfScript::kOptions.end());
  if (pid) options.push_back(fmt::format("--pid={}", *pid));
  // Nearly all of perf's time would go on loading every symbol, asked for or not. So it is shown
  // no files, unless it needs them to unwind, and we look up the few that have samples.
  options.emplace_back("--kallsyms=/dev/null");
  if (!data.hasStackCopies()) options.emplace_back("--symfs=/dev/null");
  const std::string said =
      askPerf("script", data.path(), options, [&](std::string_view line) { script.addLine(line); });
  if (said.find(" lost ") != std::string::npos) caveats.incomplete("perf says: " + said);
  if (script.unreadLines() != 0) {
    caveats.incomplete(fmt::format("{} from perf script could not be read.",
                                   counted(script.unreadLines(), "line")));
  }
  if (script.events().size() > 1) {
    caveats.warn(fmt::format("Samples of {} are counted together.",
                             listed({script.events().begin(), script.events().end()})));
  }
}

std::map<std::string, std::string> readBuildIds(const jit::PerfData& data) {
  std::map<std::string, std::string> byPath;
  askPerf("buildid-list", data.path(), {}, [&](std::string_view line) {
    const std::string_view id = takeWord(line);
    byPath.emplace(line, id);
  });
  return byPath;
}

// The kernel's frames have no names, so they count as one.
FunctionChain chainOf(const jit::PerfScript::Stack& stack, const FrameNames& names) {
  FunctionChain chain;
  for (const uint32_t function :
       std::span(names.functionOfFrame).subspan(stack.firstFrame, stack.frameCount)) {
    if (chain.empty() || chain.back() != function ||
        names.functions[function].kind != CodeKind::Kernel)
      chain.push_back(function);
  }
  return chain;
}

void countChain(const FunctionChain& chain, uint64_t samples, JitProfileReport& report) {
  report.sampleCount += samples;
  report.functions[chain.front()].self += samples;
  for (const uint32_t function : std::set(chain.begin(), chain.end()))
    report.functions[function].total += samples;
  ProfiledStack& stack = report.stacks.emplace_back(ProfiledStack{.samples = samples});
  for (const uint32_t function : chain) stack.frames.push_back(report.functions[function].name);
}

void rankProfile(JitProfileReport& report) {
  std::sort(report.functions.begin(), report.functions.end(), [](const auto& a, const auto& b) {
    return std::tie(b.self, b.total, a.name) < std::tie(a.self, a.total, b.name);
  });
  std::stable_sort(report.stacks.begin(), report.stacks.end(),
                   [](const auto& a, const auto& b) { return a.samples > b.samples; });
}

void warnOfGaps(const jit::CodeLog& log, const jit::PerfScript& script, JitProfileReport& report) {
  const auto& logged = log.timeline.runtimesByPid();
  const auto isLogged = [&](const auto& stack) { return logged.contains(stack.pid); };
  if (!log.hasTimes() && logged.contains(0)) {
    report.warn("The map's file name has no pid, so it is taken to be of every sampled process.");
  } else if (report.sampleCount != 0 && !logged.empty() &&
             std::none_of(script.stacks().begin(), script.stacks().end(), isLogged)) {
    report.incomplete("No sample is of a process in the log. Are the two files from one run?");
  }
  if (const uint64_t ambiguous = report.samplesIn(CodeKind::Ambiguous); ambiguous != 0) {
    report.incomplete(fmt::format(
        "The perf map has several names for the address of {}, and no times to choose by. memwalk "
        "jit record has them.",
        counted(ambiguous, "sample")));
  }
}

}  // namespace

JitProfileReport answerJitProfile(const jit::CodeLog& log, const std::string& perfData,
                                  std::optional<pid_t> pid, bool withSamples) {
  const jit::PerfData data(perfData);
  if (log.hasTimes()) data.requireMonotonicClock();
  JitProfileReport report{headerFor(log), perfData};
  Progress::begin("reading the samples");
  jit::PerfScript script;
  readScript(data, pid, script, report);
  const FrameNames names = nameFrames(log, script, readBuildIds(data), report);
  report.callChains = script.hasCallChains();
  report.functions = names.functions;

  std::map<FunctionChain, uint64_t> samplesByChain;
  std::vector<ProfiledSample> samples;
  for (const jit::PerfScript::Stack& stack : script.stacks()) {
    if (stack.frameCount == 0) continue;
    ++samplesByChain[chainOf(stack, names)];
    if (!withSamples) continue;
    const ProfiledFunction& function = names.functions[names.functionOfFrame[stack.firstFrame]];
    samples.push_back({static_cast<uint64_t>(stack.pid), stack.time,
                       script.frames()[stack.firstFrame].address, function.name, function.kind});
  }
  if (withSamples) report.samples = std::move(samples);
  for (const auto& [chain, count] : samplesByChain) countChain(chain, count, report);
  rankProfile(report);
  warnOfGaps(log, script, report);
  return report;
}

}  // namespace memwalk
