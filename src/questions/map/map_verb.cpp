#include "questions/map/map_verb.hpp"

#include "analysis/target_code.hpp"
#include "questions/map/jit_code_rows.hpp"
#include "questions/map/map_question.hpp"
#include "questions/map/service_map.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

int runMap(const Invocation& invocation) {
  VerbContext context(invocation);
  context.output().presentation().listRegions = invocation.has("--regions");
  context.options().copy.detail = Detail::Smaps;
  context.options().copy.sharedMemory = false;
  const std::string log = invocation.text("--jit-log");
  if (!log.empty() && !invocation.command) jit::readCodeLog(log);  // no pause for a wrong file
  const auto ofProcess = [&](const auto& analysis) {
    MapReport report = answerMap(*analysis);
    listJitCode(findJitCode(analysis->target(), log), analysis->target(), report);
    return report;
  };
  return context.answer(ofProcess, [&](const ServiceSpec& service) {
    return answerServiceMap(service, context.options());
  });
}

}  // namespace

Verb mapVerb() {
  return {
      .name = "map",
      .summary = "What is reserved, committed and resident, by owner",
      .examples =
          "  memwalk map 4121              each heap, module and file, and what is free\n"
          "  memwalk map 4121 --regions    every mapping too\n"
          "  memwalk map unit:postgresql   a whole service, with each page counted once\n",
      .options = targetOptions({
          {"--regions", "", "List every region, as JSON always does"},
          {"--jit-log", "FILE", "Name JIT code by this log, jitdump or perf map"},
      }),
      .run = runMap,
      .reports = {&MapReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
