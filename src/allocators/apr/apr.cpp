#include "allocators/apr/apr.hpp"

#include <set>

#include "allocators/region_heap.hpp"
#include "heap/variables.hpp"

namespace memwalk::apr {
namespace {

// A pool lies just after the header of its first node.
constexpr uint64_t kNodeHeaderBytes = 40;

std::string_view remedyForAprPool(std::string_view /*path*/) {
  return "An APR pool frees nothing until it is cleared or destroyed. Give each request or each "
         "turn of a loop a subpool, and call apr_pool_clear on it. apr_pool_tag names a pool here. "
         "In httpd, MaxConnectionsPerChild limits how long a process can grow.";
}

bool isAprPool(Address pool, Address parent, const Image& image) {
  return image.pointer(pool) == parent && image.pointer(pool + 96) == pool - kNodeHeaderBytes;
}

class AprWalk {
 public:
  AprWalk(const Target& target, RegionHeap& heap)
      : image_(*target.image), names_(target), heap_(heap) {}

  // Every path would begin with the global pool's tag, so its children's paths leave that out.
  void run(Address global) {
    const RegionHeap::Owner top = heap_.ownerFor({}, "apr_global_pool");
    if (read(global, top)) pending_ = {{global, top}};
    while (!pending_.empty()) {
      const auto [pool, owner] = pending_.back();
      pending_.pop_back();
      readChildren(pool, owner, pool == global);
    }
    for (const Address allocator : allocators_) readFreeNodes(allocator, top);
  }

 private:
  void readChildren(Address parent, RegionHeap::Owner above, bool isGlobal) {
    for (Address child = image_.pointer(parent + 8); child; child = image_.pointer(child + 16)) {
      if (!isAprPool(child, parent, image_))
        return heap_.reportDamage(above, child, "the record of a subpool");
      const std::string& tag = names_.at(image_.pointer(child + 80));
      const RegionHeap::Owner owner = heap_.ownerFor(isGlobal ? std::nullopt : std::optional(above),
                                                     tag.empty() ? "untagged pool" : tag);
      if (!read(child, owner)) return;
      pending_.emplace_back(child, owner);
    }
  }

  // A node's header has its size in pages, less one.
  std::optional<Range> claimNode(Address node, RegionHeap::Owner owner) {
    const Range range{node, image_.pointer(node + 32)};
    const uint64_t pages = image_.integer(node + 16, 4).value_or(0) + 1;
    if (range.size() % (pages * 4 * kKiB) == 0 && heap_.claim(owner, range)) return range;
    heap_.reportDamage(owner, node, "the header of a node");
    return std::nullopt;
  }

  // Returns whether it has read the first node, which has the pool's record.
  bool read(Address pool, RegionHeap::Owner owner) {
    constexpr uint64_t kRecordBytes = 120;
    const Address first = pool - kNodeHeaderBytes;
    Address node = first;
    do {
      const std::optional<Range> range = claimNode(node, owner);
      if (!range) return node != first;
      const Range header =
          Range::sized(node, kNodeHeaderBytes + (node == first ? kRecordBytes : 0));
      const Range free{image_.pointer(node + 24), range->end};
      if (free.start < header.end || free.end < free.start) {
        heap_.reportDamage(owner, node, "the header of a node");
        heap_.addUnread(owner, *range);
        return node != first;
      }
      heap_.addRegionBlock(owner, header, free, node == first);
      node = image_.pointer(node);
    } while (node != first);
    allocators_.insert(image_.pointer(pool + 48));
    return true;
  }

  // An allocator keeps the nodes of cleared pools, by size. They count with the global pool.
  void readFreeNodes(Address allocator, RegionHeap::Owner owner) {
    constexpr uint64_t kLists = 20;
    for (uint64_t list = 0; list < kLists; ++list) {
      for (Address node = image_.pointer(allocator + 40 + 8 * list); node;
           node = image_.pointer(node)) {
        const std::optional<Range> range = claimNode(node, owner);
        if (!range) return;
        heap_.addFree(owner, 1, *range, range->size());
      }
    }
  }

  const Image& image_;
  ConstantNames names_;
  RegionHeap& heap_;
  std::vector<std::pair<Address, RegionHeap::Owner>> pending_;
  std::set<Address> allocators_;
};

class AprPools final : public RegionAllocator {
 public:
  std::string_view name() const override { return "apr"; }

  // The global pool's variable is not exported, so this looks through those of its module.
  bool locate(const Program& program) override {
    if (!program.target.image || program.memory.wordBytes() != 8) return false;
    const Module* module = program.findModule("apr_pool_create_ex");
    if (module == nullptr) return false;
    const Image& image = *program.target.image;
    forEachPointer(image, module->data(), [&](Address /*at*/, Address pool) {
      if (isAprPool(pool, {}, image) &&
          identifierAt(image, image.pointer(pool + 80)) == "apr_global_pool")
        global_ = pool;
    });
    return static_cast<bool>(global_);
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    RegionHeap heap({name(), "pools", "apr_pool_t", {"unused", "free nodes"}, remedyForAprPool},
                    target, options, spans, facts);
    AprWalk(target, heap).run(global_);
    std::move(heap).finish();
  }

 private:
  Address global_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<AprPools>(); }

}  // namespace memwalk::apr
