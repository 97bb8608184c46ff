#include "graph/counted_objects.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/progress.hpp"

namespace memwalk {
namespace {

constexpr uint32_t kLargestCount = (1 << 21) - 1;
constexpr uint32_t kHeaderMask = (1 << 6) - 1;

std::optional<Node> innermostBlockAt(Address address, const SpanTable& spans) {
  for (uint32_t depth = spans.depths(); depth-- > 0;) {
    const Span* span = depth == 0 ? spans.find(address) : spans.find(address, depth);
    if (span != nullptr && span->blocks.isCovered(address))
      return static_cast<Node>(span->blocks.numberAt(address));
  }
  return std::nullopt;
}

// References to what is not in the heap, such as a static type, are dropped.
MEMWALK_HOT void appendEdges(std::span<const Objects::Reference> references,
                             const BlockIndex& index, BlockEdges& counts,
                             std::vector<Edge>& edges) {
  constexpr size_t kAhead = 16;
  for (size_t i = 0; i < references.size(); ++i) {
    if (i + kAhead < references.size()) index.prefetch(references[i + kAhead].target);
    const auto& [source, target, label, kind] = references[i];
    const std::optional<Node> block = innermostBlockAt(target, index.table());
    if (!block) continue;
    const bool isStorage = kind == Objects::Reference::Kind::Storage;
    Edge& edge = edges.emplace_back(*block, label, Strength::Typed);
    edge.isCounted = kind == Objects::Reference::Kind::Counted ? 1 : 0;
    edge.isChosen = isStorage ? 1 : 0;  // until subtractReferences has seen it
    counts.count(static_cast<Node>(source));
  }
}

}  // namespace

CountedObjects::CountedObjects(const BlockIndex& index, const ObjectModels& models,
                               LabelTable& labels) {
  if (std::ranges::none_of(models, &ObjectModel::countsReferences)) return;
  Progress::begin("reading objects");
  states_ = ZeroedArray<State>(index.size());
  scannedBytes_ = ZeroedArray<uint16_t>(index.size(), Use::Sparse);
  references_ = BlockEdges(static_cast<Node>(index.size()));
  parallelFor(references_.chunks(), [&](size_t chunk) { readChunk(chunk, index, models, labels); });
  for (size_t chunk = 0; chunk < references_.chunks(); ++chunk)
    subtractReferences(references_.inChunk(chunk));
}

void CountedObjects::readChunk(size_t chunk, const BlockIndex& index, const ObjectModels& models,
                               LabelTable& labels) {
  constexpr size_t kBatchBlocks = 256;
  std::vector<std::unique_ptr<ObjectReader>> readers;
  for (const auto& model : models) {
    if (model->countsReferences()) readers.push_back(model->makeObjectReader(labels));
  }
  std::vector<Edge> edges;
  std::vector<Block> batch;
  Objects found;
  const auto flush = [&] {
    for (const auto& reader : readers) reader->read(batch, found);
    if (readers.size() > 1)
      std::ranges::stable_sort(found.references, {}, &Objects::Reference::source);
    appendEdges(found.references, index, references_, edges);
    for (const Objects::Object& object : found.objects) {
      const auto count = static_cast<uint32_t>(object.referenceCount);
      states_[object.block] = {std::min(count, kLargestCount) & kLargestCount,
                               object.headerBytes & kHeaderMask,
                               object.isContainer ? 1U : 0U,
                               1,
                               object.scannedBytes == 0 ? 1U : 0U,
                               count >= kLargestCount ? 1U : 0U};
      if (object.scannedBytes != 0) scannedBytes_[object.block] = object.scannedBytes;
    }
    batch.clear();
    found.objects.clear();
    found.references.clear();
  };
  index.forEach(BlockEdges::firstOf(chunk), references_.endOf(chunk), [&](const Block& block) {
    batch.push_back(block);
    if (batch.size() == kBatchBlocks) flush();
  });
  flush();
  references_.setChunk(chunk, std::move(edges));
}

// A reference that leads to the wrong kind of block is of a damaged or half-updated object. It
// still keeps that block alive, but gives it no name.
void CountedObjects::subtractReferences(std::span<Edge> edges) {
  constexpr size_t kAhead = 16;
  for (size_t i = 0; i < edges.size(); ++i) {
    if (i + kAhead < edges.size()) prefetch(edges[i + kAhead].target);
    Edge& edge = edges[i];
    State& target = states_[edge.target];
    const bool isStorage = edge.isChosen != 0;
    edge.isChosen = 0;
    if (isStorage == (target.isObject != 0)) {
      edge = {edge.target, Label::part(), Strength::Incidental};
    } else if (isStorage) {
      target.isDescribed = 1;
    } else if (edge.isCounted != 0 && target.unexplained != 0 && target.isUncounted == 0) {
      target.unexplained = (target.unexplained - 1U) & kLargestCount;
    }
  }
}

Range CountedObjects::scannedPartOf(const Block& block) const {
  const State state = states_[block.number];
  if (state.isObject == 0 || scannedBytes_[block.number] == Objects::kWholeBlock)
    return block.range;
  return Range::sized(block.range.start + state.headerBytes, scannedBytes_[block.number])
      .clippedTo(block.range);
}

std::optional<Strength> CountedObjects::judge(const Pointer& pointer, const EdgeRule& rule) const {
  const State state = states_[pointer.block];
  if (state.isObject == 0)
    return rule.holds(pointer) ? Strength::Conservative : Strength::Incidental;
  if (state.unexplained == 0) return std::nullopt;
  const Address object = pointer.span->blocks.blockAt(pointer.address).start + state.headerBytes;
  if (pointer.address < object) return std::nullopt;  // a link of the collector's lists
  return pointer.address == object ? Strength::Conservative : Strength::Incidental;
}

}  // namespace memwalk
