#include "api/boundary.hpp"
#include "api/handle.hpp"
#include "questions/leaks/leaks_question.hpp"

namespace memwalk::api {
namespace {

uint32_t kindForC(LeakKind kind) {
  switch (kind) {
    case LeakKind::Definite: return MEMWALK_LEAK_DEFINITE;
    case LeakKind::Indirect: return MEMWALK_LEAK_INDIRECT;
    case LeakKind::Possible: return MEMWALK_LEAK_POSSIBLE;
    case LeakKind::Garbage: return MEMWALK_LEAK_GARBAGE;
    case LeakKind::Intentional: return MEMWALK_LEAK_INTENTIONAL;
    case LeakKind::Reachable: break;
  }
  return 0;
}

std::unique_ptr<const LeakCheck> checkLeaks(const memwalk_heap& heap) {
  auto check = std::make_unique<LeakCheck>();
  LeaksReport report = answerLeaks(*heap.analysis, [&](const Block& block, LeakKind kind) {
    check->leaks.push_back(
        {block.range.start.value, block.range.size(), block.zone, kindForC(kind)});
  });
  if (heap.othersWereOpen) {
    report.complete = false;
    report.warn(
        "Another memwalk_heap was open, and the addresses that it holds may hide leaks. Close it "
        "first.");
  }
  check->summary = {.struct_size = sizeof(memwalk_leaks),
                    .complete = report.complete ? 1 : 0,
                    .warnings = check->texts.keepList(report.warnings),
                    .leaks = check->leaks.data(),
                    .leak_count = check->leaks.size(),
                    .definite = tallyForC(report.definite.value()),
                    .indirect = tallyForC(report.indirect.value()),
                    .possible = tallyForC(report.possible.value()),
                    .garbage = tallyForC(report.garbage.value()),
                    .intentional = tallyForC(report.intentional.value()),
                    .reachable = tallyForC(report.reachable.value())};
  return check;
}

}  // namespace
}  // namespace memwalk::api

int memwalk_heap_check_leaks(memwalk_heap* heap, const memwalk_leaks** leaks) {
  using namespace memwalk::api;
  return guarded([&] {
    requireGiven(leaks, "leaks");
    *leaks = nullptr;
    requireGiven(heap, "heap");
    if (heap->analysis->isHeapUnknown())
      return fail(ENOTSUP, "no allocator could be read. The heap's warnings say why.");
    const std::scoped_lock lock(heap->leakCheckLock);
    if (!heap->leakCheck) heap->leakCheck = checkLeaks(*heap);
    *leaks = &heap->leakCheck->summary;
    return 0;
  });
}
