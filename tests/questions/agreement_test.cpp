// Every verb has the same verdict on every block, and the graph's answers equal a plain search's.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "../graph/random_heap.hpp"
#include "analysis/groupings.hpp"
#include "graph/holder_rows.hpp"
#include "questions/diff/group_totals.hpp"
#include "questions/leaks/leaks_question.hpp"
#include "questions/who/who_question.hpp"

namespace memwalk {
namespace {

// A process that has one heap, and one other mapping with pointers into that.
class FakeProcess {
 public:
  FakeProcess(Range memory, std::vector<std::byte> bytes, BlockMap map, std::vector<Address> roots)
      : bytes_(std::move(bytes)), roots_(std::move(roots)) {
    const Range data = Range::sized({0x600000}, roots_.size() * sizeof(Address));
    Target target{.arch = &nativeArch(8)};
    for (const Range range : {data, memory})
      target.regions.push_back({.range = range, .readable = true, .writable = true});
    target.image.emplace(8,
                         Image::Parts{.extents = {{data, std::as_bytes(std::span(roots_)).data()},
                                                  {memory, bytes_.data()}}});
    Heap heap;
    heap.zones.push_back(
        {.allocator = "test", .name = "heap", .memory = RangeSet({memory}), .used = map.tally()});
    std::vector<Span> spans;
    spans.push_back({0, std::move(map)});
    heap.index = BlockIndex(std::move(spans));
    analysis_.emplace(std::move(target), WalkOptions(), std::move(heap));
  }

  const Analysis& analysis() const { return *analysis_; }
  WhoBlock who(Address block) const { return WhoQuestion{block}.answer(analysis()).block.value(); }

 private:
  std::vector<std::byte> bytes_;
  std::vector<Address> roots_;
  std::optional<Analysis> analysis_;
};

constexpr std::array<size_t, 3> kRootBlocks = {0, 50, 100};

FakeProcess processWith(RandomHeap& heap) {
  std::vector<Address> roots;
  roots.reserve(kRootBlocks.size());
  for (const size_t block : kRootBlocks) roots.push_back(heap.blocks.at(block).start);
  return {heap.memory, heap.bytes, std::move(heap.map), roots};
}

std::set<size_t> reachedByStarts(const RandomHeap& heap, std::optional<size_t> without) {
  std::set<size_t> reached;
  std::vector<size_t> pending(kRootBlocks.begin(), kRootBlocks.end());
  while (!pending.empty()) {
    const size_t from = pending.back();
    pending.pop_back();
    if (from == without || !reached.insert(from).second) continue;
    for (const auto& [to, isToStart] : heap.links[from]) {
      if (isToStart) pending.push_back(to);
    }
  }
  return reached;
}

TEST(Agreement, AllVerbsHaveOneVerdictOnEachBlock) {
  std::map<std::string, size_t> seen;
  for (unsigned seed = 0; seed < 12; ++seed) {
    RandomHeap heap(seed, {4, 8}, 96 * kKiB);
    const FakeProcess process = processWith(heap);
    const Analysis& analysis = process.analysis();
    std::map<BlockNumber, std::string> states;
    const LeaksReport leaks = answerLeaks(analysis, [&](const Block& block, LeakKind kind) {
      states[block.number] = kind == LeakKind::Possible ? "possible" : "lost";
    });
    const Grouping retainers = groupBlocks(analysis, "retainer");
    analysis.heap().index.forEach(0, heap.blocks.size(), [&](const Block& block) {
      const std::string& state = states.try_emplace(block.number, "reachable").first->second;
      ++seen[state];
      EXPECT_EQ(process.who(block.range.start).state, state) << "seed " << seed;
      EXPECT_EQ(retainers.keyOf(block) == "lost", state == "lost") << "seed " << seed;
    });

    const Tally lost = leaks.definite.value() + leaks.indirect.value();
    for (const char* by : {"type", "size", "retainer", "holder"}) {
      const MemoryTotals totals = TotalsQuestion{by, true}.answer(analysis);
      Tally all;
      for (const auto& [key, group] : totals.groups) all += group;
      EXPECT_EQ(totals.lost, lost) << by;
      EXPECT_EQ(all, analysis.heap().used()) << by;
    }
    Tally inRows;
    for (const HolderRow& row : chooseHolderRows(analysis.graph())) inRows += row.tally;
    EXPECT_EQ(inRows, analysis.heap().used());
  }
  for (const char* state : {"reachable", "possible", "lost"}) EXPECT_GT(seen[state], 100) << state;
}

TEST(Agreement, ABlockRetainsWhatWouldBeLostWithoutIt) {
  uint64_t most = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    RandomHeap heap(seed, {4, 8}, 96 * kKiB);
    const FakeProcess process = processWith(heap);
    const std::set<size_t> reachable = reachedByStarts(heap, std::nullopt);
    for (const size_t block : reachable) {
      // What hangs from it only by a pointer into the middle counts too, and is left out here.
      const uint64_t least = reachable.size() - reachedByStarts(heap, block).size();
      const uint64_t retained = process.who(heap.blocks[block].start).retainedBlocks;
      EXPECT_GE(retained, least) << "seed " << seed;
      EXPECT_LE(retained, least + heap.blocks.size() - reachable.size()) << "seed " << seed;
      most = std::max(most, least);
    }
  }
  EXPECT_GT(most, 10);
}

// Two blocks point at each other, and each has a tail of its own.
TEST(Agreement, ALostCycleRetainsTheSameInEveryOrderOfAllocation) {
  constexpr std::array<uint64_t, 4> kSizes = {16, 16, 4000, 60'000};
  const Range memory = Range::sized({0x7000000000}, 128 * kKiB);
  std::array<size_t, 4> order = {0, 1, 2, 3};
  do {
    BlockMap map(memory, {4, 0});
    std::array<Address, 4> starts{};
    for (Address next = memory.start; const size_t block : order) {
      map.add(starts.at(block) = next, kSizes.at(block));
      next += kSizes.at(block);
    }
    std::vector<std::byte> bytes(memory.size());
    for (const size_t member : {0, 1}) {
      setField(bytes, starts.at(member) - memory.start, 8, starts.at(1 - member).value);
      setField(bytes, starts.at(member) - memory.start + 8, 8, starts.at(2 + member).value);
    }
    const FakeProcess process(memory, bytes, std::move(map), {Address()});
    EXPECT_EQ(process.who(starts[0]).retained, 64'032);
    EXPECT_EQ(process.who(starts[1]).retained, 64'032);
    EXPECT_EQ(process.who(starts[2]).retained, 4000);
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace memwalk
