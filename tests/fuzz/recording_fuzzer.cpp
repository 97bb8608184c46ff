// The file that memwalk run -o writes.
#include "analysis/examine.hpp"
#include "analysis/report_header.hpp"
#include "answers.hpp"
#include "files.hpp"
#include "fuzzers.hpp"
#include "questions/diff/group_totals.hpp"
#include "questions/heap/heap_question.hpp"
#include "questions/why/recorded_failures.hpp"
#include "recording/recorded_stacks.hpp"

namespace memwalk::fuzz {

void fuzzRecording(Bytes input) {
  const MemoryFile file = MemoryFile::withHoles(input);
  unlessRefused([&] {
    std::optional<int> noStatus;
    const auto analysis =
        examine(CoreSpec{file.path()}, {.core = {emptyRoot()}, .acceptsRecording = true}, noStatus);
    const HeapReport report = HeapQuestion{.by = "stack"}.answer(analysis);
    (input.size() % 8 == 0 ? checkFormats : checkText)(report);  // always would be slow
    TotalsQuestion().answer(*analysis);

    WhyReport why{headerFor(*analysis, {})};
    addFailures(*analysis->recorded(), analysis->target(), why);
    checkText(why);

    // As a leak check looks blocks up.
    analysis->recorded()->recording().forEachBlock(
        [&](const Recording::Record& block) { analysis->stacks()->allocationAt(block.address); });
  });
}

}  // namespace memwalk::fuzz
