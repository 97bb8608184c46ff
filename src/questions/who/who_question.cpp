#include "questions/who/who_question.hpp"

#include <fmt/format.h>

#include "analysis/groupings.hpp"
#include "analysis/report_header.hpp"
#include "analysis/target_code.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "graph/interior_pointers.hpp"
#include "graph/missing_roots.hpp"
#include "graph/retention.hpp"
#include "questions/who/name_lookup.hpp"
#include "questions/who/place.hpp"

namespace memwalk {
namespace {

const char* stateOf(LeakKind kind) {
  switch (kind) {
    case LeakKind::Definite:
    case LeakKind::Indirect: return "lost";
    case LeakKind::Possible: return "possible";
    case LeakKind::Garbage: return "garbage";
    default: return "reachable";
  }
}

class BlockDescriber {
 public:
  explicit BlockDescriber(const Analysis& analysis)
      : target_(analysis.target()),
        heap_(analysis.heap()),
        graph_(analysis.graph()),
        types_(analysis.types()) {}

  void describe(Node node, WhoReport& report) const {
    constexpr size_t kMostReferrers = 1000;
    std::vector<Node> referrers = findReferrers(graph_, node);
    report.referrerCount = referrers.size();
    referrers.resize(std::min(referrers.size(), kMostReferrers));
    for (const Node source : referrers) {
      const Label label = std::ranges::find(graph_.edgesOf(source), node, &Edge::target)->label();
      report.referrers.push_back(stepOf(source, PathNode{node, label}));
    }
    report.path = fold(findPathTo(graph_, node));

    BlockIndex::Cursor cursor(heap_.index);
    for (const Node each : findRetainedBy(graph_, node)) {
      report.block->retained += cursor.seek(each).bytes;
      ++report.block->retainedBlocks;
    }
  }

 private:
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

  WhoStep stepOf(Node node, std::optional<PathNode> next) const {
    WhoStep step = graph_.isBlock(node) ? WhoStep{.name = types_.of(node).ownName(),
                                                  .guessed = types_.of(node).guessed,
                                                  .address = heap_.index[node].range.start}
                                        : WhoStep{graph_.root(node).name.text()};
    if (!next) return step;
    step.pointer = findPointer(node, next->node);
    if (const std::optional<uint32_t> label = LabelTable::numberOf(next->label))
      step.fieldName = graph_.labels()[*label].text();
    return step;
  }

  // Runs of one type become one step. If that is still too long, so does the middle.
  std::vector<WhoStep> fold(const std::vector<PathNode>& path) const {
    constexpr size_t kKeptAtEachEnd = 12;
    std::vector<size_t> starts;
    for (size_t i = 0; i < path.size(); ++i) {
      if (i < 2 || i + 1 == path.size() ||
          types_.numberOf(path[i].node) != types_.numberOf(path[i - 1].node))
        starts.push_back(i);
    }
    const bool isTooLong = starts.size() > 2 * kKeptAtEachEnd + 1;
    if (isTooLong) starts.erase(starts.begin() + kKeptAtEachEnd + 1, starts.end() - kKeptAtEachEnd);
    starts.push_back(path.size());
    std::vector<WhoStep> steps;
    for (size_t run = 0; run + 1 < starts.size(); ++run) {
      const size_t first = starts[run];
      steps.push_back(stepOf(path[first].node, first + 1 < path.size()
                                                   ? std::optional(path[first + 1])
                                                   : std::nullopt));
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
  const HeapGraph& graph_;
  const BlockTypes& types_;
};

void addOrigin(const Analysis& analysis, const Block& whole, WhoBlock& block) {
  const auto allocation = findAllocation(analysis.stacks(), *whole.span, block.address);
  if (!allocation) return;
  block.requested = allocation->requested;
  block.ageNanoseconds = allocation->ageNanoseconds;
  block.stack = analysis.stacks()->framesOf(allocation->stack);
  if (block.stack.empty()) return;
  block.call = block.stack.front().function;
  block.stack.erase(block.stack.begin());
}

void addFields(const Analysis& analysis, const Block& whole, Address address, bool withValues,
               WhoBlock& block) {
  constexpr uint64_t kDumpedBytes = 256;
  const BlockIndex& index = analysis.heap().index;
  for (const auto& model : analysis.models()) {
    if (!analysis.types().of(whole.number).isDeclared) break;
    for (ObjectField& each : model->fieldsAt(whole, address, withValues)) {
      if (!block.fields) block.fields.emplace();
      WhoField& field = block.fields->emplace_back(WhoField{each.offset,
                                                            std::move(each.name),
                                                            std::move(each.type),
                                                            each.target,
                                                            {},
                                                            each.elements,
                                                            std::move(each.value)});
      if (const std::optional<Block> target = index.find(each.target.value_or(Address()))) {
        const Type& type = analysis.types().of(target->number);
        field.targetType = type.ownName() + (type.guessed ? "?" : "");
      }
    }
  }
  if (!withValues || block.fields) return;
  std::vector<std::byte> bytes(std::min(whole.range.size(), kDumpedBytes));
  if (analysis.target().image->read(whole.range.start, bytes))
    block.hexadecimal = fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace

WhoBlock describeBlock(const Analysis& analysis, BlockNumber number, std::optional<Address> address,
                       bool withContents) {
  const HeapGraph& graph = analysis.graph();
  const Block block = analysis.heap().index[number];
  const Zone& zone = analysis.heap().zones[block.zone];
  const Type& type = analysis.types().of(number);
  WhoBlock described{block.range.start,
                     block.bytes,
                     type.ownName(),
                     type.guessed,
                     zone.allocator + " " + zone.name,
                     graph.pathOf(graph.holderOf(static_cast<Node>(number))).text(),
                     stateOf(analysis.reachability().kindOf(number))};
  addOrigin(analysis, block, described);
  addFields(analysis, block, address.value_or(described.address), withContents, described);
  if (withContents) described.contents = sampleContents(analysis, described.address);
  return described;
}

WhoReport WhoQuestion::answer(const Analysis& analysis) const {
  WhoReport report;
  std::optional<Block> block;
  if (const auto* address = std::get_if<Address>(&about)) {
    block = analysis.heap().index.find(*address);
    if (!block) {
      const Place place = describePlace(analysis, *address, findJitCode(analysis.target(), jitLog));
      return {headerFor(analysis, describeGaps(analysis.target(), analysis.heap())), *address,
              place.kind, fmt::format("{} is {}", hex(*address), place.description)};
    }
    report.address = *address;
  }
  const Node node = block ? static_cast<Node>(block->number)
                          : lookUpName(analysis, std::get<std::string>(about), report);
  report.kind = "block";
  report.block = describeBlock(analysis, node, report.address, withContents);
  BlockDescriber(analysis).describe(node, report);
  if (block) {
    const uint64_t offset = *report.address - block->range.start;
    report.what = fmt::format("{} is {}a block of {} in {}: {}{}", hex(*report.address),
                              offset == 0 ? "" : counted(offset, "byte") + " into ",
                              formatBytes(block->bytes), report.block->zone, report.block->type,
                              report.block->guessed ? "?" : "");
  }
  static_cast<ReportHeader&>(report) =
      headerFor(analysis, analysis.reachability().kindOf(node) <= LeakKind::Possible
                              ? analysis.reachability().caveats
                              : describeMissingRoots(analysis.target(), analysis.heap(), false));
  return report;
}

}  // namespace memwalk
