#include "languages/dwarf/node_container.hpp"

#include "base/saturating.hpp"
#include "languages/dwarf/array_container.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {
namespace {

class NodeContainer final : public Container {
 public:
  NodeContainer(Linking linking, Elements nodes, const Layout* buckets, unsigned wordBytes)
      : linking_(std::move(linking)),
        nodes_(std::move(nodes)),
        buckets_(buckets),
        word_(wordBytes) {}

  void visit(const Object& object, Walker& walker) const override {
    const std::optional<Object> buckets =
        buckets_ != nullptr ? ownBuckets(object, walker) : std::nullopt;
    if (sizeOf(object) == 0) return;
    Traversal traversal{object.address, nodes_.siteIn(object), walker};
    const Label label = nodes_.labelFrom(object, walker);
    if (!visitNode(object.at(linking_.entries.front() * word_), label, traversal)) return;
    for (const unsigned entry : std::span(linking_.entries).subspan(1))
      walker.link(object, entry * word_, label, PointerRole::Owning);

    // The nodes are one list, but the buckets lead into it all along.
    for (uint64_t bucket = 0; buckets && bucket < object.word(word_); ++bucket) {
      traversal.add(*buckets, bucket * word_);
      if (traversal.links.size() >= kBatch) visitBatch(traversal);
    }
    while (!traversal.links.empty()) visitBatch(traversal);
  }

  void check(const Object& object, ShapeCheck& check) const override {
    if (sizeOf(object) == 0) return;
    if (!isSoundSize(sizeOf(object), 1)) return check.addMismatch();
    check.addBlock(object.pointer(linking_.entries.front() * word_), nodes_.bytes(),
                   nodes_.bytes() + spareBytes());
  }

  Summary summarise(const Object& object) const override {
    return linking_.size ? Summary{sizeOf(object)} : Summary{.target = object.pointer(0)};
  }

 private:
  static constexpr size_t kBatch = 32;

  struct Traversal {
    Address container;
    Site site;
    Walker& walker;
    std::vector<Object> links;  // that are yet to be followed

    void add(const Object& from, uint64_t offset) {
      // A list's last node points back at the container, and so may a bucket.
      const Address next = from.pointer(offset);
      if (!next || next == container) return;
      walker.prefetchBlock(next);
      links.push_back(from.at(offset));
    }
  };

  bool visitNode(const Object& link, Label label, Traversal& traversal) const {
    std::optional<Object> node = traversal.walker.own(
        link, 0, label, {link.pointer(0), nodes_.bytes(), nodes_.layout(), 1, spareBytes()});
    if (!node) return false;
    for (const unsigned onward : linking_.links) traversal.add(*node, onward * word_);
    node->site = traversal.site;
    traversal.walker.visitBlock(*node, nodes_.layout());
    return true;
  }

  // Nodes lie anywhere. Taking many at a time lets their cache misses overlap.
  void visitBatch(Traversal& traversal) const {
    std::vector<Object>& links = traversal.links;
    const size_t end = links.size();
    const size_t first = minus(end, kBatch);
    const Label label = nodes_.arePointers() ? Label::part() : Label::element();
    for (size_t i = first; i < end; ++i) traversal.walker.prefetchClaim(links[i].pointer(0));
    for (size_t i = first; i < end; ++i) visitNode(Object(links[i]), label, traversal);
    links.erase(links.begin() + static_cast<ptrdiff_t>(first),
                links.begin() + static_cast<ptrdiff_t>(end));
  }

  uint64_t spareBytes() const { return linking_.spareWords * word_; }
  // Of a forward_list: 1 unless it is empty.
  uint64_t sizeOf(const Object& object) const {
    return linking_.size ? object.word(*linking_.size * word_)
                         : std::min<uint64_t>(object.word(0), 1);
  }

  // A table has up to twice as many buckets as elements while it grows.
  std::optional<Object> ownBuckets(const Object& object, Walker& walker) const {
    const Address start = object.pointer(0);
    const uint64_t count = object.word(word_);
    if (!isSoundSize(count, word_)) return std::nullopt;
    const std::optional<Object> buckets = walker.own(
        object, 0, walker.labelOf(object, Label::part()), {start, count * word_, *buckets_});
    const uint64_t needed = std::min(count, 2 * sizeOf(object)) * word_;
    if (buckets) {
      walker.noteCapacity(
          object,
          {"hash table", SourceLanguage::Cxx, needed, {start + needed, start + count * word_}});
    }
    return buckets;
  }

  Linking linking_;
  Elements nodes_;
  const Layout* buckets_;
  uint64_t word_;
};

}  // namespace

std::unique_ptr<Container> makeNodeContainer(Linking linking, Elements nodes, const Layout* buckets,
                                             unsigned wordBytes) {
  return std::make_unique<NodeContainer>(std::move(linking), std::move(nodes), buckets, wordBytes);
}

}  // namespace memwalk::dwarf
