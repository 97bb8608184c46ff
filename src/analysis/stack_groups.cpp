#include "analysis/stack_groups.hpp"

#include <zlib.h>

#include <cmath>

#include "base/error.hpp"
#include "base/footprint.hpp"
#include "base/frame_text.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "graph/interior_pointers.hpp"
#include "recording/recorded_stacks.hpp"

namespace memwalk {
namespace {

constexpr const char* kUnrecorded = "(not recorded)";
constexpr const char* kUnsampled = "(not in the sample)";
constexpr const char* kLesserStacks = "(other stacks, with nothing live)";

// A compiler has a hundred thousand stacks, nearly all of which have nothing live. This many are
// listed for each amount that they can be ranked by.
constexpr size_t kMostEmptyStacks = 250;

uint64_t rounded(double amount) {
  constexpr double kMost = 1e19;
  return static_cast<uint64_t>(std::min(std::round(amount), kMost));
}

void addUse(Group& sum, const Group& part) {
  const auto keep = [](std::optional<uint64_t>& kept, std::optional<uint64_t> other, auto prefers) {
    if (other && (!kept || prefers(*other, *kept))) kept = other;
  };
  sum += part;
  if (!sum.example) sum.example = part.example;
  accumulate(sum.requested, part.requested);
  accumulate(sum.allocated, part.allocated);
  accumulate(sum.peak, part.peak);
  accumulate(sum.temporary, part.temporary);
  if (part.error) sum.error = rounded(std::hypot(sum.error.value_or(0), *part.error));
  keep(sum.oldestNanoseconds, part.oldestNanoseconds, std::greater());
  keep(sum.youngestNanoseconds, part.youngestNanoseconds, std::less());
}

// What is live of one stack. A sampled block counts for `weight` blocks.
struct LiveUse {
  double blocks = 0;
  double bytes = 0;
  double requested = 0;
  double variance = 0;  // of `bytes`
  Address example;
  uint64_t oldest = 0;
  uint64_t youngest = UINT64_MAX;

  void note(Address address, uint64_t usable, uint64_t asked, uint64_t age, double weight) {
    if (blocks == 0) example = address;
    const auto size = static_cast<double>(usable);
    blocks += weight;
    bytes += weight * size;
    requested += weight * static_cast<double>(asked);
    variance += weight * (weight - 1) * size * size;
    oldest = std::max(oldest, age);
    youngest = std::min(youngest, age);
  }
};

// Estimates may add up to more than the heap, whose size is exact. Returns what they leave of it.
Tally fitInto(Tally heap, std::span<Group> groups) {
  for (uint64_t Tally::*const amount : {&Tally::blocks, &Tally::bytes}) {
    double sum = 0;
    for (const Group& group : groups) sum += static_cast<double>(group.*amount);
    const double scale = std::min(1.0, static_cast<double>(heap.*amount) / std::max(sum, 1.0));
    for (Group& group : groups) {
      group.*amount = std::min(heap.*amount, rounded(scale * static_cast<double>(group.*amount)));
      heap.*amount -= group.*amount;
    }
  }
  return heap;
}

// A chunk of a context or pool counts for the call that allocated the malloc block around it.
std::optional<AllocationStacks::Allocation> findOrigin(const Analysis& analysis, const Span& span,
                                                       Address block) {
  if (span.depth == 0) return findAllocation(analysis.stacks(), span, block);
  const Heap& heap = analysis.heap();
  const Span* outer = heap.index.table().find(block);
  if (!heap.zones[span.zone].owner || outer == nullptr || !outer->blocks.isCovered(block))
    return std::nullopt;
  return findAllocation(analysis.stacks(), *outer, outer->blocks.blockAt(block).start);
}

class StackGrouper {
 public:
  explicit StackGrouper(const Analysis& analysis)
      : analysis_(analysis), stacks_(*analysis.recorded()), totals_(stacks_.recording().totals()) {}

