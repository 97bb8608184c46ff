#include "questions/heap/heap_verb.hpp"

#include <algorithm>

#include "analysis/groupings.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "questions/heap/heap_question.hpp"
#include "questions/heap/service_heap.hpp"
#include "recording/recording_source.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

// The option, if any, that asks for something which the saved report lacks.
std::optional<std::string> unmetOption(const Invocation& invocation, const HeapReport& saved) {
  const bool hasBins =
      std::any_of(saved.zones.begin(), saved.zones.end(), std::mem_fn(&ZoneReport::hasBins));
  if (invocation.has("--free") && !hasBins) return "--free";
  if (invocation.has("--blocks") && !saved.blocks) return "--blocks";
  if (invocation.text("--by", saved.by) != saved.by) return "--by " + invocation.text("--by");
  if (invocation.has("--show-contents") && !saved.groups.empty() && !saved.groups.front().contents)
    return "--by type --show-contents";
  return std::nullopt;
}

int runHeap(const Invocation& invocation) {
  VerbContext context(invocation);
  const Format::Need need = context.output().need();
  const auto* file = std::get_if<CoreSpec>(&context.spec());
  const bool wantsPaths =
      need == Format::Need::Paths || (file != nullptr && isRecordingFile(file->path));
  const HeapQuestion question{.by = invocation.text("--by", wantsPaths ? "" : "size"),
                              .freeLists = invocation.has("--free"),
                              .blocks = invocation.has("--blocks"),
                              .withContents = invocation.has("--show-contents"),
                              .withGraph = need == Format::Need::Graph};
  question.stateNeeds(context.options());
  if (const auto* saved = context.saved<HeapReport>()) {
    if (const auto option = unmetOption(invocation, *saved)) context.refuseSaved(*option);
  }
  const auto ofProcess = [&](const auto& analysis) {
    HeapReport report = question.answer(analysis);
    if (question.withContents && question.by != "type" && report.damage.empty())
      throw UsageError(
          "--show-contents shows what damaged the heap, and nothing has. For a sample of each "
          "type, add --by type.");
    return report;
  };
  const auto ofService = [&](const ServiceSpec& service) {
    if (question.blocks) context.refuseService("--blocks");
    if (question.withContents && question.by != "type")
      context.refuseService("--show-contents without --by type");
    if (question.withGraph) context.refuseService("a heap snapshot");
    return answerServiceHeap(question, service, context.options());
  };
  return context.answer(ofProcess, ofService);
}

}  // namespace

Verb heapVerb() {
  return {
      .name = "heap",
      .summary = "What is in the heap, free lists included",
      .examples =
          "  memwalk heap 4121                  each arena, and a histogram of sizes\n"
          "  memwalk heap 4121 --free           the free lists, and how fragmented they are\n"
          "  memwalk heap 4121 --by type        classes, containers and text\n"
          "  memwalk heap 4121 --by retainer    the roots that keep the most alive\n"
          "  memwalk heap 4121 --by stack       what allocated it, after memwalk run\n"
          "  memwalk heap tree:4121 --by type   summed over a process and its workers\n"
          "  memwalk heap core --blocks --json  every block, for a script\n",
      .options = targetOptions({
          {"--free", "", "Show the free lists, bin by bin"},
          {"--blocks", "", "List every block; with --free, every free one"},
          {"--by", "KEY",
           fmt::format("Group used blocks by one of {}. Size is the default. Holder gives a row "
                       "for each container, and retainer the whole tree",
                       listed(groupingNames())),
           groupingNames()},
          contentsOption(),
          {"--jit-log", "FILE", "Name JIT code in stacks by this log, jitdump or perf map"},
      }),
      .run = runHeap,
      .reports = {&HeapReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
