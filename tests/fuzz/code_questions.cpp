#include "code_questions.hpp"

#include "answers.hpp"
#include "jit/jitdump_writer.hpp"
#include "jit/latest_method_map.hpp"
#include "jit/overlaps.hpp"
#include "questions/jit/jit_questions.hpp"

namespace memwalk::fuzz {
namespace {

// At the edges of each method's place and life.
std::vector<jit::Sample> samplesAround(const jit::Timeline& timeline) {
  std::vector<jit::Sample> samples;
  for (const jit::Method& method : timeline.methods()) {
    samples.push_back({method.pid, method.range.start, method.loaded - 1});
    samples.push_back({method.pid, method.range.end - 1, method.loaded});
    samples.push_back({method.pid, method.range.start, method.unloaded});
  }
  return samples;
}

void checkResolving(const jit::Timeline& timeline, std::span<const jit::Sample> samples) {
  const std::vector<jit::MethodNumber> found = timeline.resolve(samples);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (found[i] == jit::kNoMethod) continue;
    const jit::Method& method = timeline.methods()[found[i]];
    MEMWALK_CHECK(method.pid == samples[i].pid);
    MEMWALK_CHECK(jit::covered(method.range).contains(samples[i].address));
    MEMWALK_CHECK(method.late || method.isAliveAt(samples[i].time));
  }
}

void checkEpochs(const jit::Timeline& timeline, pid_t pid) {
  const std::vector<jit::Epoch> epochs = jit::cutEpochs(timeline, pid);
  size_t visited = 0;
  jit::forEachEpoch(timeline, pid, epochs, [&](std::span<const jit::MethodNumber> alive) {
    MEMWALK_CHECK(alive.size() <= epochs.at(visited++).methods);
  });
  MEMWALK_CHECK(visited == epochs.size());
}

}  // namespace

void askOfCode(const jit::CodeLog& log) {
  const jit::Timeline& timeline = log.timeline;
  for (const jit::Method& method : timeline.methods())
    MEMWALK_CHECK(method.range.start <= method.range.end && method.loaded <= method.unloaded);
  for (const auto& [pid, runtimes] : timeline.runtimesByPid()) checkEpochs(timeline, pid);
  jit::planJitdumps(timeline);
  checkText(answerJitList(log, std::nullopt, true));

  const std::vector<jit::Sample> samples = samplesAround(timeline);
  if (samples.empty()) return;
  checkResolving(timeline, samples);
  checkText(answerJitResolve(log, samples));
  checkText(answerJitResolve(log, samples[0].pid, samples[0].address, samples[0].time));
  checkText(answerJitResolve(log, std::nullopt, samples[0].address, std::nullopt));
}

}  // namespace memwalk::fuzz