  Grouping run() const {
    Grouping result{.mappings = groupMappings()};
    Tally unrecorded;
    Uses live = analysis_.isRecording() ? countRecords() : countBlocks(unrecorded);
    const Group lesser = addEmptyStacks(live);
    result.groups = describe(live);
    const char* const restKey = isSampled(analysis_) ? kUnsampled : kUnrecorded;
    if (isSampled(analysis_) && !analysis_.isRecording())
      unrecorded = fitInto(analysis_.heap().used(), result.groups);
    if (lesser.allocated) result.groups.push_back(lesser);
    if (unrecorded != Tally()) result.groups.push_back({unrecorded, restKey});
    result.keyOf = [&analysis = analysis_, restKey,
                    keys =
                        std::unordered_map<uint32_t, std::string>()](const Block& block) mutable {
      const auto allocation = findOrigin(analysis, *block.span, block.range.start);
      if (!allocation) return std::string(restKey);
      const auto [key, isNew] = keys.try_emplace(allocation->stack);
      if (isNew) key->second = keyOfRecordedStack(*analysis.recorded(), allocation->stack);
      return key->second;
    };
    return result;
  }

 private:
  using Uses = std::unordered_map<uint32_t, LiveUse>;

  void note(const Recording::Record& record, double weight, Uses& uses) const {
    uses[stacks_.stackOf(record)].note(record.address, record.requested, record.requested,
                                       stacks_.ageNanoseconds(record.time), weight);
  }

  Uses countRecords() const {
    Uses uses;
    stacks_.recording().forEachBlock([&](const Recording::Record& record) {
      note(record, stacks_.recording().weightOf(record.requested), uses);
    });
    return uses;
  }

  Uses countBlocks(Tally& unrecorded) const {
    Uses uses;
    for (const Span& span : analysis_.heap().index.spans()) {
      span.blocks.forEachBlock([&](Range block) {
        const uint64_t bytes = Block::of(span, 0, block).bytes;
        if (const auto found = findOrigin(analysis_, span, block.start)) {
          // The malloc block around a chunk has counted what was requested.
          uses[found->stack].note(block.start, bytes, span.depth == 0 ? found->requested : 0,
                                  found->ageNanoseconds.value_or(0),
                                  stacks_.recording().weightOf(found->requested));
        } else {
          unrecorded.add(bytes);
        }
      });
    }
    return uses;
  }

  std::vector<Group> groupMappings() const {
    Uses uses;
    for (const Recording::Record& record : stacks_.recording().mappings()) note(record, 1, uses);
    std::vector<Group> groups = describe(uses);
    for (Group& group : groups) group.peak = group.temporary = group.error = std::nullopt;
    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    return groups;
  }

  // Those of the timeline, and those with the most of each amount. Returns the sum of the rest.
  Group addEmptyStacks(Uses& uses) const {
    for (const MemwalkRecordedMoment& moment : stacks_.recording().moments()) {
      for (const MemwalkRecordedShare& share : moment.shares) {
        if (share.stack != 0) uses.try_emplace(static_cast<uint32_t>(share.stack));
      }
    }
    using Entry = std::pair<uint32_t, Recording::Totals>;
    std::vector<Entry> empty;
    for (const auto& [stack, totals] : totals_) {
      if (!uses.contains(stack) && !stacks_.recording().isOfMappings(stack))
        empty.emplace_back(stack, totals);
    }
    const auto takeLargest = [&](auto amount) {
      std::ranges::stable_sort(empty, {}, amount);
      for (size_t taken = 0; taken < kMostEmptyStacks && !empty.empty(); ++taken) {
        uses.try_emplace(empty.back().first);
        empty.pop_back();
      }
    };
    takeLargest([](const Entry& entry) { return entry.second.allocated.bytes; });
    takeLargest([](const Entry& entry) { return entry.second.peakBytes; });
    takeLargest([](const Entry& entry) { return entry.second.temporary; });
    takeLargest([](const Entry& entry) { return entry.second.allocated.blocks; });
    Group rest{{}, kLesserStacks};
    for (const auto& [stack, totals] : empty) {
      accumulate(rest.allocated, std::optional(totals.allocated));
      accumulate(rest.peak, std::optional(totals.peakBytes));
      accumulate(rest.temporary, totals.temporary);
    }
    return rest;
  }

