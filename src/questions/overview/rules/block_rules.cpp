#include "questions/overview/rules/block_rules.hpp"

#include "analysis/reference_counts.hpp"
#include "graph/heap_graph.hpp"
#include "languages/cxx/streams.hpp"

namespace memwalk::rules {
namespace {

// A few bytes do not explain the size of a large process.
bool isLittleLost(const OverviewReport& report, uint64_t bytes) {
  const uint64_t whole = wholeOf(report);
  return whole >= kLeastBytesThatMatter && bytes < std::min(whole / 1000, kMiB);
}

std::string describeLost(const OverviewReport& report, Tally lost) {
  return fmt::format("{} in {} {} lost", formatBytes(lost.bytes), counted(lost.blocks, "block"),
                     report.complete ? "is" : "may be");
}

uint64_t bytesHeldBy(const HeapGraph& graph, const Step& root) {
  uint64_t bytes = 0;
  for (const Holder& holder : graph.holders()) {
    if (holder.parent == kNoHolder && graph.root(holder.root).name == root)
      bytes += holder.total.bytes;
  }
  return bytes;
}

bool knowsHeap(const Evidence& evidence) {
  return evidence.analysis != nullptr && !evidence.analysis->isHeapUnknown();
}

bool hasAllocator(const OverviewReport& report, std::string_view allocator) {
  return std::ranges::any_of(report.owners, [&](const OwnerReport& owner) {
    return owner.heap && owner.heap->allocator == allocator;
  });
}

// The setting that makes the collector run at about `bytes`.
std::string limitCollector(const OverviewReport& report, uint64_t bytes) {
  const uint64_t size = bytes / kMiB;
  if (hasAllocator(report, "go"))
    return fmt::format("Set GOMEMLIMIT={}MiB, or a lower GOGC, so that it collects sooner.", size);
  if (hasAllocator(report, "hotspot"))
    return fmt::format(
        "The JVM fills the heap that it is allowed. If that is its usual live data, start it with "
        "-Xmx{}m.",
        size);
  if (hasAllocator(report, "sgen"))
    return fmt::format("Set MONO_GC_PARAMS=soft-heap-limit={}m, so that it collects sooner.", size);
  return "Set GC_FREE_SPACE_DIVISOR=10, so that it collects sooner, or call GC_gcollect().";
}

}  // namespace

void lost(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  if (!report.lost || report.lost->blocks == 0 || isLittleLost(report, report.lost->bytes)) return;
  // A runtime that is only scanned hides a few pointers, and loses a few blocks as it starts.
  if (!report.runtimes.empty() && report.lost->bytes < report.total.resident.value_or(0) / 1000)
    return;
  Finding& finding =
      findings.emplace_back(Finding{"lost",
                                    report.lost->bytes,
                                    describeLost(report, *report.lost) + ".",
                                    "leaks {}",
                                    {"Free each block before the last pointer to it is dropped."},
                                    report.lost->bytes});
  if (const auto cause = knowsHeap(evidence) ? findCauseOfLoss(*evidence.analysis) : std::nullopt) {
    finding.text += " " + cause->text;
    finding.remedies = cause->remedies;
  }
}

void cycles(const Evidence& evidence, Findings& findings) {
  if (const auto found =
          knowsHeap(evidence) ? findUncollectedCycles(*evidence.analysis) : std::nullopt;
      found && matters(found->bytes, evidence.report, 10))
    findings.push_back(
        {"cycles", found->bytes, found->text, "leaks {}", found->remedies, found->bytes});
}

void streams(const Evidence& evidence, Findings& findings) {
  constexpr uint64_t kManyStreams = 1000;
  if (!knowsHeap(evidence)) return;
  const Tally open =
      cxx::countOpenStreams(evidence.analysis->program(), evidence.analysis->heap().index);
  if (open.blocks < kManyStreams && !matters(open.bytes, evidence.report, 10)) return;
  findings.push_back(
      {.finding = "streams",
       .bytes = open.bytes,
       .text = fmt::format("{} were never closed. With their buffers they take {}.",
                           counted(open.blocks, "FILE stream"), formatBytes(open.bytes)),
       .next = "who {} FILE",
       .remedies = {"Call fclose on each stream from fopen or fdopen, and pclose on one from "
                    "popen. Closing its descriptor does not free a stream."},
       .saves = open.bytes,
       .isAboutHolder = true});
}

void ofModels(const Evidence& evidence, Findings& findings) {
  if (!knowsHeap(evidence)) return;
  const Analysis& analysis = *evidence.analysis;
  for (const auto& model : analysis.models()) {
    for (const ModelFinding& found : model->findings()) {
      if (found.root && analysis.whyNoGraph() != nullptr) continue;
      const uint64_t bytes = found.root ? bytesHeldBy(analysis.graph(), *found.root) : found.bytes;
      if (!found.mattersAtAnySize && !matters(bytes, evidence.report, 10)) continue;
      findings.push_back({.finding = found.finding,
                          .bytes = bytes,
                          .text = found.describe(bytes),
                          .next = "heap {} --by retainer",
                          .remedies = found.remedies,
                          .saves = bytes,
                          .isAboutHolder = true});
    }
  }
}

// A collector usually lets its heap grow to twice the live data.
void garbage(const Evidence& evidence, Findings& findings) {
  constexpr uint64_t kLeastGarbage = 64 * kMiB;
  const ManagedReport managed = evidence.report.managed.value_or(ManagedReport());
  const uint64_t live = managed.live.value_or(0);
  const uint64_t bytes = managed.garbage.value_or(0);
  if (bytes < std::max(kLeastGarbage, 2 * live) || !matters(bytes, evidence.report, 50)) return;
  const uint64_t enough = roundUp(2 * live + 1, 32 * kMiB);
  findings.push_back(
      {"garbage",
       bytes,
       fmt::format("{} is garbage that has yet to be collected, beside {} of live data.",
                   formatBytes(bytes), formatBytes(live)),
       "heap {} --by type",
       {limitCollector(evidence.report, enough)},
       minus(live + bytes, enough)});
}

void littleLost(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  if (!report.lost || report.lost->blocks == 0 || !isLittleLost(report, report.lost->bytes) ||
      !report.runtimes.empty())
    return;
  findings.push_back(
      {"lost", report.lost->bytes,
       describeLost(report, *report.lost) + ", which is too little to explain its size.",
       "leaks {}"});
}

void inUse(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  uint64_t bytes = 0;
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners))
    bytes += pages.residentUsed;
  for (const OwnerReport& owner : report.owners)
    bytes += owner.heap && !owner.heap->pages ? owner.heap->used.bytes : 0;
  bytes -= std::min(bytes, report.lost.value_or(Tally()).bytes);
  if (!matters(bytes, report, 50)) return;
  findings.push_back({"in-use", bytes,
                      fmt::format("{} of heap is in use. To see the whole tree of what holds it:",
                                  formatBytes(bytes)),
                      "heap {} --by retainer"});
}

}  // namespace memwalk::rules
