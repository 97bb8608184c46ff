#include "analysis/groupings.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

#include "analysis/holder_groups.hpp"
#include "analysis/stack_groups.hpp"
#include "base/cpu.hpp"
#include "base/error.hpp"
#include "graph/block_types.hpp"
#include "graph/missing_roots.hpp"

namespace memwalk {
namespace {

MEMWALK_HOT std::map<uint64_t, uint64_t> countBySize(const BlockIndex& index) {
  std::vector<uint64_t> small(64 * kKiB);
  std::map<uint64_t, uint64_t> counts;
  for (const Span& span : index.spans()) {
    span.blocks.forEachBlock([&](Range block) {
      const uint64_t bytes = Block::of(span, 0, block).bytes;
      ++(bytes < small.size() ? small[bytes] : counts[bytes]);
    });
  }
  for (uint64_t size = 0; size < small.size(); ++size) {
    if (small[size] != 0) counts[size] = small[size];
  }
  return counts;
}

Grouping groupBySize(const Analysis& analysis) {
  Grouping result{.keyOf = [](const Block& block) { return std::to_string(block.bytes); }};
  for (const auto& [size, count] : countBySize(analysis.heap().index))
    result.groups.push_back({{count, count * size}, std::to_string(size)});
  return result;
}

Grouping groupByZone(const Analysis& analysis) {
  Grouping result;
  result.keyOf = [&](const Block& block) { return analysis.heap().zones[block.zone].name; };
  for (const Zone& zone : analysis.heap().zones)
    result.groups.push_back({zone.ownUsed(), zone.name});
  return result;
}

MEMWALK_HOT void tallyByType(const BlockIndex& index, const BlockTypes& types,
                             std::span<Group> groups) {
  index.forEach(0, index.size(), [&](const Block& block) {
    Group& group = groups[types.numberOf(block.number)];
    if (group.blocks == 0) group.example = block.range.start;
    group.add(block.bytes);
  });
}

Grouping groupByType(const Analysis& analysis) {
  const BlockIndex& index = analysis.heap().index;
  const auto types = std::make_shared<const BlockTypes>(analysis.findTypes({.withHolders = true}));
  Grouping result{
      .keyOf = [types](const Block& block) { return types->of(block.number).fullName(); }};
  for (const Type& type : types->types())
    result.groups.push_back({{}, type.fullName(), type.guessed});
  tallyByType(index, *types, result.groups);
  std::erase_if(result.groups, [](const Group& group) { return group.blocks == 0; });
  std::sort(result.groups.begin(), result.groups.end(),
            [](const Group& a, const Group& b) { return a.key < b.key; });
  return result;
}

struct Grouper {
  std::string_view name;
  Grouping (*group)(const Analysis&);
};

constexpr std::array kGroupers = {
    Grouper{"size", groupBySize},     Grouper{"type", groupByType},
    Grouper{"stack", groupByStack},   Grouper{"retainer", groupByRetainer},
    Grouper{"holder", groupByHolder}, Grouper{"zone", groupByZone},
};

}  // namespace

std::vector<std::string> groupingNames() {
  std::vector<std::string> names;
  names.reserve(kGroupers.size());
  for (const Grouper& grouper : kGroupers) names.emplace_back(grouper.name);
  return names;
}

bool followsPointers(std::string_view by) { return by == "retainer" || by == "holder"; }

Grouping groupBlocks(const Analysis& analysis, std::string_view by) {
  const auto* const grouper = std::find_if(kGroupers.begin(), kGroupers.end(),
                                           [&](const Grouper& each) { return each.name == by; });
  MEMWALK_CHECK(grouper != kGroupers.end());
  Grouping result = grouper->group(analysis);
  if (!followsPointers(by) && !analysis.isRecording())
    result.caveats.merge(describeGaps(analysis.target(), analysis.heap()));
  std::stable_sort(result.groups.begin(), result.groups.end(),
                   [](const Group& a, const Group& b) { return a.bytes > b.bytes; });
  return result;
}

std::string sampleContents(const Analysis& analysis, Address address) {
  constexpr uint64_t kSampleBytes = 56;
  const std::optional<Block> block = analysis.heap().index.find(address);
  std::vector<std::byte> bytes(block ? std::min(block->range.end - address, kSampleBytes) : 0);
  if (!analysis.target().image->read(address, bytes)) return "(could not be read)";
  std::string text;
  for (const unsigned char byte : asText(bytes)) {
    const bool isPlain = byte >= ' ' && byte <= '~' && byte != '\\';
    const std::string shown = isPlain     ? std::string(1, static_cast<char>(byte))
                              : byte == 0 ? "\\0"
                                          : fmt::format("\\x{:02x}", byte);
    if (text.size() + shown.size() > kSampleBytes) break;
    text += shown;
  }
  return text;
}

}  // namespace memwalk
