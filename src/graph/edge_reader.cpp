#include "graph/edge_reader.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace memwalk {
namespace {

constexpr size_t kFewestElements = 8;

// Puts each block's references before the edges that its scan gave, less those that repeat one.
void mergeChunk(size_t chunk, const BlockEdges& references, const BlockEdges& scanned,
                BlockEdges& merged) {
  constexpr size_t kMostCompared = 256;
  std::vector<Edge> edges;
  edges.reserve(references.inChunk(chunk).size() + scanned.inChunk(chunk).size());
  for (Node block = BlockEdges::firstOf(chunk); block < merged.endOf(chunk); ++block) {
    const size_t before = edges.size();
    const std::span<const Edge> listed = references.of(block);
    for (const Edge edge : listed) edges.push_back(edge);
    const std::span<const Edge> compared = listed.first(std::min(listed.size(), kMostCompared));
    for (const Edge edge : scanned.of(block)) {
      if (std::ranges::find(compared, edge.target, &Edge::target) == compared.end())
        edges.push_back(edge);
    }
    merged.count(block, static_cast<uint32_t>(edges.size() - before));
  }
  merged.setChunk(chunk, std::move(edges));
}

}  // namespace

std::optional<Edge> EdgeReader::edgeOf(const Link& link) const {
  const Pointer& pointer = link.pointer;
  if (rule_.isStale(pointer)) return std::nullopt;
  const std::optional<Strength> strength = !objects_.empty()      ? objects_.judge(pointer, rule_)
                                           : rule_.holds(pointer) ? Strength::Conservative
                                                                  : Strength::Incidental;
  if (!strength) return std::nullopt;
  return Edge(static_cast<Node>(pointer.block), Label::atOffset(link.offset), *strength);
}

std::optional<Edge> EdgeReader::edgeOf(const Link& link, const Root& root) const {
  if (rule_.isStale(link.pointer, root)) return std::nullopt;
  if (!EdgeRule::alwaysHolds(link.pointer, root)) return edgeOf(link);
  return Edge(static_cast<Node>(link.pointer.block), Label::atOffset(link.offset),
              Strength::Conservative);
}

void EdgeReader::findElements(std::span<Edge> edges) const {
  constexpr size_t kMostFields = 200;
  constexpr size_t kMostExamined = 100'000;
  if (edges.size() < kFewestElements) return;
  const auto relabel = [](std::span<Edge> elements) {
    for (Edge& edge : elements) edge.setLabel(Label::element());
  };
  if (edges.size() > kMostExamined) return relabel(edges);

  const auto typeOf = [&](size_t position) { return types_.numberOf(edges[position].target); };
  size_t fields = edges.size();
  for (size_t first = 0, end = 1; first < edges.size(); first = end++) {
    // Entries that have a key and a value make the types alternate.
    while (end < edges.size() &&
           (typeOf(end) == typeOf(end - 1) || (end >= 2 && typeOf(end) == typeOf(end - 2))))
      ++end;
    if (end - first < kFewestElements) continue;
    relabel(edges.subspan(first, end - first));
    fields -= end - first;
  }
  if (fields > kMostFields) relabel(edges);
}

// A guessed type may describe only the beginning of its block.
void EdgeReader::labelRest(std::span<Edge> edges, const Type& type, const TypedEdges& typed) const {
  if (!type.isDeclared && !type.isArray()) {
    const auto isNamed = [](const Edge& edge) {
      return LabelTable::numberOf(edge.label()).has_value();
    };
    if (edges.size() >= kFewestElements && std::ranges::none_of(edges, isNamed))
      findElements(edges);
    return;
  }
  for (Edge& edge : edges) {
    if (type.isDeclared)
      typed.demote(edge, type.guessed ? Strength::Secondary : Strength::Incidental);
    if (type.isArray() && edge.label().isOffset()) edge.setLabel(Label::element());
  }
}

std::vector<Edge> EdgeReader::scanChunk(size_t chunk, std::span<const BlockNumber> unscanned,
                                        BlockEdges& counts) const {
  std::vector<Edge> edges;
  edges.reserve(2 * BlockEdges::kChunkBlocks);
  uint64_t lastSource = kNoNode;
  const auto append = [&](std::span<const Link> links) {
    for (const Link& link : links) {
      // A container's end is a second pointer to the block of its beginning. Where references are
      // counted, each word has to be.
      const bool isRepeat = link.source == lastSource &&
                            edges.back().target == link.pointer.block && objects_.empty();
      if (link.pointer.block == link.source ||
          (isRepeat && edges.back().strength() == Strength::Conservative))
        continue;
      const std::optional<Edge> edge = edgeOf(link);
      if (!edge) continue;
      edges.push_back(*edge);
      counts.count(static_cast<Node>(lastSource = link.source));
    }
  };
  LinkScanner scanner(image(), index_, append, {.withOffsets = true});
  index_.forEach(BlockEdges::firstOf(chunk), counts.endOf(chunk), [&](const Block& block) {
    if (std::ranges::binary_search(unscanned, block.number)) return;
    const auto node = static_cast<Node>(block.number);
    if (objects_.empty() || (!objects_.isObject(node) && !objects_.isDescribed(node))) {
      scanner.scan(block);
    } else if (!objects_.isDescribed(node)) {
      scanner.scan(objects_.scannedPartOf(block), block.number);
    }
  });
  scanner.finish();
  return edges;
}

BlockEdges EdgeReader::readBlocks(BlockEdges& references, TypedEdges& typed,
                                  std::span<const BlockNumber> unscanned) const {
  const auto blocks = static_cast<Node>(index_.size());
  BlockEdges scanned(blocks);
  BlockEdges merged(objects_.empty() ? 0 : blocks);
  parallelFor(scanned.chunks(), [&](size_t chunk) {
    scanned.setChunk(chunk, scanChunk(chunk, unscanned, scanned));
    typed.nameChunk(chunk, scanned);
    for (Node block = BlockEdges::firstOf(chunk); block < scanned.endOf(chunk); ++block) {
      const std::span<Edge> edges = scanned.of(block);
      if (!edges.empty()) labelRest(edges, types_.of(block), typed);
    }
    if (objects_.empty()) return;
    mergeChunk(chunk, references, scanned, merged);
    references.dropChunk(chunk);
    scanned.dropChunk(chunk);
  });
  return objects_.empty() ? std::move(scanned) : std::move(merged);
}

}  // namespace memwalk
