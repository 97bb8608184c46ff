#include "allocators/talloc/talloc.hpp"

#include <set>

#include "allocators/region_heap.hpp"
#include "base/text.hpp"

namespace memwalk::talloc {
namespace {

constexpr uint64_t kTallocHeaderBytes = 96;
// The bits of a header's first field that are not its magic number. The lowest says it is free.
constexpr uint64_t kIsPool = 4;
constexpr uint64_t kIsInPool = 8;
constexpr uint64_t kTallocFlags = 2 | kIsPool | kIsInPool;

std::string_view remedyForTalloc(std::string_view /*path*/) {
  return "talloc frees a chunk only when it or an ancestor is freed. Call talloc_free on those "
         "that are done with, or allocate them on a context with a shorter life, such as a "
         "request's.";
}

class TallocWalk {
 public:
  TallocWalk(const Target& target, RegionHeap& heap)
      : image_(*target.image), names_(target), heap_(heap) {}

  // Nothing lists the chunks that have no parent, so each malloc block is tried.
  void readIfTop(Range block, const std::set<uint64_t>& magics) {
    constexpr uint64_t kPoolHeaderBytes = 32;
    for (const uint64_t offset : {uint64_t{0}, kPoolHeaderBytes}) {
      if (block.size() < offset + kTallocHeaderBytes) return;
      const Address chunk = block.start + offset;
      const uint64_t flags = flagsOf(chunk);
      magic_ = flags & ~kTallocFlags;
      if (magics.contains(magic_) &&
          (flags & (kIsPool | kIsInPool)) == (offset == 0 ? 0 : kIsPool) &&
          (image_.word(chunk + 8) | image_.word(chunk + 16) | image_.word(chunk + 24)) == 0 &&
          image_.word(chunk + 64) <= block.end - chunk - kTallocHeaderBytes)
        return readTree(chunk);
    }
  }

 private:
  uint64_t flagsOf(Address chunk) const { return image_.word(chunk) & UINT32_MAX; }

  void readTree(Address top) {
    for (add(top, {}); !pending_.empty();) {
      const auto [parent, owner] = pending_.back();
      pending_.pop_back();
      readChildren(parent, owner);
    }
  }

  // The first child points at the parent, and each other one at the child before it. So no chunk
  // can pass this check twice.
  void readChildren(Address parent, RegionHeap::Owner owner) {
    for (Address last, child = image_.pointer(parent + 32); child;
         last = std::exchange(child, image_.pointer(child + 8))) {
      if ((flagsOf(child) & ~kTallocFlags) != magic_ || image_.pointer(child + 16) != last ||
          (!last && image_.pointer(child + 24) != parent))
        return heap_.reportDamage(owner, child, "the header of a chunk");
      add(child, owner);
    }
  }

  // A chunk's name is its type, the place that allocated it, or its own text if it is a string.
  void add(Address chunk, std::optional<RegionHeap::Owner> parent) {
    const Address text = image_.pointer(chunk + 56);
    const std::string constant(baseName(names_.at(text)));  // a place's folders say little
    const std::string name = !constant.empty()                    ? constant
                             : text == chunk + kTallocHeaderBytes ? "talloc string"
                                                                  : "talloc chunk";
    const RegionHeap::Owner number = heap_.ownerFor(parent, name);
    pending_.emplace_back(chunk, number);
    if ((flagsOf(chunk) & kIsInPool) != 0) return;  // its bytes are those of the pool's block
    BlockOwner& owner = heap_[number];
    (owner.name == name ? owner.records : owner.parts).push_back(chunk);
    if (owner.recordType.empty())
      owner.recordType = owner.name.find(':') == std::string::npos ? owner.name : "talloc chunk";
  }

  const Image& image_;
  ConstantNames names_;
  RegionHeap& heap_;
  uint64_t magic_ = 0;
  std::vector<std::pair<Address, RegionHeap::Owner>> pending_;
};

class TallocTrees final : public RegionAllocator {
 public:
  std::string_view name() const override { return "talloc"; }

  // The magic number is four of the 16 random bytes that the kernel gives a program.
  bool locate(const Program& program) override {
    if (!program.target.image || program.memory.wordBytes() != 8 ||
        program.findModule("_talloc_free", "libtalloc") == nullptr)
      return false;
    for (uint64_t offset = 0; offset <= 12; ++offset) {
      const auto random = program.memory.integer(program.target.initialStack + offset, 4);
      if (random.value_or(0) > 15) magics_.insert(roundDown(random.value_or(0), 16));
    }
    return !magics_.empty();
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    RegionHeap heap({name(), "talloc chunks", "", {}, remedyForTalloc}, target, options, spans,
                    facts);
    TallocWalk walk(target, heap);
    for (Span& span : spans) {
      if (facts.zones[span.zone].mayNest) continue;
      span.blocks.assignNumbers(0);  // so that their sizes can be looked up
      span.blocks.forEachBlock([&](Range block) { walk.readIfTop(block, magics_); });
    }
  }

 private:
  std::set<uint64_t> magics_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<TallocTrees>(); }

}  // namespace memwalk::talloc
