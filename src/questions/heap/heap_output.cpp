#include "base/error.hpp"
#include "questions/heap/heap_report.hpp"
#include "questions/heap/massif_writer.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/object_graph.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

// Each row weighs what the rows below it do not.
std::vector<WeightedStack> weighRetainers(const std::vector<RetainerRow>& rows) {
  FramePool pool;
  std::vector<WeightedStack> stacks;
  std::vector<size_t> path;   // the rows above, by their positions in `stacks`
  std::vector<Frame> frames;  // and their names, innermost first
  for (const RetainerRow& row : rows) {
    if (row.depth > path.size()) continue;
    path.resize(row.depth);
    frames.erase(frames.begin(), frames.end() - static_cast<ptrdiff_t>(row.depth));
    frames.insert(frames.begin(), frameNamed(row.key, row.isKeyGuessed()));
    if (!path.empty()) {
      Tally& parent = stacks[path.back()].inUse;
      parent =
          parent - Tally{std::min(parent.blocks, row.blocks), std::min(parent.bytes, row.bytes)};
    }
    // The type is the innermost frame of a row's own blocks.
    std::vector<Frame> own = frames;
    if (row.type && row.type != row.key)
      own.insert(own.begin(), frameNamed(*row.type, row.guessed));
    path.push_back(stacks.size());
    stacks.push_back({pool.makeStack(own), row});
  }
  std::erase_if(stacks, [](const WeightedStack& stack) { return stack.inUse == Tally(); });
  return stacks;
}

// By stack, else by retention path, else by the names of its groups.
Profile profileOfHeap(const HeapReport& report) {
  if (report.retainers) return {report, weighRetainers(*report.retainers)};
  Profile profile{report};
  for (const Group& group : report.groups) {
    Stack stack = group.stack.value_or(Stack());
    if (stack.empty()) {
      stack = std::vector{
          frameNamed(group.key + (report.by == "size" ? " B" : ""), group.isKeyGuessed())};
    }
    profile.stacks.push_back({std::move(stack), group, group.allocated});
  }
  return profile;
}

void writeHeapCsv(const HeapReport& report, const Presentation& presentation, std::ostream& out) {
  const size_t top = presentation.mostRows();
  if (report.blocks) return writeCsv(report.blocks, top, out);
  if (report.retainers && !report.retainers->empty()) return writeCsv(*report.retainers, top, out);
  writeCsv(report.groups, top, out);
}

void writeGraph(const HeapReport& report, const Presentation& /*presentation*/, std::ostream& out) {
  if (!report.graph)
    throw UsageError("a saved report holds no pointers. Name a process, a core or a snapshot.");
  writeHeapSnapshot(*report.graph, out);
}

void writeHeapMassif(const HeapReport& report, const Presentation& presentation,
                     std::ostream& out) {
  writeMassif(report, heaviestFirst(profileOfHeap(report), presentation.mostRows()), out);
}

bool heapHasContents(const HeapReport& report) {
  return std::ranges::any_of(report.groups,
                             [](const Group& group) { return group.contents.has_value(); });
}

}  // namespace

const ReportType& HeapReport::reportType() {
  static const ReportType kType = makeReportType<HeapReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeHeapCsv,
      .profile = profileOfHeap,
      .otherFormats = {{&kHeapSnapshot, writeGraph}, {&kMassif, writeHeapMassif}},
      .hasContents = heapHasContents,
      .firstLines = {"address,bytes,state,zone,list", "key,blocks,bytes,guessed*"},
  });
  return kType;
}

}  // namespace memwalk