  Group measure(uint32_t stack, const LiveUse& use) const {
    Group group{{rounded(use.blocks), rounded(use.bytes)}};
    group.requested = rounded(use.requested);
    // Two standard deviations.
    if (isSampled(analysis_)) group.error = rounded(2 * std::sqrt(use.variance));
    if (const auto totals = totals_.find(stack); totals != totals_.end()) {
      group.allocated = totals->second.allocated;
      group.peak = totals->second.peakBytes;
      group.temporary = totals->second.temporary;
    }
    if (use.blocks == 0) return group;
    group.example = use.example;
    group.oldestNanoseconds = use.oldest;
    group.youngestNanoseconds = use.youngest;
    return group;
  }

  // Two calls on one line are one group.
  std::vector<Group> describe(const Uses& uses) const {
    FramePool pool;
    std::vector<Group> groups;
    groups.reserve(uses.size() + 2);  // for the rows that sum the rest
    for (const auto& [stack, use] : uses) {
      const std::vector<Frame> frames = stacks_.framesOf(stack);
      const std::span<const Frame> callers = std::span(frames).subspan(frames.empty() ? 0 : 1);
      Group& group = groups.emplace_back(measure(stack, use));
      group.key = keyOfStack(callers);
      group.stack = pool.makeStack(callers);
      if (!frames.empty()) group.call = frames.front().function;
    }
    std::ranges::sort(groups, {}, &Group::key);
    size_t kept = 0;
    for (Group& group : groups) {
      if (kept != 0 && groups[kept - 1].key == group.key) {
        addUse(groups[kept - 1], group);
      } else {
        std::swap(groups[kept++], group);
      }
    }
    groups.resize(kept);
    return groups;
  }

  const Analysis& analysis_;
  const RecordedStacks& stacks_;
  std::map<uint32_t, Recording::Totals> totals_;
};

// Nothing in it depends on where the modules were loaded.
uint64_t fingerprintOf(std::span<const Frame> stack) {
  std::string text;
  for (const Frame& frame : stack) {
    if (frame.module == kPythonModule) text += baseName(frame.file.value_or(""));
    text += fmt::format("{} {} {}\n", frame.module.value_or(""), frame.function.value_or(""),
                        frame.line.value_or(frame.offset.value_or(0)));
  }
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

}  // namespace

std::string keyOfStack(std::span<const Frame> stack) {
  constexpr size_t kNamedFrames = 3;
  if (stack.empty()) return kUnrecorded;
  std::string key;
  const std::vector<Frame> kept = withoutInterpreter(stack);
  const std::span<const Frame> callers = fromFirstCaller(kept);
  const std::span<const Frame> named = callers.first(std::min(callers.size(), kNamedFrames));
  // There is room for one place: the program's own line, if any.
  const auto own = std::ranges::find_if(
      named, [](const Frame& frame) { return frame.file && !isOfStandardLibrary(frame); });
  const Frame* const placed = own == named.end() ? named.data() : &*own;
  for (const Frame& frame : named) {
    const std::string name = !frame.module      ? "?"
                             : &frame == placed ? describeCall(frame)
                                                : briefName(frame);
    key += key.empty() ? name : " < " + name;
  }
  return fmt::format("{} #{:08x}", key, fingerprintOf(stack));
}

std::vector<Frame> callersOf(const AllocationStacks& stacks, uint32_t stack) {
  std::vector<Frame> frames = stacks.framesOf(stack);
  if (!frames.empty()) frames.erase(frames.begin());
  return frames;
}

std::string keyOfRecordedStack(const RecordedStacks& stacks, uint32_t stack) {
  return keyOfStack(callersOf(stacks, stack));
}

bool isSampled(const Analysis& analysis) {
  return analysis.recorded() != nullptr && analysis.recorded()->recording().sampleBytes() != 0;
}

Grouping groupByStack(const Analysis& analysis) {
  if (analysis.recorded() != nullptr) {
    Progress::begin("naming stacks");
    return StackGrouper(analysis).run();
  }
  if (const Warning* why = analysis.target().caveats.find(Warning::Kind::NoStacks))
    throw Error("{}", why->text);
  throw Error("no stacks were recorded. Start the program with: memwalk run -- COMMAND");
}

}  // namespace memwalk
