#include "inspect/who/who_question.hpp"

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "graph/interior_pointers.hpp"
#include "graph/missing_roots.hpp"
#include "graph/reachability.hpp"
#include "graph/retention/heap_graph.hpp"
#include "graph/types/block_types.hpp"
#include "inspect/groupings.hpp"
#include "inspect/jit/target_code.hpp"
#include "inspect/who/place.hpp"

namespace memwalk {
namespace {

// The name itself; else it with any holder or size after it; else the one name that it is part of.
std::vector<bool> matchTypes(const BlockTypes& types, BlockNumber blocks, std::string& name) {
  std::vector<bool> exists(types.types().size());
  for (BlockNumber block = 0; block < blocks; ++block) exists[types.numberOf(block)] = true;
  const std::string wanted = name;
  const auto select = [&](auto matches) {
    std::vector<bool> chosen(exists.size());
    for (size_t i = 0; i < chosen.size(); ++i)
      chosen[i] = exists[i] && matches(types.types()[i].name);
    return chosen;
  };
  std::vector<bool> chosen = select([&](const std::string& each) {
    return each == wanted || each.starts_with(wanted + ", held by ") ||
           each.starts_with(wanted + " (");
  });
  if (std::find(chosen.begin(), chosen.end(), true) != chosen.end()) return chosen;
  chosen = select([&](std::string_view each) {
    return lowercase(each.substr(0, each.find(", held by "))).find(lowercase(wanted)) !=
           std::string::npos;
  });
  std::vector<std::string> names;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const std::string& each = types.types()[i].name;
    if (chosen[i]) names.push_back("'" + each.substr(0, each.find(", held by ")) + "'");
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.empty())
    throw Error("no block has a type named '{}'. memwalk heap --by type lists the types.", wanted);
  if (names.size() > 1) throw Error("'{}' could be {}. Name one.", wanted, listed(names, 6));
  name = names.front().substr(1, names.front().size() - 2);
  return chosen;
}

class Inquest {
 public:
  explicit Inquest(const Subject& subject)
      : target_(subject.target),
        heap_(subject.heap),
        stacks_(subject.stacks.get()),
        roots_(findRoots(target_, heap_)),
        graph_(target_, heap_, roots_) {}

  Node chooseInstance(std::string name, WhoReport& report) const {
    const BlockTypes types(target_, heap_.index, roots_);
    const std::vector<bool> wanted = matchTypes(types, heap_.index.size(), name);
    ZeroedArray<Node> rootOf(graph_.top() + 1);
    for (const Node node : graph_.breadthFirst())
      rootOf[node] = graph_.isBlock(node) ? rootOf[graph_.parentOf(node)] : node;

    std::map<Node, std::pair<Tally, Node>> byRoot;
    BlockIndex::Cursor cursor(heap_.index);
    for (Node node = 0; graph_.isBlock(node); ++node) {
      if (!wanted[types.numberOf(node)]) continue;
      byRoot.try_emplace(rootOf[node], Tally(), node)
          .first->second.first.add(cursor.seek(node).bytes);
    }
    report.instances.emplace();
    for (const auto& [root, found] : byRoot) {
      report.roots.push_back({found.first, graph_.root(root).name});
      *report.instances += found.first;
    }
    std::stable_sort(report.roots.begin(), report.roots.end(),
                     [](const Group& a, const Group& b) { return a.bytes > b.bytes; });
    report.what = fmt::format("{} in {} of {}", formatBytes(report.instances->bytes),
                              counted(report.instances->blocks, "block"), name);
    return std::max_element(byRoot.begin(), byRoot.end(),
                            [](const auto& a, const auto& b) {
                              return a.second.first.bytes < b.second.first.bytes;
                            })
        ->second.second;
  }

  void describe(Node node, WhoReport& report) const {
    constexpr size_t kMostReferrers = 1000;
    std::vector<Node> path;
    for (Node step = node; step != graph_.top(); step = graph_.parentOf(step)) path.push_back(step);
    std::reverse(path.begin(), path.end());
    std::vector<Node> referrers = graph_.pointersAt(node);
    report.referrerCount = referrers.size();
    referrers.resize(std::min(referrers.size(), kMostReferrers));

    const BlockTypes types = typesOf(path, referrers);
    for (const Node source : referrers) report.referrers.push_back(stepOf(source, node, types));
    report.path = fold(path, types);
    const Block block = heap_.index[node];
    const Zone& zone = heap_.zones[block.zone];
    const Tally retained = tallyOf(graph_.retainedBy(node));
    report.block = {block.range.start,
                    block.bytes,
                    types.of(node).name,
                    types.of(node).guessed,
                    zone.allocator + " " + zone.name,
                    stateOf(node),
                    retained.bytes,
                    retained.blocks};
  }

 private:
  BlockTypes typesOf(const std::vector<Node>& path, const std::vector<Node>& referrers) const {
    std::vector<BlockNumber> blocks(path.begin(), path.end());
    blocks.insert(blocks.end(), referrers.begin(), referrers.end());
    std::erase_if(blocks, [&](BlockNumber each) { return each >= heap_.index.size(); });
    std::sort(blocks.begin(), blocks.end());
    blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
    return {target_, heap_.index, roots_, {.withHolders = false, .only = blocks}};
  }

  Tally tallyOf(std::vector<Node> nodes) const {
    std::vector<bool> isAmong(heap_.index.size());
    for (const Node node : std::exchange(nodes, {})) isAmong[node] = true;
    Tally total;
    BlockIndex::Cursor cursor(heap_.index);
    for (Node node = 0; graph_.isBlock(node); ++node) {
      if (isAmong[node]) total.add(cursor.seek(node).bytes);
    }
    return total;
  }

