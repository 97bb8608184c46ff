#include "heap_questions.hpp"

#include "answers.hpp"
#include "graph/block_types.hpp"
#include "questions/heap/heap_question.hpp"
#include "questions/leaks/leaks_question.hpp"
#include "questions/map/map_question.hpp"
#include "questions/overview/charts.hpp"
#include "questions/overview/overview_question.hpp"
#include "questions/who/who_question.hpp"

namespace memwalk::fuzz {
namespace {

using SharedAnalysis = std::shared_ptr<const Analysis>;

void checkIndex(const BlockIndex& index) {
  constexpr BlockNumber kMostChecked = 20'000;
  std::vector<Address> endByDepth(index.table().depths());
  index.forEach(0, std::min(index.size(), kMostChecked), [&](const Block& block) {
    MEMWALK_CHECK(block.range.start <= block.range.end && block.bytes <= block.range.size());
    MEMWALK_CHECK(index.bounds().contains(block.range));
    MEMWALK_CHECK(std::exchange(endByDepth.at(block.span->depth), block.range.end) <=
                  block.range.start);
    if (block.range.empty()) return;
    const std::optional<Block> found = index.find(block.range.start);
    MEMWALK_CHECK(found &&
                  (found->number == block.number || found->span->depth > block.span->depth));
  });
}

void checkZone(const Zone& zone, bool isComplete) {
  const uint64_t bytes = zone.memory.bytes();
  MEMWALK_CHECK(zone.lentBytes <= zone.used.bytes && zone.used.bytes <= bytes);
  // Damage that makes it count memory twice must be owned up to.
  if (isComplete) MEMWALK_CHECK(zone.free().bytes <= bytes - zone.used.bytes);
}

void askLeaks(const Analysis& analysis, const LeaksQuestion& question) {
  const LeaksReport report = question.answer(analysis);
  const Tally used = analysis.heap().used();
  for (const LeakKindInfo& kind : kLeakKinds)
    MEMWALK_CHECK(report.tallyOf(kind).blocks <= used.blocks &&
                  report.tallyOf(kind).bytes <= used.bytes);
  checkText(report);
}

void askHeap(const SharedAnalysis& analysis, const HeapQuestion& question) {
  const HeapReport report = question.answer(analysis);
  Tally grouped;
  for (const Group& group : report.groups) grouped += group;
  const Tally used = report.used.value_or(Tally());
  MEMWALK_CHECK(grouped.blocks == used.blocks && grouped.bytes == used.bytes);
  checkText(report);
}

void askWho(const Analysis& analysis) {
  const BlockIndex& index = analysis.heap().index;
  const Address address =
      index.size() == 0 ? analysis.target().initialStack : index[index.size() / 2].range.start;
  checkText(WhoQuestion{.about = address, .withContents = true}.answer(analysis));
}

void askOverview(const Analysis& analysis) {
  const OverviewReport report = answerOverview(analysis, "core");
  checkText(report);
  if (!report.holders) return;
  Tally held;
  for (const HolderReport& holder : *report.holders) held += holder;
  MEMWALK_CHECK(held.bytes <= analysis.heap().used().bytes);
  if (report.holders->empty()) return;
  try {
    checkText(WhoQuestion{.about = report.holders->front().path}.answer(analysis));
  } catch (const Error&) {
    // A sum of small holders is at no one path.
  }
}

}  // namespace

void walkAndCheck(const Analysis& analysis) {
  // A walk never refuses: damage is a caveat.
  const Heap& heap = analysis.heap();
  checkIndex(heap.index);
  for (const Zone& zone : heap.zones) checkZone(zone, heap.caveats.complete);
  for (const FreeBlock& block : heap.freeBlocks)
    MEMWALK_CHECK(block.zone < heap.zones.size() &&
                  block.list < heap.zones[block.zone].freeLists.size());
}

void askOfTypes(const SharedAnalysis& analysis, size_t choice) {
  switch (choice % 4) {
    case 0: return askLeaks(*analysis, {.byType = true, .withHanging = true});
    case 1: return askOverview(*analysis);
    default: break;
  }
  // A block of each type, as its fields.
  std::set<TypeNumber> shown;
  analysis->heap().index.forEach(0, analysis->heap().index.size(), [&](const Block& block) {
    if (shown.insert(analysis->types().numberOf(block.number)).second)
      checkText(WhoQuestion{.about = block.range.start, .withContents = true}.answer(*analysis));
  });
}

void askOfHeap(const SharedAnalysis& analysis, size_t choice) {
  askLeaks(*analysis, {});
  switch (choice % 16) {
    case 0: return askLeaks(*analysis, {.byType = true, .withHanging = true, .withContents = true});
    case 1: return askHeap(analysis, {.by = "type", .withContents = true});
    case 2: return askHeap(analysis, {.by = ""});
    case 3: return askWho(*analysis);
    case 4: return askOverview(*analysis);
    case 5: makeCharts(*analysis); return;
    case 6:
    case 7:
    case 8:
    case 9: return checkText(answerMap(*analysis));
    case 10: return askHeap(analysis, {.by = "holder"});
    default: return askHeap(analysis, {.freeLists = true});
  }
}

}  // namespace memwalk::fuzz
