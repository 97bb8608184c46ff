#include "questions/overview/rules/fork_rules.hpp"

namespace memwalk::rules {
namespace {

void addAdvice(const Target& target, Finding& finding) {
  if (hasModule(target, "python") || hasModule(target, "libpython")) {
    finding.text +=
        " Python writes to an object's reference count even to read it, and its collector writes "
        "to every container.";
    finding.remedies = {
        "Call gc.freeze() in the parent just before it forks, which stops the collector's writes.",
        "Keep what the workers read in a few large objects: bytes, an array, or a NumPy or Arrow "
        "table."};
  } else if (hasModule(target, "ruby") || hasModule(target, "libruby")) {
    finding.remedies = {"Call Process.warmup (or GC.compact) in the parent just before it forks."};
  } else {
    finding.remedies = {
        "Keep what is written after the fork, such as counters and locks, apart from what is only "
        "read. Put what both must write in MAP_SHARED memory."};
  }
}

}  // namespace

void copyOnWrite(const Evidence& evidence, Findings& findings) {
  const std::optional<ForkParent>& parent = evidence.target.forkParent;
  const RangeSet copied(parent ? parent->copied : std::vector<Range>());
  const uint64_t bytes = copied.bytes();
  if (!parent || !matters(bytes, evidence.report, 10)) return;
  Finding& finding = findings.emplace_back(
      Finding{.finding = "copy-on-write",
              .bytes = bytes,
              .text = fmt::format("{} is private copies of pages that it shared with its parent "
                                  "(pid {}), until one of the two wrote to them.",
                                  formatBytes(bytes), parent->pid),
              .next = "map {}",
              .saves = bytes,
              .isAboutHolder = true});
  if (evidence.analysis != nullptr) {
    const auto holders = sumByHolder(*evidence.analysis, 3, [&](const Block& block) {
      return std::min(block.bytes, copied.bytesIn(block.range));
    });
    if (!holders.empty())
      finding.text += fmt::format(" They are the pages of {}.", listHolders(holders));
  }
  addAdvice(evidence.target, finding);
}

}  // namespace memwalk::rules