  // The graph knows nothing of the rules that take whole groups of blocks into account.
  std::string stateOf(Node node) const {
    if (graph_.holdOn(node) < Hold::Interior) return "reachable";
    const std::vector<Leak> leaks = findLeaks(target_, heap_.index, roots_, stacks_);
    const auto found = std::ranges::lower_bound(leaks, BlockNumber{node}, {}, &Leak::block);
    switch (found != leaks.end() && found->block == node ? found->kind : LeakKind::Reachable) {
      case LeakKind::Definite:
      case LeakKind::Indirect: return "lost";
      case LeakKind::Possible: return "possible";
      case LeakKind::Garbage: return "garbage";
      default: return "reachable";
    }
  }

  // The first word of `source` that points to the block, else into it. An encoded one is not found.
  std::optional<Address> findPointer(Node source, Node node) const {
    const Range block = heap_.index[node].range;
    const unsigned wordBytes = target_.arch->wordBytes;
    std::optional<Address> exact;
    std::optional<Address> interior;
    for (const Range range : graph_.isBlock(source) ? std::vector{heap_.index[source].range}
                                                    : graph_.root(source).memory) {
      for (const Extent& extent : target_.image->extentsIn(range)) {
        const Range part = extent.range.clippedTo({range.start.alignedUp(wordBytes), range.end});
        forEachWord(extent.bytes(part), wordBytes, [&](size_t offset, uint64_t word) {
          std::optional<Address>& found = word == block.start.value ? exact : interior;
          if (!found && block.contains(Address{word})) found = part.start + offset;
        });
      }
    }
    return exact ? exact : interior;
  }

  WhoStep stepOf(Node node, std::optional<Node> next, const BlockTypes& types) const {
    WhoStep step = graph_.isBlock(node) ? WhoStep{.name = types.of(node).name,
                                                  .guessed = types.of(node).guessed,
                                                  .address = heap_.index[node].range.start}
                                        : WhoStep{graph_.root(node).name};
    if (next) step.pointer = findPointer(node, *next);
    return step;
  }

  // Runs of one type become one step. If that is still too long, so does the middle.
  std::vector<WhoStep> fold(const std::vector<Node>& path, const BlockTypes& types) const {
    constexpr size_t kKeptAtEachEnd = 12;
    std::vector<size_t> starts;
    for (size_t i = 0; i < path.size(); ++i) {
      if (i < 2 || i + 1 == path.size() || types.numberOf(path[i]) != types.numberOf(path[i - 1]))
        starts.push_back(i);
    }
    const bool isTooLong = starts.size() > 2 * kKeptAtEachEnd + 1;
    if (isTooLong) starts.erase(starts.begin() + kKeptAtEachEnd + 1, starts.end() - kKeptAtEachEnd);
    starts.push_back(path.size());
    std::vector<WhoStep> steps;
    for (size_t run = 0; run + 1 < starts.size(); ++run) {
      const size_t first = starts[run];
      steps.push_back(
          stepOf(path[first],
                 first + 1 < path.size() ? std::optional(path[first + 1]) : std::nullopt, types));
      steps.back().count = starts[run + 1] - first;
    }
    if (isTooLong) {
      steps[kKeptAtEachEnd].name = "blocks of several types";
      steps[kKeptAtEachEnd].guessed = false;
    }
    return steps;
  }

  const Target& target_;
  const Heap& heap_;
  const AllocationStacks* stacks_;
  Roots roots_;
  HeapGraph graph_;
};

void addOrigin(const Subject& subject, WhoBlock& block) {
  const std::optional<Block> found = subject.heap.index.find(block.address);
  const auto allocation =
      found ? findAllocation(subject.stacks.get(), *found->span, block.address) : std::nullopt;
  if (!allocation) return;
  block.requested = allocation->requested;
  block.ageNanoseconds = allocation->ageNanoseconds;
  block.stack = subject.stacks->framesOf(allocation->stack);
  if (block.stack.empty()) return;
  block.call = block.stack.front().function;
  block.stack.erase(block.stack.begin());
}

}  // namespace

WhoReport WhoQuestion::answer(const Subject& subject) const {
  WhoReport report;
  std::optional<Block> block;
  if (const auto* address = std::get_if<Address>(&about)) {
    block = subject.heap.index.find(*address);
    if (!block) {
      const Place place =
          describePlace(subject, *address, walk, findJitCode(subject.target, jitLog));
      return {headerFor(subject, describeGaps(subject.target, subject.heap)), *address, place.kind,
              fmt::format("{} is {}", hex(*address), place.description)};
    }
    report.address = *address;
  }
  const Inquest inquest(subject);
  report.kind = "block";
  inquest.describe(block ? static_cast<Node>(block->number)
                         : inquest.chooseInstance(std::get<std::string>(about), report),
                   report);
  if (block) {
    const uint64_t offset = *report.address - block->range.start;
    report.what = fmt::format("{} is {}a block of {} in {}: {}{}", hex(*report.address),
                              offset == 0 ? "" : counted(offset, "byte") + " into ",
                              formatBytes(block->bytes), report.block->zone, report.block->type,
                              report.block->guessed ? "?" : "");
  }
  addOrigin(subject, *report.block);
  if (withContents) report.block->contents = sampleContents(subject, report.block->address);
  static_cast<ReportHeader&>(report) = headerFor(
      subject, describeMissingRoots(subject.target, subject.heap, report.block->state == "lost"));
  return report;
}

}  // namespace memwalk
